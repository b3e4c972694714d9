"""Picking an environment for the GPU at hand, and the check. tests/real runs the check on real torch."""

import sys
from pathlib import Path

import pytest

from tests.fakes.archives import family_wheel, wheel
from tests.fakes.torch import TORCH
from tests.helpers import installed, site_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bundles CUDA builds for this machine")


@pytest.fixture(autouse=True)
def two_backends(pypi, torch_index, fetch):
    pypi.add(wheel("numpy"))
    files = {"torch/__init__.py": TORCH, "nvidia/nvjitlink/lib/libnvJitLink.so.12": ""}
    for backend in ("cpu", "cu126"):
        torch_index.add(backend, family_wheel("torch", f"2.9.0+{backend}", backend, files=files))
    fetch("cpu,cu126", "torch")


def statuses(result):
    return {step["name"]: step["status"] for step in result.json["check"]}


@pytest.mark.parametrize(
    ("gpus", "driver", "backend"),
    [([], None, "cpu"), (["sm_80"], "570.1", "cu126"), (["sm_120"], "570.1", "cpu"), (["sm_80"], "470.1", "cpu")],
)
def test_install_picks_the_environment_that_fits(bundle, monkeypatch, gpus, driver, backend):
    monkeypatch.setattr("bundler.target.probe.gpus", lambda: (gpus, driver))
    assert f"chose {backend}" in bundle("install", "b", "--venv", "v", "--no-check").err
    assert installed("v")["torch"] == f"2.9.0+{backend}"


@pytest.mark.parametrize("typed", ["rocm6.4", "ROCm6.4.4", "rocm64"])
def test_a_rocm_build_is_named_by_its_series_or_by_a_release_in_it(bundle, torch_index, fetch, typed):
    torch_index.add("rocm6.4", family_wheel("torch", "2.9.0+rocm6.4", "rocm6.4"))
    fetch("cpu,rocm6.4", "torch")
    assert "torch==2.9.0+rocm6.4" in bundle("install", "b", "--venv", "v", "--backend", typed, "--dry-run").out


def test_no_gpu_is_a_remark(bundle):
    result = bundle("install", "b", "--venv", "v", "--backend", "CU12.6", "--json")
    assert statuses(result) == {
        "import torch": "ok",
        "matrix product": "ok",
        "convolution": "ok",
        "tensor.numpy()": "ok",
        "GPU kernel": "remark",
    }


def test_the_check_launches_a_kernel_but_a_known_mismatch_only_warns_at_install(bundle, monkeypatch):
    monkeypatch.setenv("FAULT", "gpu")
    monkeypatch.setattr("bundler.target.probe.gpus", lambda: (["sm_120"], "570.1"))
    result = bundle("install", "b", "--venv", "v", "--backend", "cu126", "--json")
    assert "warning: cu126 may not run on this machine's GPU" in result.err
    assert statuses(result)["GPU kernel"] == "warning"
    assert "no kernel image" in bundle("check", "--venv", "v", code=1).err


@pytest.mark.parametrize(("fault", "step"), [("numpy", "tensor.numpy()"), ("crash", "convolution")])
def test_a_failure_or_a_crash_names_its_step(bundle, monkeypatch, fault, step):
    monkeypatch.setenv("FAULT", fault)
    assert statuses(bundle("install", "b", "--venv", "v", "--json", code=1))[step] == "failed"


def test_a_system_cuda_that_shadows_the_wheels_is_diagnosed_and_the_cure_works(bundle, monkeypatch):
    bundle("install", "b", "--venv", "v", "--no-check")
    Path("cuda").mkdir()
    Path("cuda/libnvJitLink.so.12").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("cuda").absolute()))
    ours = (site_of("v") / "nvidia/nvjitlink/lib").resolve()
    assert f"export LD_LIBRARY_PATH={ours}:$LD_LIBRARY_PATH" in bundle("check", "--venv", "v").out
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{ours}:{Path('cuda').absolute()}")
    assert "LD_LIBRARY_PATH" not in bundle("check", "--venv", "v").out
