"""A bundle as one zip or as volumes, and what the journey does to those."""

import os
import random
import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundler.format.pack import filesystem
from bundler.format.pack.volumes import Volumes, VolumeWriter, Window
from bundler.format.pack.writer import parse_size
from tests.fakes.archives import noise, wheel
from tests.helpers import flip, installed, manifest_of, reseal, snapshot

STRONG = "correct-horse-battery-staple-42"


@pytest.fixture(autouse=True)
def folder(pypi, fetch):
    pypi.add(wheel("app", requires=["lib"], files={"app/data": noise(2_500_000)}), wheel("lib"))
    fetch("none", "app")


@pytest.fixture
def volumes(bundle):
    bundle("pack", "b", "-o", "stick/p.zip", "--split", "1M")
    return sorted(Path("stick").glob("p.zip.0*"))


def test_a_large_wheel_is_split_and_read_in_place_from_several_folders(bundle, volumes):
    assert [path.stat().st_size for path in volumes[:2]] == [10**6] * 2
    assert len(volumes) == 3
    Path("second").mkdir()
    shutil.move(volumes[1], "second")
    before = snapshot("stick")
    assert "missing: p.zip.002" in bundle("install", "stick", "--venv", "v", code=5).err
    bundle("install", volumes[2], "--also", "second", "--venv", "v")
    assert installed("v") == {"app": "1.0", "lib": "1.0"}
    assert snapshot("stick") == before


def test_folder_zip_and_volumes_are_one_bundle(bundle, fetch, volumes):
    fetch("none", "app", o="direct.zip")
    Path("joined").mkdir()
    Path("joined/p.zip").write_bytes(b"".join(path.read_bytes() for path in volumes))
    shutil.make_archive("by-hand", "zip", ".", "b")
    forms = ["b", "direct.zip", "stick/p.zip", "joined/p.zip", "by-hand.zip"]
    assert {bundle("verify", form, "--json").json["id"] for form in forms} == {manifest_of("b")["id"]}
    bundle("install", "by-hand.zip", "--venv", "v")
    bundle("unpack", "stick", "-o", "back")
    with zipfile.ZipFile("joined/p.zip") as archive:
        assert {info.compress_type for info in archive.infolist()} == {zipfile.ZIP_STORED}
        archive.extractall("unzipped")
    assert snapshot("back") == snapshot("unzipped/p") == snapshot("b")


def swap(first, second):
    first.rename("held")
    second.rename(first)
    Path("held").rename(second)


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda paths: paths[2].unlink(), "missing: p.zip.003"),
        (lambda paths: os.truncate(paths[0], 999), "short: p.zip.001 (999 of 1000000 bytes)"),
        (lambda paths: os.truncate(paths[2], 999), "short: p.zip.003"),
        (lambda paths: flip(paths[1], 999), "altered: p.zip.002"),
        (lambda paths: swap(paths[0], paths[1]), "swapped: p.zip.001 (it holds what should be in p.zip.002)"),
        (lambda paths: swap(paths[1], paths[2]), "swapped: p.zip.003"),
        (lambda paths: (paths[1].unlink(), Path("stick/p.zip.sha256").unlink()), "missing: p.zip.002"),
        (lambda paths: (paths[2].unlink(), Path("stick/p.zip.sha256").unlink()), "a later volume is missing"),
    ],
)
@pytest.mark.parametrize("command", [["verify"], ["install", "--venv", "v"]])
def test_the_volume_at_fault_is_named(bundle, volumes, harm, words, command):
    harm(volumes)
    result = bundle(*command, volumes[0], code=5)
    assert words in result.out + result.err
    assert not Path("v").exists()


@pytest.mark.parametrize("command", [["verify"], ["install", "--venv", "v"]])
@pytest.mark.parametrize("first", [0, 1])
def test_swapped_volumes_need_only_be_renamed(bundle, volumes, command, first):
    one, other = volumes[first : first + 2]
    swap(one, other)
    result = bundle(*command, "stick", code=5)
    assert f"nothing is lost: rename {one.name} to {other.name} and {other.name} to {one.name}" in result.err
    assert "altered" not in result.out + result.err


def test_a_volume_that_is_there_twice_is_not_taken_for_a_swap(bundle, volumes):
    shutil.copy(volumes[0], volumes[1])
    assert "nothing is lost" not in bundle("verify", "stick", code=5).err


@pytest.mark.parametrize("split", [["--split", "1M"], ["--split", "700k"], ["--split", "2M"], []])
def test_a_checksum_list_left_from_an_earlier_pack_is_blamed_and_the_volumes_are_not(bundle, fetch, volumes, split):
    fetch("none", "app", "lib", "--python", "3.12", *split, o="earlier/p.zip")
    shutil.copy("earlier/p.zip.sha256", "stick")
    result = bundle("verify", "stick", code=5)
    assert "stale: p.zip.sha256" in result.out + result.err
    assert "p.zip.00" not in result.out + result.err
    assert "Move p.zip.sha256 away" in result.err
    Path("stick/p.zip.sha256").unlink()
    bundle("verify", "stick")


def test_left_over_and_renamed_volumes_are_named_and_do_no_harm(bundle, volumes):
    Path("stick/p.zip.004").write_bytes(b"of an older pack")
    volumes[1].rename("stick/quarantined.bin")
    output = bundle("verify", volumes[0]).out
    assert "left-over: p.zip.004" in output
    assert "renamed: p.zip.002 (found as quarantined.bin)" in output


def test_a_pack_whose_volumes_were_all_renamed_is_found(bundle, volumes):
    for path in volumes:
        path.rename(f"{path}.txt")
    for name in ("stick", "stick/p.zip.001.txt"):
        assert bundle("verify", name).out.count("renamed") == 3


def test_packing_again_leaves_no_old_volume_and_a_strangers_zip_alone(bundle, volumes):
    bundle("pack", "b", "-o", "stick/p.zip", "--split", "2M")
    assert sorted(os.listdir("stick")) == ["p.README.txt", "p.zip.001", "p.zip.002", "p.zip.sha256"]
    Path("photos.zip").write_text("mine")
    assert "photos.zip exists" in bundle("pack", "b", "-o", "photos.zip", code=2).err


def test_two_packs_in_one_folder_each_keep_their_installer(bundle, fetch, installer_libraries):
    fetch("none", "app", o="stick/first.zip", installer=True)
    fetch("none", "app", installer=True)
    Path("b/install.pyz").write_text("another release")
    reseal("b")
    bundle("pack", "b", "-o", "stick/second.zip")
    assert Path("stick/second.install.pyz").read_text() == "another release"
    bundle("verify", "stick/first.zip")
    assert "several bundles" in bundle("verify", "stick", code=2).err


def test_a_damaged_bundle_is_not_packed(bundle):
    flip("b/wheels/lib-1.0-py3-none-any.whl", 9)
    bundle("pack", "b", "-o", "stick/p.zip", code=5)
    assert not Path("stick").exists()


def test_fat32_is_split_without_being_asked(bundle, monkeypatch):
    table = (
        "/dev/sda1 on / type ext4 (rw)\n/dev/sdb1 on /media/MY STICK type vfat (rw)\n/dev/disk2 on /Volumes/A "
        "(msdos, local)"
    )
    assert [filesystem.mount_type(Path(path), table) for path in ("/media/MY STICK/a", "/media", "/Volumes/A")] == [
        "vfat",
        "ext4",
        "msdos",
    ]
    monkeypatch.setattr(filesystem, "FAT32_LIMIT", 2 * 10**6)
    monkeypatch.setattr(filesystem, "is_fat", lambda path: path.name == "stick")
    assert "FAT32" in bundle("pack", "b", "-o", "stick/p.zip").err
    assert "can be removed" in bundle("pack", "b", "-o", "disk/p.zip").out
    assert (Path("stick/p.zip.002").exists(), Path("disk/p.zip").exists()) == (True, True)


@pytest.mark.parametrize(
    ("words", "size"), [("4G", 4 * 10**9), ("FAT32", 2**32 - 1), ("1.5 MB", 1_500_000), ("2GiB", 2**31)]
)
def test_sizes(words, size):
    assert parse_size(words) == size


@given(
    st.binary(min_size=1, max_size=200),
    st.integers(1, 70),
    st.lists(st.tuples(st.integers(0, 200), st.binary(max_size=50)), max_size=4),
    st.integers(0, 250),
    st.integers(0, 250),
)
def test_volumes_behave_as_one_file(content, limit, patches, start, length):
    expected = bytearray(content)
    with tempfile.TemporaryDirectory() as scratch:
        with VolumeWriter(Path(scratch), limit) as writer:
            writer.write(content)
            for offset, patch in patches:
                offset = writer.seek(min(offset, len(expected)))
                expected[offset : offset + writer.write(patch)] = patch
        assert b"".join(path.read_bytes() for path in writer.paths) == expected
        assert {path.stat().st_size for path in writer.paths[:-1]} <= {limit}
        with Volumes(writer.paths).window(start) as window:
            assert window.read(length) + window.read() == expected[start:]


@pytest.mark.parametrize("command", [["verify"], ["install", "--venv", "v"]])
@pytest.mark.parametrize("encrypt", [[], ["--encrypt"]])
def test_the_medium_is_read_once(bundle, monkeypatch, command, encrypt):
    monkeypatch.setenv("BUNDLE_PASSWORD", STRONG)
    bundle("pack", "b", "-o", "stick/p.zip", "--split", "1M", *encrypt)
    pieces, read = [], Window.read
    monkeypatch.setattr(Window, "read", lambda self, size=-1: pieces.append(read(self, size)) or pieces[-1])
    bundle(*command, "stick")
    assert 2_500_000 < sum(map(len, pieces)) < 2_600_000


@pytest.mark.parametrize("encrypt", [[], ["--encrypt"]])
def test_any_flipped_byte_is_refused_or_makes_no_difference(fetch, bundle, monkeypatch, encrypt):
    """FAULT_POINTS=100000 tries every byte."""
    monkeypatch.setenv("BUNDLE_PASSWORD", STRONG)
    fetch("none", "lib", *encrypt, o="stick/p.zip")
    Path("stick/p.zip.sha256").unlink()
    bundle("install", "stick", "--venv", "v")
    expected = snapshot("v", state=False)
    size = Path("stick/p.zip").stat().st_size
    for offset in random.Random(7).sample(range(size), min(size, int(os.environ.get("FAULT_POINTS", 25)))):
        shutil.rmtree("v", ignore_errors=True)
        flip("stick/p.zip", offset)
        code = bundle("install", "stick", "--venv", "v", code=None).code
        assert (code, snapshot("v", state=False)) in ((0, expected), (5, {}), (2, {})), offset
        flip("stick/p.zip", offset)
