"""An update is planned from what is really installed."""

import getpass
import json
import platform
import shutil
import socket
import sys
from pathlib import Path

import pytest

from tests.fakes.archives import family_wheel, wheel
from tests.fakes.conda import command
from tests.fakes.indexes import Index
from tests.helpers import evaluate, installed, notes, shell, site_of, versions
from tests.install.other_tools import install_as, rewrite_as_released, uninstall
from tests.models.conftest import hub, no_settings_of_this_machine  # noqa: F401

pytestmark = pytest.mark.usefixtures("world")


@pytest.fixture
def probe(bundle):
    def run(venv="v"):
        bundle("probe", "--venv", venv, "-o", "probe.json")
        return Path("probe.json").read_text()

    return run


def carried(manifest):
    return sorted(file["path"].rpartition("/")[2].partition("-")[0] for file in manifest["files"] if file["carried"])


def venv_of_pips(*wheels):
    shell(sys.executable, "-m", "venv", "--without-pip", "v")
    return [install_as("pip", each) for each in wheels]


@pytest.mark.parametrize("base", ["probe.json", "v/.bundler/receipt.json"])
def test_with_the_bundle_lost_the_request_holds_and_only_what_is_new_travels(fetch, install, probe, world, base):
    fetch("none", "app[viz]", "lib>=2", o="old")
    install("old")
    shutil.rmtree("old"), shutil.rmtree("cache")
    world()
    probe()

    assert "lib>=2" in fetch("old-user", "--base", base, code=3).err
    update = fetch("tool", "--base", base).json
    assert carried(update) == ["tool"] and update["changes"] == ["added tool 1.0"]
    assert not notes(update, warning=True)
    install("b")
    assert installed("v") == {"app": "1", "lib": "2", "plot": "1.0", "tool": "1.0"}

    probe()
    fetch("--drop", "app", "--upgrade", "--base", base, o="next")
    install("next")
    assert installed("v") == {"lib": "3", "tool": "1.0"}


def test_it_holds_no_path_user_or_host(fetch, install, probe, serve, hub, tmp_path):  # noqa: F811
    private, web = Index(serve()), serve()
    private.add(wheel("secret"))
    web.routes["/table.csv"] = b"1,2"
    hub.publish("acme/net", {"config.json": {}, "model.safetensors": b"weights"})
    own = wheel("own").save(Path("built"))
    extras = ["--model", "acme/net", "--env", f"DATA={tmp_path}", "--add", f"{web.url}/table.csv"]
    fetch("none", "secret", own, "--extra-index-url", private.url, *extras, o="old")
    install("old")
    (install_as("pip", wheel("local")) / "direct_url.json").write_text(json.dumps({"url": tmp_path.as_uri()}))

    content = probe()
    words = json.loads(content)["installed"]
    assert "127.0.0.1" not in content and "://" not in content and str(tmp_path) not in content and '"/' not in content
    assert not {getpass.getuser(), socket.gethostname()} & set(content.split('"'))
    assert len(content.splitlines()) < 60 and len(words["environment"]["packages"]) == 4

    assert "index of its own" in fetch("six", "--base", "probe.json", code=2).err
    update = fetch("six", "--base", "probe.json", "--extra-index-url", private.url).json
    assert carried(update) == ["six"] and update["changes"] == ["added six 1.0"]
    assert "repaired" not in install("b").out
    assert set(installed("v")) == {"secret", "own", "local", "six"}
    assert evaluate("v", "import os; print(os.environ['DATA'])") == str(tmp_path)
    assert evaluate("v", f"import urllib.request as u; print(u.urlopen('{web.url}/table.csv').read())") == "b'1,2'"
    assert list(Path("v").rglob("model.safetensors"))


def test_what_was_removed_or_edited_comes_back_at_its_version(fetch, install, probe, bundle, world):
    fetch("none", "app", "six", o="old")
    install("old")
    world()
    uninstall("lib")
    (site_of("v") / "six/__init__.py").write_text("edited")
    probe()

    update = fetch("--base", "probe.json").json
    assert carried(update) == ["lib", "six"] and "changed or gone" in notes(update, warning=True)
    assert update["changes"] == ["restored lib 2", "restored six 1.0"]
    install("b")
    assert installed("v") == {"app": "1", "lib": "2", "six": "1.0"}
    bundle("status", "--venv", "v")


def test_pips_environment_gets_what_it_lacks_and_loses_nothing(fetch, install, probe, pypi):
    infos = venv_of_pips(wheel("app", "1", ["lib", "absent"]), wheel("lib", "1"), wheel("plot"), wheel("mine", "0.1"))
    (infos[0] / "REQUESTED").touch()
    pypi.add(wheel("mine", "9"), wheel("new-user", requires=["lib>=2"]))
    probe()

    update = fetch("tool", "--base", "probe.json").json
    assert carried(update) == ["tool"] and "no index here has the installed mine 0.1" in notes(update)
    install("b")
    assert carried(fetch("new-user", "--upgrade", "--base", "probe.json", o="next").json) == ["lib", "new_user"]
    install("next")
    assert installed("v") == {"app": "1", "lib": "2", "plot": "1.0", "mine": "0.1", "tool": "1.0", "new_user": "1.0"}


@pytest.mark.skipif(sys.platform != "linux", reason="manylinux is for Linux")
def test_a_compiled_wheel_of_pips_is_found_on_the_index_and_can_be_upgraded(fetch, probe, pypi):
    old, new = (wheel("fast", version, tag=f"py3-none-manylinux2014_{platform.machine()}") for version in "12")
    venv_of_pips(old)
    pypi.add(old, new)
    probe()

    update = fetch("--upgrade", "--base", "probe.json").json

    assert versions(update)["fast"] == "2" and "no index here has" not in notes(update)


def test_pips_torch_tells_the_backend(fetch, install, probe, pypi):
    pypi.add_cu117()
    pypi.add(wheel("trainer", requires=["torch"]))
    venv_of_pips(family_wheel("torch", "2.0.1", "cu117"), wheel("numpy", "1.26.4"))
    probe()
    update = fetch("trainer", "--base", "probe.json").json
    assert update["environments"][0]["backend"] == "cu117" and carried(update) == ["trainer"]
    install("b")


def test_an_older_releases_environment_is_known_by_its_hashes(fetch, install, probe):
    fetch("none", "app", o="old")
    install("old")
    rewrite_as_released("v")
    assert "probe --venv" in fetch("tool", "--base", "v/.bundler/receipt.json", code=2).err
    probe()
    assert carried(fetch("tool", "--base", "probe.json").json) == ["tool"]
    install("b")
    assert installed("v") == {"app": "1", "lib": "2", "tool": "1.0"}


def test_a_layer_is_described_with_what_lies_below_it(fetch, bundle, probe):
    fetch("none", "app", o="shared"), fetch("none", "six", o="own")
    bundle("install", "shared", "--venv", "lower", "--no-check")
    bundle("install", "own", "--venv", "v", "--layer-on", "lower", "--no-check")
    probe()
    assert carried(fetch("tool", "--base", "probe.json").json) == ["tool"]
    bundle("install", "b", "--venv", "v", "--no-check")
    assert set(installed("v")) == {"six", "tool"}


@pytest.mark.system
def test_programs_and_models_stay_and_a_rehearsal_finds_them_again(fetch, install, probe, channel, hub):  # noqa: F811
    channel.add("helper", "1.0", {"lib/helper": ""})
    channel.add("tool", "1.0", command("tool", "carried"), ["helper >=1.0,<2.0a0 *"])  # no requirement of Python's
    hub.publish("acme/net", {"config.json": {}, "model.safetensors": b"weights"})
    mirror = ["--conda-channel", channel.url]
    fetch("none", "app", "--with", "tool", "--model", "acme/net", *mirror, o="old")
    install("old")
    shutil.rmtree("cache")
    probe()
    Path("job.py").write_text("import subprocess; subprocess.check_call(['tool'])")

    update = fetch("six", "--base", "probe.json", "--rehearse-script", "job.py", *mirror).json
    assert carried(update) == ["job.py", "six"] and {"tool", "acme/net"} <= set(versions(update))
    install("b")


def test_a_file_as_powershell_saves_it_is_read_and_others_are_named(fetch, install, probe, bundle):
    fetch("none", "app", o="old")
    install("old")
    content = probe()
    Path("saved.txt").write_text(f"PS> bundle probe\n{content}PS> ", encoding="utf-16", newline="\r\n")
    assert carried(fetch("six", "--base", "saved.txt").json) == ["six"]
    assert versions(fetch("none", "six", "--target", "probe.json").json) == {"six": "1.0"}

    Path("probe.json").write_text(content.replace('"version": "1"', '"version": 1'))
    assert "version should be text" in fetch("six", "--base", "probe.json", code=2).err
    Path("probe.json").write_text(content.replace('"linux', "linux"))
    assert "probe.json is damaged" in fetch("six", "--base", "probe.json", code=2).err
    bundle("probe", "-o", "probe.json")
    assert "give it to --target" in fetch("six", "--base", "probe.json", code=2).err
    assert "not a Python environment" in bundle("probe", "--venv", "old", code=2).err
