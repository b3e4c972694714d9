"""An environment that a release installed opens in every later release. Never regenerate these files.

Each installed.tar.gz is the venv /srv/v, into which that release installed format-1/base and then format-1/update.
"""

import os
import tarfile
from decimal import Decimal
from pathlib import Path

import pytest

from tests.helpers import installed, site_of

HERE = Path(__file__).parent

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the environments are laid out for POSIX")


def restore(release):
    with tarfile.open(HERE / release / "installed.tar.gz") as archive:
        archive.extractall(filter="fully_trusted")
        for member in archive:  # tarfile rounds times, and rollback compares them to the nanosecond
            nanoseconds = int(Decimal(member.pax_headers.get("mtime", member.mtime)) * 10**9)
            os.utime(member.name, ns=(nanoseconds, nanoseconds), follow_symlinks=False)


@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_status_lists_its_packages_and_finds_a_later_edit(bundle, release):
    restore(release)
    report = bundle("status", "--venv", "v", "--json").json
    assert [package["name"] for package in report["packages"]] == ["app", "lib", "more"]

    (site_of("v") / "lib/__init__.py").write_text("edited")
    [difference] = bundle("status", "--venv", "v", "--json", code=5).json["differences"]
    assert (difference["kind"], difference["package"]) == ("changed", "lib")


@pytest.mark.skipif(not Path("/usr/bin/python3.11").exists(), reason="the venvs were made from Debian 12's Python")
@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_an_update_finds_its_base_installed(bundle, release):
    restore(release)
    result = bundle("install", HERE / "format-1/update", "--venv", "v", "--force", "--json").json
    assert [change["action"] for change in result["changes"]] == ["keep"] * 3


def test_the_last_install_of_format_2_is_rolled_back(bundle):
    restore("format-2")
    bundle("rollback", "--venv", "v")
    assert installed("v") == {"app": "1.0", "lib": "1.0"}
    assert [install["name"] for install in bundle("status", "--venv", "v", "--json").json["installs"]] == ["base"]
    bundle("rollback", "--venv", "v", "--to", "2")
    assert installed("v") == {"app": "1.0", "lib": "1.0", "more": "1.0"}


@pytest.mark.skipif(not Path("/usr/bin/python3.11").exists(), reason="the venvs were made from Debian 12's Python")
def test_what_format_2_kept_can_still_be_reached_after_a_later_install(bundle):
    restore("format-2")
    bundle("install", HERE / "format-1/base", "--venv", "v", "--force", "--reinstall")
    bundle("rollback", "--venv", "v", "--to", "1")
    assert installed("v") == {"app": "1.0", "lib": "1.0"}
    bundle("status", "--venv", "v")
