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
from tests.helpers import flip, installed, manifest_of, reseal, shell, snapshot

STRONG = "correct-horse-battery-staple-42"


@pytest.fixture(autouse=True)
def folder(pypi, fetch):
    pypi.add(wheel("app", requires=["lib"], files={"app/data": noise(2_500_000)}), wheel("lib"))
    fetch("none", "app")


@pytest.fixture
def volumes(bundle):
    bundle("pack", "b", "-o", "stick/p.zip", "--split", "1M")
    return sorted(Path("stick").glob("p.zip.0*"))


def test_case_22_a_large_wheel_is_split_and_read_in_place_from_several_folders(bundle, volumes):
    assert [path.stat().st_size for path in volumes[:2]] == [10**6] * 2
    assert len(volumes) == 3
    Path("second").mkdir()
    shutil.move(volumes[1], "second")
    before = snapshot("stick")
    assert "missing: p.zip.002" in bundle("install", "stick", "--venv", "v", code=5).err
    bundle("install", volumes[2], "--also", "second", "--venv", "v")
    assert installed("v") == {"app": "1.0", "lib": "1.0"}
    assert snapshot("stick") == before


def test_case_23_folder_zip_and_volumes_are_one_bundle(bundle, fetch, volumes):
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
def test_case_22_the_volume_at_fault_is_named(bundle, volumes, harm, words, command):
    harm(volumes)
    result = bundle(*command, volumes[0], code=5)
    assert words in result.out + result.err
    assert not Path("v").exists()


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


class TestEncryption:
    def test_a_generated_passphrase_opens_it_and_a_wrong_one_says_so(self, bundle, monkeypatch):
        secret = bundle("pack", "b", "-o", "p.zip", "--encrypt", "-q").out.removeprefix("Passphrase: ").strip()
        assert len(secret) == 29
        assert b"Metadata" not in Path("p.zip").read_bytes() and b"format_version" not in Path("p.zip").read_bytes()
        assert "--password-file" in bundle("show", "p.zip", code=2).err
        monkeypatch.setenv("BUNDLE_PASSWORD", secret + "x")
        assert "passphrase for p.zip is wrong" in bundle("install", "p.zip", "--venv", "v", code=5).err
        Path("secret.txt").write_text(secret + "\r\n", "utf-16", newline="")
        bundle("install", "p.zip", "--venv", "v", "--password-file", "secret.txt")
        assert installed("v") == {"app": "1.0", "lib": "1.0"}

    def test_a_pack_is_never_left_unencrypted_by_mistake(self, bundle):
        Path("secret").write_text(STRONG)
        flags = ["--password-file", "secret", "-o"]
        assert "add --encrypt" in bundle("pack", "b", *flags, "p.zip", code=2).err
        bundle("pack", "b", "--encrypt", *flags, "p.zip")
        assert "is not encrypted" in bundle("pack", "p.zip", *flags, "q.zip").err

    @pytest.mark.parametrize(("secret", "weak"), [("Winter2026!", True), ("ab" * 30, True), (STRONG, False)])
    def test_a_weak_one_is_warned_of(self, bundle, monkeypatch, secret, weak):
        monkeypatch.setenv("BUNDLE_PASSWORD", secret)
        result = bundle("pack", "b", "-o", "p.zip", "--encrypt", "--json")
        assert ("is weak" in result.err) == weak
        assert secret not in result.out + result.err


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")
class TestSignatures:
    def test_only_the_trusted_key_will_do(self, bundle, ssh_key):
        (key, public), (_, stranger) = ssh_key(), ssh_key("other")
        assert "is not signed" in bundle("verify", "b", "--trust", public, code=5).err
        bundle("sign", "b", "--key", key)
        Path("allowed").write_text(
            f"# ours\nother {stranger.read_text()}release {public.read_text()}", "utf-16", newline="\r\n"
        )
        assert "signed by release" in bundle("verify", "b", "--trust", "allowed").out
        bundle("install", "b", "--trust", public, "--venv", "v")
        assert "a key that is not in" in bundle("install", "b", "--trust", stranger, "--venv", "w", code=5).err
        assert "neither an SSH public key" in bundle("verify", "b", "--trust", key, code=2).err

    @pytest.mark.parametrize("encrypt", [[], ["--encrypt"]])
    def test_a_pack_is_not_signed_afterwards(self, bundle, ssh_key, encrypt):
        bundle("pack", "b", "-o", "p.zip", *encrypt)
        assert "signed while it is written" in bundle("sign", "p.zip", "--key", ssh_key()[0], code=2).err

    def test_a_damaged_signature_is_noticed_with_no_key_at_hand(self, bundle, ssh_key, monkeypatch):
        key, public = ssh_key()
        bundle("sign", "b", "--key", key)
        shutil.copytree("b", "sent")
        flip("sent/SHA256SUMS.sig", 200)
        code = bundle("verify", "sent", "--json", code=5).json["resend_code"]
        bundle("pack", "b", "--only", code, "-o", "again")
        bundle("verify", "sent", "--also", "again", "--trust", public)
        with monkeypatch.context() as patch:
            patch.setenv("PATH", "")
            bundle("verify", "sent")
        bundle("sign", "sent", "--key", key)
        bundle("verify", "sent", "--trust", public)

    @pytest.mark.skipif(os.name == "nt", reason="needs sh")
    def test_a_key_that_fips_mode_forbids_is_not_taken_for_damage(self, bundle, ssh_key, monkeypatch):
        key, public = ssh_key()
        bundle("sign", "b", "--key", key)
        Path("ssh-keygen").write_text("#!/bin/sh\necho Ed25519 keys are not allowed in FIPS mode >&2; exit 255")
        Path("ssh-keygen").chmod(0o755)
        monkeypatch.setenv("PATH", os.getcwd())
        bundle("verify", "b")
        assert "RSA or ECDSA" in bundle("verify", "b", "--trust", public, code=1).err

    def test_under_trust_a_signed_outer_list_that_is_gone_is_reported(self, bundle, ssh_key):
        key, public = ssh_key()
        bundle("pack", "b", "-o", "stick/p.zip", "--key", key)
        Path("stick/p.zip.sha256").unlink()
        assert "altered: p.zip.sha256" in bundle("verify", "stick", "--trust", public, code=5).out

    def test_a_forged_file_is_not_covered_however_the_lists_are_mended(self, bundle, ssh_key):
        key, public = ssh_key()
        bundle("sign", "b", "--key", key)
        signed = Path("b/SHA256SUMS").read_bytes()
        wheel("lib", files={"lib/evil.py": ""}).save(Path("b/wheels"))
        reseal("b")
        assert "does not match" in bundle("install", "b", "--trust", public, "--venv", "v", code=5).err
        Path("b/SHA256SUMS").write_bytes(signed)
        assert "does not cover" in bundle("install", "b", "--trust", public, "--venv", "v", code=5).err
        assert not Path("v").exists()

    @pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs coreutils")
    @pytest.mark.parametrize("readme", ["b/README.txt", "stick/my pack.README.txt"])
    def test_the_two_stock_commands_in_the_readme_work(self, bundle, ssh_key, readme):
        key, public = ssh_key()
        bundle("sign", "b", "--key", key)
        bundle("pack", "b", "-o", "stick/my pack.zip", "--split", "1M", "--key", key)
        Path(readme).with_name("allowed_signers").write_text(f"SENDER {public.read_text()}")
        commands = [
            line
            for line in Path(readme).read_text().splitlines()
            if line.startswith(("    ssh-keygen", "    sha256sum"))
        ]
        assert "Good" in shell("sh", "-ec", "\n".join(commands), cwd=Path(readme).parent).out
        assert len(commands) == 2

    def test_a_swapped_installer_is_found_even_with_the_outer_list_gone(
        self, bundle, fetch, ssh_key, installer_libraries
    ):
        key, public = ssh_key()
        fetch("none", "lib", "--key", key, o="stick/p.zip", installer=True)
        Path("stick/install.pyz").write_text("forged")
        Path("stick/p.zip.sha256").unlink()
        assert "not the installer that was signed" in bundle("verify", "stick", "--trust", public, code=5).out

    def test_the_packers_key_and_the_fetchers_both_vouch_for_a_pack(self, bundle, ssh_key):
        (first, first_public), (second, second_public) = ssh_key(), ssh_key("packer")
        bundle("sign", "b", "--key", first)
        bundle("pack", "b", "-o", "stick/p.zip", "--key", second)
        for public in (first_public, second_public):
            bundle("verify", "stick", "--trust", public)
        with open("stick/p.zip.sha256", "a") as listing:
            listing.write("\n")
        assert "altered: p.zip.sha256" in bundle("verify", "stick", "--trust", first_public, code=5).out
        bundle("install", "stick", "--trust", second_public, "--venv", "v", code=5)


@pytest.mark.parametrize("encrypt", [[], ["--encrypt"]])
def test_any_flipped_byte_is_refused_or_makes_no_difference(fetch, bundle, monkeypatch, encrypt):
    """FAULT_POINTS=100000 tries every byte."""
    monkeypatch.setenv("BUNDLE_PASSWORD", STRONG)
    fetch("none", "lib", *encrypt, o="stick/p.zip")
    Path("stick/p.zip.sha256").unlink()
    bundle("install", "stick", "--venv", "v")
    expected, size = snapshot("v"), Path("stick/p.zip").stat().st_size
    for offset in random.Random(7).sample(range(size), min(size, int(os.environ.get("FAULT_POINTS", 25)))):
        shutil.rmtree("v", ignore_errors=True)
        flip("stick/p.zip", offset)
        code = bundle("install", "stick", "--venv", "v", code=None).code
        assert (code, snapshot("v")) in ((0, expected), (5, {}), (2, {})), offset
        flip("stick/p.zip", offset)
