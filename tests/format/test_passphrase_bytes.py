"""A passphrase is the bytes that the user gave, or an error."""

from pathlib import Path

import pytest

from bundler.format.pack import passphrase

WORDS = "correct-horse-battery-staple-gr{}n"


@pytest.fixture(autouse=True)
def folder(fetch):
    Path("rows.csv").write_text("1,2")
    fetch("none", "--add", "rows.csv")


def file_of(letter, encoding):
    path = Path(f"secret-{ord(letter)}-{encoding}")
    path.write_text(WORDS.format(letter) + "\r\n", encoding, newline="")
    return ["--password-file", path]


@pytest.mark.parametrize(("letter", "encoding"), [("ü", "cp1252"), ("\ufffd", "utf-8")])
def test_a_new_pack_refuses_a_passphrase_that_cannot_be_read_as_it_was_meant(bundle, letter, encoding):
    assert "as UTF-8" in bundle("pack", "b", "-o", "p.zip", "--encrypt", *file_of(letter, encoding), code=2).err
    assert not list(Path().glob("p.*"))


def test_one_letter_makes_another_passphrase_however_the_file_is_saved(bundle):
    bundle("pack", "b", "-o", "p.zip", "--encrypt", *file_of("ü", "utf-16"))
    bundle("verify", "p.zip", *file_of("ü", "utf-8-sig"))
    bundle("verify", "p.zip", *file_of("ö", "utf-8"), code=5)
    assert "not UTF-8" in bundle("verify", "p.zip", *file_of("ü", "cp1252"), code=5).err


def test_bytes_from_the_environment_are_taken_as_they_are(bundle, monkeypatch):
    monkeypatch.setenv("BUNDLE_PASSWORD", WORDS.format("\udcfc"))
    bundle("pack", "b", "-o", "p.zip", "--encrypt")
    bundle("verify", "p.zip", *file_of("ü", "cp1252"))
    bundle("verify", "p.zip", *file_of("ö", "cp1252"), code=5)


def test_a_pack_that_an_earlier_release_encrypted_with_a_misread_file_opens_with_that_file(bundle, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(passphrase, "encode_new", str.encode)
        bundle("pack", "b", "-o", "p.zip", "--encrypt", *file_of("\ufffd", "utf-8"))
    bundle("verify", "p.zip", *file_of("ü", "cp1252"))
