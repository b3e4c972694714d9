"""A small model, and ways to look at where it went."""

from pathlib import Path

from tests.helpers import evaluate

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


def installed_model(venv, name=NAME):
    return Path(venv, "share/bundle/huggingface", f"models--{name.replace('/', '--')}").absolute()


def files_by_name(venv, revision=None, name=NAME):
    """What the environment's hook has huggingface_hub find."""
    find = (
        f"from _bundle_replay import store; print(store.repository('model', {name!r}, {revision or 'main'!r}).snapshot)"
    )
    folder = Path(evaluate(venv, find))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
