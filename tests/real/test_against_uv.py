"""uv is the oracle. It is told only what we know of torch, and must find the rest itself."""

import pytest

from bundler.fetch import driver
from tests.helpers import shell
from tests.real.solving_sets import HARD, RealSet, uv_versions, wheel_versions

pytestmark = pytest.mark.real

ACROSS_TARGETS = [
    RealSet("cu117", "torch==2.0.1 torchvision torchaudio", "3.11", "linux-x86_64"),
    RealSet("cu117", "torch==2.0.1 transformers datasets", "3.11", "linux-x86_64"),
    RealSet("cu124", "torch==2.6.0 vllm", "3.12", "linux-x86_64"),
    RealSet("cu132", "torch lightning", "3.12", "linux-x86_64"),
    RealSet("cu121", "torch==2.4.1 ultralytics", "3.10", "linux-x86_64"),
    RealSet("none", "jupyterlab pandas matplotlib", "3.9", "linux-x86_64"),
    RealSet("cpu", "torch==2.9.1 timm scikit-learn", "3.11", "linux-aarch64"),
    RealSet("none", "jupyterlab", "3.12", "linux-aarch64"),
    RealSet("cu132", "torch accelerate peft", "3.13", "linux-aarch64"),
    RealSet("cpu", "torch ultralytics", "3.11", "windows-x86_64"),
    RealSet("none", "jupyterlab fastapi[standard]", "3.12", "windows-x86_64"),
    RealSet("cpu", "torch==2.3.1 lightning tensorboard", "3.10", "windows-x86_64"),
    RealSet("cpu", "torch sentence-transformers", "3.12", "macos-arm64"),
    RealSet("cpu", "torch diffusers onnx", "3.13", "macos-arm64"),
    RealSet("none", "mlflow", "3.11", "macos-arm64"),
    RealSet("cpu", "torch==2.2.2 lightning", "3.11", "macos-x86_64"),
    RealSet("none", "jupyterlab scipy", "3.12", "macos-x86_64"),
]


# These have more than one solution that cannot be bettered, and uv comes to another than ours.
WITH_RIVAL_SOLUTIONS = ("llama-factory", "s3fs")
LEFT_TO_THE_BENCHMARK = ("boto3-refuted", "vllm-refuted", "old-vllm", "langchain", "llama-index", "protobuf")  # slow


@pytest.fixture(autouse=True)
def as_for_one_user(isolated, shared_cache, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(shared_cache / "uv"))
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    monkeypatch.setattr(driver, "run_checks", lambda checks, files: driver.Report())  # uv follows no imports


@pytest.mark.parametrize("real_set", ACROSS_TARGETS, ids=lambda case: f"{case.platform} {case.requirements}")
def test_the_plan_equals_uvs(fetch, real_set):
    plan = fetch(*real_set.fetch_arguments()).json
    assert wheel_versions(plan) == uv_versions(shell(*real_set.uv_command(plan)).out)


@pytest.mark.parametrize("name", [name for name in HARD if name not in LEFT_TO_THE_BENCHMARK])
def test_a_hard_set_gets_uvs_answer(fetch, name):
    real_set = HARD[name]
    if not real_set.solvable:
        fetch(*real_set.fetch_arguments(), code=3)
        assert "No solution found" in shell(*real_set.uv_command(None), code=1).err
        return
    plan = fetch(*real_set.fetch_arguments()).json
    ours = wheel_versions(plan)
    pins = [f"{package}=={ours[package]}" for package in ours] if name in WITH_RIVAL_SOLUTIONS else []
    assert ours == uv_versions(shell(*real_set.uv_command(plan, pins)).out)
