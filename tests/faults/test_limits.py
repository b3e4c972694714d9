"""Input past the real limits is refused by a process that is not allowed the memory to hold it."""

import os
import struct
import zlib
from pathlib import Path

import pytest

from bundler.system import limits
from tests.fakes.archives import wheel
from tests.fakes.server import Reply
from tests.helpers import BUNDLE, reseal, shell

pytestmark = pytest.mark.system


def capped(*words, code):
    # Threads and their malloc arenas count against the cap even while unused.
    script = f'ulimit -s 512; ulimit -d {250 * 1024}; MALLOC_ARENA_MAX=1 exec "$@"'
    return shell("sh", "-c", script, "-", *BUNDLE, *words, code=code).err


def test_an_index_page_that_inflates_without_end(pypi):
    packer = zlib.compressobj(1, wbits=31)
    bomb = b"".join(packer.compress(bytes(2**20)) for _ in range(300)) + packer.flush()
    pypi.server.routes["/simple/app/"] = Reply(bomb, headers={"Content-Encoding": "gzip"})
    assert "is larger than" in capped("fetch", "none", "app", "-i", pypi.url, code=4)


def test_a_huge_manifest_or_requirements_file():
    Path("b").mkdir()
    Path("b/manifest.json").touch()
    os.truncate("b/manifest.json", 2**33)
    assert "is larger than" in capped("show", "b", code=5)
    assert "is larger than" in capped("fetch", "none", "--no-index", "-r", "b/manifest.json", code=2)


@pytest.mark.parametrize(
    ("count", "size", "words"), [(limits.ARCHIVE_MEMBERS + 1, 0, "members"), (40, 2**32 - 2, "unpacks to more")]
)
def test_an_archive_with_too_many_members_or_too_much_in_them(pypi, fetch, count, size, words):
    pypi.add(wheel("app"))
    fetch("none", "app")
    directory = b"".join(struct.pack("<4s20xIH16x6s", b"PK\x01\x02", size, 6, b"%06d" % n) for n in range(count))
    end = struct.pack("<4s8xI6x", b"PK\x05\x06", len(directory))
    Path("b/wheels/app-1.0-py3-none-any.whl").write_bytes(directory + end)
    reseal("b")
    assert words in capped("install", "b", "--venv", "v", code=5)
