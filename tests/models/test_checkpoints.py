"""Checkpoints for torch.hub and torchvision."""

import hashlib
from pathlib import Path

import pytest

from tests.helpers import evaluate, notes
from tests.models.samples import LFS_POINTER, carried_paths, package_in

WEIGHTS = b"PK weights"
DIGITS = hashlib.sha256(WEIGHTS).hexdigest()[:8]
FILENAME = f"resnet-{DIGITS}.pth"


def test_checkpoints_land_under_the_names_that_torch_hub_looks_for(fetch, bundle, serve):
    host = serve()
    host.routes["/models/my%20net.pth"] = b"PK other weights"
    Path(f"resnet-{DIGITS} (1).pth").write_bytes(WEIGHTS)
    url = f"{host.url}/models/my%20net.pth?download=1"
    manifest = fetch("--checkpoint", f"resnet-{DIGITS} (1).pth", "--checkpoint", url).json
    assert package_in(manifest, FILENAME)["version"] == DIGITS
    assert "may not be the file" not in notes(manifest)

    bundle("install", "b", "--venv", "v")
    find = "from _bundle_replay import store; print(open(store.checkpoint('https://any.example/{}'), 'rb').read())"
    assert evaluate("v", find.format(FILENAME)) == repr(WEIGHTS)
    assert evaluate("v", find.format("my%20net.pth")) == repr(b"PK other weights")


def test_a_hash_in_the_name_is_compared_with_the_file_but_a_date_is_not(fetch):
    for name in ("resnet-0123abcd.pth", "mine-20240131.pth"):
        Path(name).write_bytes(WEIGHTS)
    warnings = notes(fetch("--checkpoint=resnet-0123abcd.pth", "--checkpoint=mine-20240131.pth").json, warning=True)
    assert f"its SHA-256 begins {DIGITS}, not 0123abcd" in warnings
    assert "not 20240131" not in warnings


@pytest.mark.parametrize(
    ("content", "words"), [(LFS_POINTER, "Git LFS pointer"), ("<!DOCTYPE html>", "a web page"), ("", "is empty")]
)
def test_what_cannot_be_weights_is_refused(fetch, content, words):
    Path("w.pth").write_text(content)
    assert words in fetch("--checkpoint", "w.pth", code=2).err


def test_a_missing_checkpoint_and_two_of_one_name_are_refused(fetch):
    assert "is not a file or a URL" in fetch("--checkpoint", "ResNet50_Weights.DEFAULT", code=2).err
    for folder in ("one", "two"):
        Path(folder).mkdir()
        Path(folder, "w.pth").write_text(folder)
    assert "two checkpoints are named" in fetch("--checkpoint=one/w.pth", "--checkpoint=two/w.pth", code=2).err


def test_a_checkpoint_that_the_base_has_is_no_change(fetch, serve):
    host = serve()
    host.routes[f"/{FILENAME}"] = WEIGHTS
    base = fetch("--checkpoint", f"{host.url}/{FILENAME}").json
    update = fetch("--checkpoint", f"{host.url}/{FILENAME}", "--base", "b", o="update").json
    assert (update["id"], update["changes"], carried_paths(update)) == (base["id"], [], [])


def test_weights_that_the_base_only_carried_along_are_carried_again_as_a_checkpoint(fetch):
    Path(FILENAME).write_bytes(WEIGHTS)
    fetch("none", "--add", FILENAME)
    assert carried_paths(fetch("--checkpoint", FILENAME, "--base", "b", o="update").json) == [f"checkpoints/{FILENAME}"]
