"""What a signature vouches for, with the real ssh-keygen."""

import os
import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import flip, reseal, shell

pytestmark = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")


@pytest.fixture(autouse=True)
def folder(pypi, fetch):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib"))
    fetch("none", "app")


def test_only_the_trusted_key_will_do(bundle, ssh_key):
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
def test_a_pack_is_not_signed_afterwards(bundle, ssh_key, encrypt):
    bundle("pack", "b", "-o", "p.zip", *encrypt)
    assert "signed while it is written" in bundle("sign", "p.zip", "--key", ssh_key()[0], code=2).err


def test_a_damaged_signature_is_noticed_with_no_key_at_hand(bundle, ssh_key, monkeypatch):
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
def test_a_key_that_fips_mode_forbids_is_not_taken_for_damage(bundle, ssh_key, monkeypatch):
    key, public = ssh_key()
    bundle("sign", "b", "--key", key)
    Path("ssh-keygen").write_text("#!/bin/sh\necho Ed25519 keys are not allowed in FIPS mode >&2; exit 255")
    Path("ssh-keygen").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd())
    bundle("verify", "b")
    assert "RSA or ECDSA" in bundle("verify", "b", "--trust", public, code=1).err


def test_under_trust_a_signed_outer_list_that_is_gone_is_reported(bundle, ssh_key):
    key, public = ssh_key()
    bundle("pack", "b", "-o", "stick/p.zip", "--key", key)
    Path("stick/p.zip.sha256").unlink()
    assert "altered: p.zip.sha256" in bundle("verify", "stick", "--trust", public, code=5).out


def test_a_forged_file_is_not_covered_however_the_lists_are_mended(bundle, ssh_key):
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
def test_the_two_stock_commands_in_the_readme_work(bundle, ssh_key, readme):
    key, public = ssh_key()
    bundle("sign", "b", "--key", key)
    bundle("pack", "b", "-o", "stick/my pack.zip", "--split", "4k", "--key", key)
    Path(readme).with_name("allowed_signers").write_text(f"SENDER {public.read_text()}")
    commands = [
        line for line in Path(readme).read_text().splitlines() if line.startswith(("    ssh-keygen", "    sha256sum"))
    ]
    assert "Good" in shell("sh", "-ec", "\n".join(commands), cwd=Path(readme).parent).out
    assert len(commands) == 2


def test_a_swapped_installer_is_found_even_with_the_outer_list_gone(bundle, fetch, ssh_key, installer_libraries):
    key, public = ssh_key()
    fetch("none", "lib", "--key", key, o="stick/p.zip", installer=True)
    Path("stick/install.pyz").write_text("forged")
    Path("stick/p.zip.sha256").unlink()
    assert "not the installer that was signed" in bundle("verify", "stick", "--trust", public, code=5).out


def test_the_packers_key_and_the_fetchers_both_vouch_for_a_pack(bundle, ssh_key):
    (first, first_public), (second, second_public) = ssh_key(), ssh_key("packer")
    bundle("sign", "b", "--key", first)
    bundle("pack", "b", "-o", "stick/p.zip", "--key", second)
    for public in (first_public, second_public):
        bundle("verify", "stick", "--trust", public)
    with open("stick/p.zip.sha256", "a") as listing:
        listing.write("\n")
    assert "altered: p.zip.sha256" in bundle("verify", "stick", "--trust", first_public, code=5).out
    bundle("install", "stick", "--trust", second_public, "--venv", "v", code=5)


def test_a_bare_public_key_names_its_signer_by_its_comment(bundle, ssh_key):
    key, public = ssh_key()
    public.write_text(public.read_text().replace(" key\n", " Release Team, *\n"))
    bundle("sign", "b", "--key", key)
    assert "signed by Release-Team with ED25519 key SHA256:" in bundle("verify", "b", "--trust", public).out
