"""Real requests, and the same request as it is put to uv. The comparison with uv and the benchmark both use them."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from bundler.catalog import torch
from bundler.target.model import Target
from bundler.torch_rules import pairing

UV_PLATFORMS = {
    "linux-x86_64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "windows-x86_64": "x86_64-pc-windows-msvc",
    "macos-arm64": "aarch64-apple-darwin",
    "macos-x86_64": "x86_64-apple-darwin",
}


@dataclass(frozen=True)
class RealSet:
    backend: str
    requirements: str
    python: str = "3.11"
    platform: str = "linux-x86_64"
    solvable: bool = True

    def fetch_arguments(self):
        target = ["--platform", self.platform, "--python", self.python]
        if self.platform.startswith("macos"):
            target += ["--macos", "14.0"]
        return [self.backend, *self.requirements.split(), *target, "--source", "pypi", "--no-installer", "--dry-run"]

    def uv_command(self, plan, pins=()):
        """*plan* is ours, or None if we refused. uv is told what we know of torch, and must find the rest itself."""
        Path("in.txt").write_text("\n".join([*self.requirements.split(), *self._additions(plan)]))
        Path("limits.txt").write_text("\n".join([*self._limits(plan), *pins]))
        files = ["in.txt", "--constraint", "limits.txt", "--only-binary", ":all:"]
        for note in plan["notes"] if plan else ():
            if note["text"].startswith("repacked"):
                files += ["--no-binary", note["subject"]]
        target = ["--python-platform", UV_PLATFORMS[self.platform], "--python-version", self.python]
        return [
            str(Path(sys.executable).with_name("uv")),
            "pip",
            "compile",
            *files,
            "--python",
            sys.executable,
            *target,
        ]

    def _additions(self, plan):
        carried = [note["subject"] for note in (plan or {}).get("notes", ()) if note["text"].startswith("carried")]
        carried = [name for name in carried if name in wheel_versions(plan)]
        return [] if self.backend == "none" else ["torch", "numpy", *carried]

    def _limits(self, plan):
        builds = [build for build in torch.builds(self.platform) if build.backend == self.backend and build.on_pypi]
        limits = [f"torch>={builds[-1].version},<={builds[0].version}"] if builds else []
        chosen = wheel_versions(plan) if plan else {"torch": builds[0].version} if builds else {}
        chosen = {name: Version(version) for name, version in chosen.items()}
        for caps in pairing.caps_by_package(self.backend, Target(self.platform, self.python)).values():
            limits += [str(cap.requirement) for cap in caps if cap.holds_for(chosen)]
        for note in plan["notes"] if plan else ():
            if "torch extra" in note["text"]:
                limits.append(f"{note['subject']}<={chosen[note['subject']]}")
        return limits


def wheel_versions(plan):
    packages = plan["environments"][0]["packages"]
    return {package["name"]: package["version"] for package in packages if package["role"] == "wheel"}


def uv_versions(output):
    return dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", output))


LARGE = {
    "vllm": RealSet("cu124", "torch==2.6.0 vllm==0.8.5", "3.12"),
    "notebook": RealSet("none", "jupyterlab pandas matplotlib scikit-learn seaborn mlflow", "3.12"),
    "training": RealSet("cu128", "transformers datasets accelerate peft lightning tensorboard wandb gradio", "3.12"),
}
HARD = {
    "boto3": RealSet("none", "boto3 urllib3<1.25"),
    "boto3-refuted": RealSet("none", "boto3>=1.34 urllib3<1.25", solvable=False),
    "torchgeo": RealSet("cu117", "torchgeo"),
    "pyannote": RealSet("cu117", "pyannote.audio"),
    "llama-factory": RealSet(
        "cu121", "transformers>=4.31,<4.35 datasets>=2.14.3 accelerate>=0.21 peft>=0.7 trl>=0.7.4 gradio>=3.38,<4"
    ),
    "old-vllm": RealSet("cu124", "torch==2.6.0 vllm", "3.12"),
    "s3fs": RealSet("none", "boto3 awscli s3fs"),
    "starlette": RealSet("none", "starlette<=0.36.0 fastapi"),
    "numba": RealSet("none", "numpy>=2.1,<2.2 numba<0.61", "3.12", solvable=False),
    "langchain": RealSet("none", "langchain langchain-community pydantic<2"),
    "llama-index": RealSet("none", "llama-index openai<1"),
    "protobuf": RealSet("none", "google-cloud-aiplatform google-cloud-bigquery protobuf<3.20", "3.10"),
    "sagemaker": RealSet("none", "sagemaker mlflow numpy<1.24", "3.10"),
    "tensorflow": RealSet("none", "tensorflow==2.13.1 fastapi jupyterlab"),
    "flax": RealSet("none", "flax optax numpy<1.25", "3.10"),
    "scvi": RealSet("cu117", "scvi-tools", "3.10"),
    "darts": RealSet("cu117", "darts pytorch-forecasting", "3.10"),
    "diffusers": RealSet("cu117", "diffusers transformers accelerate xformers lightning"),
    "vllm-refuted": RealSet("cu117", "vllm>=0.3", solvable=False),
    "airflow": RealSet("none", "apache-airflow pandas<2 sqlalchemy<2"),
}
