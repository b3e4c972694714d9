"""Mending as a user meets it: a plain fetch, against indexes whose releases do not all import."""

import io
import zipfile
from dataclasses import replace

import pytest

from bundler.net import remote_zip
from tests.fakes.archives import Archive, family_wheel, wheel, zipped
from tests.fakes.server import Reply
from tests.helpers import LINUX, notes, versions

A100 = ["--platform", "linux-x86_64", "--python", "3.11", "--glibc", "2.28", "--gpu", "A100"]
BROKEN = "from base import never"


def package(name, version, code="", requires=("base",)):
    return wheel(name, version, requires, files={f"{name}/__init__.py": code})


def downloaded(pypi, name):
    """The releases whose wheels were asked for whole."""
    whole = [request.path for request in pypi.server.asked(f"/files/{name}") if "Range" not in request.headers]
    return [path.split("-")[1] for path in whole if path.endswith(".whl")]


@pytest.fixture(autouse=True)
def base(pypi):
    pypi.add(package("base", "1.0", "old_name = 1", ()), package("base", "2.0", "", ()), wheel("numpy"))


def test_a_run_of_sound_releases_in_the_middle_is_found_and_no_other_is_downloaded(pypi, fetch):
    releases = [package("app", f"{number}.0", "" if 26 <= number <= 35 else BROKEN) for number in range(1, 41)]
    pypi.add(*releases, metadata=True)

    result = fetch("none", "app", *LINUX)

    assert versions(result.json)["app"] == "35.0"
    assert "Tried app back to 35.0: it passes" in result.err
    assert downloaded(pypi, "app") == ["40.0", "35.0"]


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_malformed_old_wheel_is_stepped_over(pypi, fetch, has_metadata):
    sound = package("app", "2.0")
    pypi.add(Archive(sound.filename, b"this is no zip", sound.metadata), metadata=has_metadata)
    pypi.add(package("app", "1.0"), package("app", "3.0", BROKEN))

    assert versions(fetch("none", "app", *LINUX).json)["app"] == "1.0"


def test_a_release_that_only_reserved_the_name_is_no_cure(pypi, fetch):
    placeholder = wheel("app", "0.0.1")
    with zipfile.ZipFile(io.BytesIO(placeholder.data)) as archive:
        metadata_alone = {name: archive.read(name) for name in archive.namelist() if ".dist-info/" in name}
    pypi.add(Archive(placeholder.filename, zipped(metadata_alone)), package("app", "1.0", BROKEN))

    assert "`import app` would fail" in fetch("none", "app", *LINUX, code=3).err


def test_a_release_that_needs_an_older_python_is_not_answered_with_an_older_one(pypi, fetch):
    """Far enough back, the same fault hides from the check behind some guard."""
    hidden = "try:\n    from app import compat\nexcept ImportError:\n    import compat"
    pypi.add(package("app", "1.0", hidden), package("app", "2.0", "from collections import Mapping"))
    pypi.add(package("app", "3.0", requires=["base<2"]))

    error = fetch("none", "app", "base>=2", *LINUX, code=3).err

    assert "take a newer app, or an older Python" in error
    assert "took app 2.0, not 3.0: it needs base<2, and the bundle has base 2.0" in error


def test_a_release_that_needs_a_newer_python_is_answered_with_an_older_one(pypi, fetch):
    pypi.add(package("app", "1.0"), package("app", "2.0", "from itertools import batched"))
    assert versions(fetch("none", "app", *LINUX).json)["app"] == "1.0"


def test_a_dry_run_gives_the_real_fetchs_versions_and_downloads_nothing(pypi, fetch, plan):
    pypi.add(package("app", "1.0", "import yaml\nfrom base import old_name"), metadata=True)
    pypi.add(wheel("pyyaml", files={"yaml.py": ""}))

    planned = plan("none", "app", *LINUX)

    assert not downloaded(pypi, "app")
    assert versions(planned) == {"app": "1.0", "base": "1.0", "pyyaml": "1.0"}
    assert planned["id"] == fetch("none", "app", *LINUX).json["id"]


def test_a_dry_run_into_a_pipe_starts_and_ends_with_the_plan(pypi, bundle):
    pypi.add(package("app", "1.0"))

    lines = bundle("fetch", "none", "app", *LINUX, "--no-installer", "--dry-run").out.splitlines()

    addresses = [position for position, line in enumerate(lines) if "/files/" in line]
    assert len(addresses) == 2
    assert any(line.split()[:2] == ["app", "1.0"] for line in lines[: addresses[0]])
    assert any("app 1.0" in line for line in lines[addresses[-1] :])


class TestAServerWithNoRanges:
    @pytest.fixture(autouse=True)
    def app(self, pypi, base):
        pypi.add(package("app", "1.0"), package("app", "2.0", BROKEN), metadata=True)
        for path, reply in pypi.server.routes.items():
            if path.endswith(".whl"):
                pypi.server.routes[path] = replace(Reply(reply) if isinstance(reply, bytes) else reply, ranges=False)

    def test_small_wheels_are_read_whole_even_in_a_dry_run(self, plan):
        assert versions(plan("none", "app", *LINUX))["app"] == "1.0"

    def test_large_wheels_are_left_to_the_real_fetch_and_a_dry_run_says_so(self, plan, fetch, monkeypatch):
        monkeypatch.setattr(remote_zip, "_SMALL_FILE", 0)

        planned = fetch("none", "app", *LINUX, "--dry-run")

        assert versions(planned.json)["app"] == "2.0"
        assert "does not serve parts of" in notes(planned.json, warning=True)
        assert "what the Python code imports" in planned.err
        assert versions(fetch("none", "app", *LINUX).json)["app"] == "1.0"


class TestWithAnAutomaticBackend:
    @pytest.fixture(autouse=True)
    def torch(self, pypi):
        for version, backend, code in (
            ("2.16.0", "cu132", ""),
            ("2.15.0", "cu132", ""),
            ("2.14.1", "cu130", "def script(): ..."),
            ("2.11.0", "cu130", "def script(): ..."),
        ):
            pypi.add(family_wheel("torch", version, backend, files={"torch/jit.py": code}))

    def taken(self, manifest, *names):
        return [manifest["environments"][0]["backend"], *(versions(manifest)[name] for name in ("torch", *names))]

    def test_torch_steps_down_into_another_backend_and_the_next_fault_is_mended_there(self, pypi, fetch):
        code = "from torch.jit import script\nfrom base import old_name"
        pypi.add(package("app", "1.0", code, ["torch", "base"]))

        manifest = fetch("auto", "app", *A100).json

        assert self.taken(manifest, "base") == ["cu130", "2.14.1", "1.0"]
        assert "took torch 2.14.1, not 2.16.0: `import app` would fail" in notes(manifest)
        assert "chose cu130, not cu132" in notes(manifest)

    def test_a_plan_that_has_left_the_best_backend_already_is_mended(self, pypi, fetch):
        pypi.add(package("app", "1.0", "from base import old_name", ["torch==2.11.0", "base"]))
        assert self.taken(fetch("auto", "app", *A100).json, "base") == ["cu130", "2.11.0", "1.0"]

    def test_a_named_backend_is_never_left(self, pypi, fetch):
        pypi.add(package("app", "1.0", "from torch.jit import script", ["torch"]))
        assert "tried torch back to" in fetch("cu132", "app", *A100, code=3).err

    def test_each_of_two_backends_has_its_own_adjustments(self, pypi, fetch):
        pypi.add(package("app", "1.0", "", ["torch"]), package("app", "2.0", "from torch.jit import script", ["torch"]))

        environments = fetch("cu132,cu130", "app", *A100).json["environments"]

        apps = [package for each in environments for package in each["packages"] if package["name"] == "app"]
        assert [package["version"] for package in apps] == ["1.0", "2.0"]
