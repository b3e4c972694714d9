"""Installed models beside other installs and damage. Each test starts many Pythons."""

import pytest

from tests.fakes.archives import noise, wheel
from tests.helpers import evaluate, flip, python_in, shell, site_of, snapshot
from tests.models.samples import CARRIED, NAME, TINY, files_by_name, installed_model, package_in

pytestmark = pytest.mark.system


def test_a_bundle_of_models_alone_goes_into_any_python_and_leaves_its_packages(hub, fetch, pypi, install):
    pypi.add(wheel("app"))
    fetch("none", "app", o="packages")
    install("packages")
    hub.publish(NAME, TINY)
    fetch("--model", NAME, "--platform", "windows", "--python", "3.9")
    install("b")
    assert sorted(files_by_name("v")) == CARRIED
    shell(python_in("v"), "-c", "import app")


def test_a_damaged_model_leaves_the_environment_as_it_was(hub, fetch, pypi, install):
    pypi.add(wheel("app"), wheel("more"))
    fetch("none", "app", o="packages")
    install("packages")
    before = snapshot("v")
    hub.publish(NAME, TINY)
    fetch("none", "more", "--model", NAME)
    flip("b/models/acme--tiny/config.json", 3)
    assert "config.json" in install("b", code=5).err
    assert snapshot("v") == before


def test_status_finds_what_is_lost_and_install_mends_it(hub, fetch, install, bundle):
    commit = hub.publish(NAME, TINY)
    fetch("--model", NAME)
    install("b")
    assert not install("b", "--json").json["changed"]
    for lost in (
        installed_model("v") / "snapshots" / commit / "config.json",
        installed_model("v") / "refs/main",
        site_of("v") / "_bundle_replay.pth",
    ):
        lost.unlink()
        assert lost.name in bundle("status", "--venv", "v", code=5).err
        assert "repaired" in install("b").out
    bundle("status", "--venv", "v")


def test_the_check_fails_when_python_does_not_look_for_the_models(hub, fetch, install, bundle):
    hub.publish(NAME, TINY)
    fetch("--model", NAME)
    install("b")
    (site_of("v") / "_bundle_replay.pth").unlink()
    assert "Python starts without _bundle_replay.pth" in bundle("check", "--venv", "v", code=1).err


def test_models_alone_with_exact_remove_no_package(hub, fetch, pypi, install):
    hub.publish(NAME, TINY)
    pypi.add(wheel("app"))
    fetch("none", "app")
    install("b")
    fetch("--model", NAME)
    assert "removes no Python package" in install("b", "--exact").err
    assert (site_of("v") / "app/__init__.py").exists()


def test_exact_removes_a_model_and_python_goes_online_again(hub, fetch, pypi, install):
    hub.publish(NAME, TINY)
    pypi.add(wheel("app"))
    fetch("--model", NAME)
    install("b")
    fetch("none", "app")
    install("b", "--exact")
    assert not installed_model("v").exists()
    assert evaluate("v", "from _bundle_replay import store; print(store.speaks_for_hub())") == "False"


def test_an_update_that_does_not_name_a_model_keeps_it_without_asking_the_hub(hub, fetch, pypi, install):
    commit = hub.publish(NAME, TINY)
    pypi.add(wheel("app"))
    fetch("--model", NAME)
    install("b")
    hub.server.stop()
    update = fetch("app", "--base", "b", o="update").json
    assert package_in(update)["version"] == commit
    assert "1 installed and 1 unchanged" in install("update").out


def test_an_update_does_not_build_on_an_installed_file_that_was_altered(hub, fetch, install):
    commit = hub.publish(NAME, TINY)
    fetch("--model", NAME)
    install("b")
    flip(installed_model("v") / "snapshots" / commit / "model.safetensors", 0)
    hub.publish(NAME, {**TINY, "README.md": b"better"})
    fetch("--model", NAME, "--base", "b", o="update")
    assert "has changed since it was installed" in install("update", code=5).err
    install("update", "--base", "b")
    assert files_by_name("v")["model.safetensors"] == TINY["model.safetensors"]


def test_weights_that_are_larger_than_a_volume_install_from_the_volumes(hub, fetch, install):
    weights = noise(2_500_000)
    hub.publish(NAME, {**TINY, "model.safetensors": weights})
    fetch("--model", NAME, "--split", "1M", o="stick/p.zip")
    install("stick/p.zip.003")
    assert files_by_name("v")["model.safetensors"] == weights


def test_a_layered_venv_finds_the_models_of_both_layers(hub, fetch, install, bundle):
    hub.publish(NAME, TINY)
    hub.publish("acme/mine", TINY)
    fetch("--model", NAME, o="whole")
    bundle("install", "whole", "--venv", "shared")

    install("whole", "--layer-on", "shared")
    assert sorted(files_by_name("v")) == CARRIED and not installed_model("v").exists()

    fetch("--model", "acme/mine")
    install("b")
    assert files_by_name("v") == files_by_name("v", name="acme/mine")
    bundle("status", "--venv", "v")
