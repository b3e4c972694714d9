"""A second environment beside a first, on a real XFS."""

import os
import shutil
import zlib
from pathlib import Path

import pytest

from tests.fakes.archives import noise, wheel
from tests.helpers import shell, site_of

pytestmark = pytest.mark.system
LIBRARY = noise(8 * 2**20)


@pytest.fixture
def first(pypi, fetch, bundle):
    """The large file of an environment that is installed on XFS."""
    pypi.add(wheel("app", files={"app/library.so": LIBRARY}))
    fetch("none", "app")
    Path("image").touch()
    os.truncate("image", 400 * 2**20)
    shell("mkfs.xfs", "-q", "image")
    Path("xfs").mkdir()
    if shell("mount", "-o", "loop", "image", "xfs", code=None).code:
        pytest.skip("needs a loop device, and XFS in the kernel")
    try:
        bundle("install", "b", "--venv", "xfs/first")
        yield site_of("xfs/first") / "app/library.so"
    finally:
        shell("umount", "--lazy", "xfs")
        os.unlink("image")


def room_used():
    os.sync()
    return shutil.disk_usage("xfs").used


def with_the_same_crc(data):
    """Adding a multiple of the CRC's polynomial changes the bytes and not their CRC."""
    polynomial = (0x1DB710641).to_bytes(5, "little")
    forged = bytes(byte ^ change for byte, change in zip(data, polynomial, strict=False)) + data[5:]
    assert zlib.crc32(forged) == zlib.crc32(data)
    return forged


def test_it_takes_no_room_for_large_files_and_is_still_its_own(first, bundle):
    before = room_used()

    bundle("install", "b", "--venv", "xfs/second")

    assert room_used() - before < len(LIBRARY) / 4
    with first.open("r+b") as file:
        file.write(b"edited")
    assert (site_of("xfs/second") / "app/library.so").read_bytes() == LIBRARY
    bundle("status", "--venv", "xfs/second")


@pytest.mark.parametrize("edit", [lambda data: data[::-1], with_the_same_crc], ids=["damaged", "forged"])
def test_a_neighbours_file_that_was_changed_is_not_taken(first, bundle, edit):
    first.write_bytes(edit(LIBRARY))

    bundle("install", "b", "--venv", "xfs/second")

    assert (site_of("xfs/second") / "app/library.so").read_bytes() == LIBRARY
