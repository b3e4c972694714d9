"""Archives as untrusted input."""

import hashlib
import io
import os
import struct
import tempfile
import threading
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundler.archive import unpacker
from bundler.errors import IntegrityError
from bundler.system import limits
from tests.fakes.archives import Link, noise, zipped
from tests.helpers import snapshot


def unpack(data, folder, **options):
    sha256 = hashlib.sha256(data).hexdigest()
    return unpacker.unpack(io.BytesIO(data), "a.zip", len(data), sha256, folder, links=True, **options)


_PATHS = st.lists(
    st.sampled_from(["a", "b", "..", ".", "", "\\", "C:", "é", " ", "..\\a"]), min_size=1, max_size=4
).map("/".join)


@given(st.dictionaries(_PATHS.filter(bool), st.just(b"x") | _PATHS.filter(bool).map(Link), min_size=1, max_size=4))
def test_no_name_or_link_reaches_outside(members):
    with tempfile.TemporaryDirectory() as scratch:
        inside = Path(scratch).resolve() / "1" / "2" / "3" / "inside"
        inside.mkdir(parents=True)
        try:
            unpack(zipped(members), inside)
        except IntegrityError:
            pass
        else:
            assert all(Path(os.path.realpath(path)).is_relative_to(inside) for path in inside.rglob("*"))
        assert [name for name in snapshot(scratch) if "inside" not in name] == ["1", "1/2", "1/2/3"]


@pytest.mark.parametrize("spread", [True, False])
@pytest.mark.parametrize("fast", [True, False])
def test_every_size_and_method_comes_out_the_same_with_isal_or_zlib(tmp_path, monkeypatch, fast, spread):
    if not fast:
        monkeypatch.setattr(unpacker, "_codec", lambda: unpacker._ZLIB)
    files = {"empty": b"", "noise": noise(3 * 2**20 + 1), "zeros": bytes(5 * 2**20), "exact": bytes(2**20)}
    files |= {f"small{n}": noise(100_000 + n, n) for n in range(120)}
    data = io.BytesIO(zipped(files))
    with zipfile.ZipFile(data, "a") as appended:
        appended.writestr("stored", files.setdefault("stored", noise(2**20 + 7)), zipfile.ZIP_STORED)
    unpack(data.getvalue(), tmp_path / "out", spread=spread)
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == files


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("name", ["first", "large", "last"])
def test_a_write_that_fails_on_another_thread_fails_the_whole_and_leaves_no_thread(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    threads = set(threading.enumerate())
    with pytest.raises(OSError, match="No space"):
        unpack(zipped({"first": "x", "large": bytes(2**21), "last": "x"}), tmp_path, spread=True)
    assert set(threading.enumerate()) <= threads


def test_a_member_cannot_grow_past_its_stated_size_or_fill_memory(tmp_path):
    data = bytearray(zipped({"bomb": bytes(64 * 2**20)}))
    tracemalloc.start()
    unpacker.require_sound(io.BytesIO(data), "a.zip", len(data))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 1000)
    with pytest.raises(IntegrityError, match="stated size"):
        unpack(bytes(data), tmp_path)
    assert (tmp_path / "bomb").stat().st_size <= 1000


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("ARCHIVE_MEMBERS", "more than 9 members"),
        ("UNPACKED_BYTES", "unpacks to more"),
        ("ARCHIVE_DIRECTORY_BYTES", "directory is larger"),
    ],
)
def test_past_a_limit_nothing_is_unpacked(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(limits, limit, 9)
    with pytest.raises(IntegrityError, match=words):
        unpack(zipped({str(n): "x" for n in range(10)}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_zip_that_is_only_carried_is_judged_by_its_crcs_alone():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", "1,2\n" * 100, zipfile.ZIP_BZIP2)
        archive.writestr("/data/absolute", "stored as it is")
    data = buffer.getvalue()
    unpacker.require_sound(io.BytesIO(data), "a.zip", len(data))
    for damaged in (data.replace(b"stored as", b"STORED as"), data[:-30]):
        with pytest.raises(IntegrityError):
            unpacker.require_sound(io.BytesIO(damaged), "a.zip", len(damaged))
