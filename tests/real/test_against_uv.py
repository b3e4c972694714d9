"""uv is the oracle: our plan equals its own, but for the packages that a note explains."""

import re
import sys
from pathlib import Path

import pytest

from tests.helpers import shell, versions

pytestmark = pytest.mark.real

# uv's name for each machine.
PLATFORMS = {
    "linux-x86_64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "windows-x86_64": "x86_64-pc-windows-msvc",
    "macos-arm64": "aarch64-apple-darwin",
    "macos-x86_64": "x86_64-apple-darwin",
}
SETS = [
    ("linux-x86_64", "3.11", "cu117", "torch==2.0.1 torchvision torchaudio"),
    ("linux-x86_64", "3.11", "cu117", "torch==2.0.1 transformers datasets"),
    ("linux-x86_64", "3.12", "cu124", "torch==2.6.0 vllm"),
    ("linux-x86_64", "3.12", "cu132", "torch lightning"),
    ("linux-x86_64", "3.10", "cu121", "torch==2.4.1 ultralytics"),
    ("linux-x86_64", "3.9", "none", "jupyterlab pandas matplotlib"),
    ("linux-aarch64", "3.11", "cpu", "torch==2.9.1 timm scikit-learn"),
    ("linux-aarch64", "3.12", "none", "jupyterlab"),
    ("linux-aarch64", "3.13", "cu132", "torch accelerate peft"),
    ("windows-x86_64", "3.11", "cpu", "torch ultralytics"),
    ("windows-x86_64", "3.12", "none", "jupyterlab fastapi[standard]"),
    ("windows-x86_64", "3.10", "cpu", "torch==2.3.1 lightning tensorboard"),
    ("macos-arm64", "3.12", "cpu", "torch sentence-transformers"),
    ("macos-arm64", "3.13", "cpu", "torch diffusers onnx"),
    ("macos-arm64", "3.11", "none", "mlflow"),
    ("macos-x86_64", "3.11", "cpu", "torch==2.2.2 lightning"),
    ("macos-x86_64", "3.12", "none", "jupyterlab scipy"),
]


def uv_plan(platform, python, requirements, constraints=()):
    Path("in.txt").write_text("\n".join(requirements))
    Path("constraints.txt").write_text("\n".join(constraints))
    command = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        "in.txt",
        "-c",
        "constraints.txt",
        "--only-binary",
        ":all:",
    ]
    command += ["--python", sys.executable, "--python-platform", PLATFORMS[platform], "--python-version", python]
    return dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", shell(*command).out))


@pytest.mark.parametrize(("platform", "python", "backend", "requirements"), SETS)
def test_the_plan_equals_uvs(fetch, monkeypatch, platform, python, backend, requirements):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    flags = ["--platform", platform, "--python", python, "--macos", "14.0", "--no-installer", "--dry-run"]
    plan = fetch(backend, *requirements.split(), *flags).json
    ours = versions(plan)
    asked = requirements.split() + ["numpy"] * (backend != "none")
    asked += [note["subject"] for note in plan["notes"] if "does not ask for" in note["text"]]
    # Only a choice that we made on purpose, from the catalog or a torch extra, is handed to uv. It must find the rest.
    on_purpose = re.compile(r"NumPy|pkg_resources|published for torch|torch extra|switch this torch off")
    explained = [
        f"{note['subject']}=={ours[note['subject']]}" for note in plan["notes"] if on_purpose.search(note["text"])
    ]
    assert ours == uv_plan(platform, python, asked, explained)
