"""Real small disks, read-only media and a user who is not root, each in a mount namespace of its own."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.fakes.archives import noise, wheel
from tests.helpers import BUNDLE, installed, shell, site_of

pytestmark = pytest.mark.system
COMMAND = shlex.join(BUNDLE)


def in_namespace(script, code=0):
    return shell("unshare", "--mount", "sh", "-ec", script, code=code)


@pytest.fixture(autouse=True)
def fetched(pypi, fetch, installer_libraries):
    pypi.add(wheel("app", files={f"app/{n}": noise(10_000, n) for n in range(200)}))
    fetch("none", "app", installer=True)
    Path("small").mkdir()


@pytest.mark.parametrize("disk", ["size=1m", "nr_inodes=6"], ids=["foreseen", "midway"])
@pytest.mark.parametrize(
    "words",
    [
        "fetch none app --no-installer -o small/out",
        "fetch none app -o small/p.zip --split 100k --no-installer",
        "pack b -o small/p.zip --split 100k",
        "unpack b -o small/out",
        "install b --venv small/v",
    ],
)
def test_a_full_disk_gives_a_clear_error_and_keeps_nothing(pypi, disk, words):
    index = f" -i {pypi.url}" * words.startswith("fetch")
    result = in_namespace(f"mount -t tmpfs -o {disk} none small; {COMMAND} {words}{index} || echo $? $(ls -A small)")
    assert result.out == "1\n"
    assert any(cause in result.err for cause in ("not enough space", "No space left"))


def test_a_read_only_destination():
    assert (
        "read-only" in in_namespace(f"mount -t tmpfs -o ro none small; {COMMAND} install b --venv small/v", code=1).err
    )


def test_read_only_media_and_a_tiny_noexec_temp_folder():
    mounts = "mount --bind b b; mount -o remount,ro,bind b; mount -t tmpfs -o size=16k,noexec none small"
    in_namespace(f"{mounts}; TMPDIR=$PWD/small {sys.executable} -S b/install.pyz --venv v")
    assert installed("v") == {"app": "1.0"}


def test_a_site_packages_that_is_a_mount_of_its_own_is_installed_into_and_rolled_back():
    shell(sys.executable, "-m", "venv", "--without-pip", "v")
    site = site_of("v")
    steps = [f"mount -t tmpfs none {site}", f"{COMMAND} install b --venv v -q", "v/bin/python -Bc 'import app'"]
    steps += [f"{COMMAND} status --venv v -q", f"{COMMAND} rollback --venv v -q", f"ls {site}"]
    assert in_namespace("; ".join(steps)).out == ""


def test_status_needs_no_right_to_write():
    install = f"{COMMAND} install b --venv v -q"
    in_namespace(
        f"{install}; mount --bind v v; mount -o remount,ro,bind v; {sys.executable} -S b/install.pyz status --venv v"
    )


def test_debians_own_python_as_nobody_into_a_folder_whose_parent_is_closed():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copytree("b", folder / "b")
        (folder / "mine").mkdir()
        shutil.chown(folder / "mine", "nobody")
        nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "/usr/bin/python3", "b/install.pyz"]
        assert "permission denied" in shell(*nobody, "--venv", "theirs", cwd=folder, code=1).err
        assert (
            "belongs to the operating system"
            in shell(*nobody, "--interpreter", "/usr/bin/python3", "--dry-run", cwd=folder, code=6).err
        )
        shell(*nobody, "--venv", "mine", cwd=folder)
        assert installed(folder / "mine") == {"app": "1.0"}

        shell(*nobody[4:], "--venv", "shared", cwd=folder)
        assert "--layer-on" in shell(*nobody, "--venv", "shared", cwd=folder, code=1).err
        shell(*nobody, "--venv", "mine/layer", "--layer-on", "shared", cwd=folder)
        shell(*nobody, "status", "--venv", "mine/layer", cwd=folder)
