"""Installing models, and finding them afterwards."""

import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import reseal
from tests.models.samples import (
    CARRIED,
    NAME,
    TINY,
    carried_paths,
    files_by_name,
    installed_model,
    package_in,
)


def test_a_model_is_found_by_name_with_no_variable_no_bundle_and_the_environment_moved(hub, fetch, bundle):
    commit = hub.publish(NAME, TINY, revision="v1")
    fetch("--model", f"{NAME}@v1")
    assert "ok      models" in bundle("install", "b", "--venv", "v").out
    shutil.rmtree("b")
    os.rename("v", "moved")

    for revision in (None, "v1", commit):
        assert sorted(files_by_name("moved", revision)) == CARRIED
    assert files_by_name("moved")["model.safetensors"] == TINY["model.safetensors"]
    for path in Path("moved/share").rglob("*"):
        assert not path.is_symlink()
        assert path.stat().st_mode & 0o004


def test_an_update_carries_only_what_changed_and_can_be_rolled_back(hub, fetch, install, bundle):
    old_commit = hub.publish(NAME, TINY)
    fetch("--model", NAME)
    install("b")
    before = files_by_name("v")
    new_commit = hub.publish(NAME, {**TINY, "README.md": b"better"})
    hub.publish("acme/twin", {"model.safetensors": TINY["model.safetensors"]})
    update = fetch("--model", NAME, "--model", "acme/twin", "--base", "b", o="update").json
    assert carried_paths(update) == ["models/acme--tiny/README.md"]
    assert f"changed {NAME} {old_commit} to {new_commit}" in update["changes"]
    shutil.rmtree("b")

    install("update")
    assert files_by_name("v") == {**before, "README.md": b"better"}
    assert os.listdir(installed_model("v") / "snapshots") == [new_commit]
    assert next(installed_model("v", "acme/twin").rglob("*.safetensors")).read_bytes() == TINY["model.safetensors"]
    bundle("status", "--venv", "v")
    bundle("rollback", "--venv", "v")
    assert files_by_name("v") == before


@pytest.mark.parametrize(
    "forge",
    [
        lambda package: package.update(name="../../outside"),
        lambda package: package["model"].update(revision="../../../outside"),
        lambda package: package["contents"][0].update(name="../../../outside"),
        lambda package: package["contents"][0].update(name="config.json/inside-a-file"),
        lambda package: package.update(contents=[]),
    ],
)
def test_a_manifest_whose_model_cannot_be_laid_out_in_its_folder_is_refused(hub, fetch, install, forge):
    hub.publish(NAME, TINY)
    fetch("--model", NAME)
    reseal("b", lambda manifest: forge(package_in(manifest)))
    assert "manifest.json is damaged" in install("b", code=5).err
    assert not Path("v").exists()
