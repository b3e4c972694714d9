"""A small model, and ways to look at where it went."""

import json
from pathlib import Path

from huggingface_hub import snapshot_download

from tests.helpers import python_in, shell

NAME = "acme/tiny"
TINY = {
    "README.md": b"<html>A model card may begin like a web page.",
    "config.json": {"model_type": "bert"},
    "1_Pooling/config.json": {"pooling": "mean"},
    "empty.txt": b"",
    "model.safetensors": b"safe weights",
    "pytorch_model.bin": b"pickled weights",
    "onnx/model.onnx": b"exported weights",
}
CARRIED = ["1_Pooling/config.json", "README.md", "config.json", "empty.txt", "model.safetensors"]
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 90868376\n"


def package_in(manifest, name=NAME):
    return next(package for package in manifest["environments"][0]["packages"] if package["name"] == name)


def carried_paths(manifest):
    return [file["path"] for file in manifest["files"] if file["carried"]]


def variables_in(venv, **own):
    """What the environment's Python sees, when it is started with no variables but these."""
    return json.loads(shell(python_in(venv), "-c", "import json, os; print(json.dumps(dict(os.environ)))", env=own).out)


def installed_model(venv, name=NAME):
    return Path(venv, "share/bundle/huggingface", f"models--{name.replace('/', '--')}").absolute()


def files_by_name(venv, revision=None):
    """What huggingface_hub finds, when it looks where the environment's Python would."""
    cache = variables_in(venv)["HF_HUB_CACHE"]
    folder = Path(snapshot_download(NAME, revision=revision, cache_dir=cache, local_files_only=True))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
