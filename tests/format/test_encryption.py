"""Packs that need a passphrase."""

from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import installed

STRONG = "correct-horse-battery-staple-42"


@pytest.fixture(autouse=True)
def folder(pypi, fetch):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib"))
    fetch("none", "app")


def test_a_generated_passphrase_opens_it_and_a_wrong_one_says_so(bundle, monkeypatch):
    secret = bundle("pack", "b", "-o", "p.zip", "--encrypt", "-q").out.removeprefix("Passphrase: ").strip()
    assert len(secret) == 29
    assert b"Metadata" not in Path("p.zip").read_bytes() and b"format_version" not in Path("p.zip").read_bytes()
    assert "--password-file" in bundle("show", "p.zip", code=2).err
    monkeypatch.setenv("BUNDLE_PASSWORD", secret + "x")
    assert "passphrase for p.zip is wrong" in bundle("install", "p.zip", "--venv", "v", code=5).err
    Path("secret.txt").write_text(secret + "\r\n", "utf-16", newline="")
    bundle("install", "p.zip", "--venv", "v", "--password-file", "secret.txt")
    assert installed("v") == {"app": "1.0", "lib": "1.0"}


def test_a_pack_is_never_left_unencrypted_by_mistake(bundle):
    Path("secret").write_text(STRONG)
    flags = ["--password-file", "secret", "-o"]
    assert "add --encrypt" in bundle("pack", "b", *flags, "p.zip", code=2).err
    bundle("pack", "b", "--encrypt", *flags, "p.zip")
    assert "is not encrypted" in bundle("pack", "p.zip", *flags, "q.zip").err


@pytest.mark.parametrize(("secret", "weak"), [("Winter2026!", True), ("ab" * 30, True), (STRONG, False)])
def test_a_weak_one_is_warned_of(bundle, monkeypatch, secret, weak):
    monkeypatch.setenv("BUNDLE_PASSWORD", secret)
    result = bundle("pack", "b", "-o", "p.zip", "--encrypt", "--json")
    assert ("is weak" in result.err) == weak
    assert secret not in result.out + result.err
