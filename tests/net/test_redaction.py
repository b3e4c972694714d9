"""Secrets stay out of output, errors and the manifest."""

import hashlib
import shutil
import traceback
from pathlib import Path

import pytest

from bundler.errors import NetworkError
from bundler.net import redaction
from tests.fakes.archives import wheel
from tests.fakes.indexes import Index

SECRET = "s3cr3t-w0rd"
TOKEN = "k9Xv2LqP7wRb4TzN"


def test_a_token_from_a_variable_stays_out_of_the_manifest(serve, fetch, monkeypatch):
    index = Index(serve(), f"/{SECRET}")
    index.add(wheel("app"))
    monkeypatch.setenv("GEMFURY", SECRET)
    Path("r.txt").write_text(f"-i {index.server.url}/${{GEMFURY}}/simple\napp")
    result = fetch("none", "-r", "r.txt", "-v")
    assert SECRET not in result.out + result.err
    assert "${GEMFURY}" in result.json["files"][0]["url"]
    fetch("--locked", shutil.copy("b/manifest.json", "."), "--cache-dir", "empty", o="again")


def test_a_token_written_into_an_index_path_stays_out_of_the_bundle(serve, fetch, monkeypatch):
    index = Index(serve(), f"/{TOKEN}/acme")
    index.add(wheel("app"))
    result = fetch("none", "app", "-i", index.url, "-v")
    assert TOKEN not in result.out + result.err + "".join(path.read_text() for path in Path("b").glob("*.*"))
    assert "${BUNDLE_TOKEN_127_0_0_1}" in result.json["files"][0]["url"]

    again = ["--locked", shutil.copy("b/manifest.json", ".")]
    assert "BUNDLE_TOKEN_127_0_0_1" in fetch(*again, o="refused", code=2).err
    fetch(*again, "--cache-dir", "second", "-i", index.url, o="by-address")
    monkeypatch.setenv("BUNDLE_TOKEN_127_0_0_1", TOKEN)
    assert TOKEN not in fetch(*again, "--cache-dir", "third", o="by-variable").out


@pytest.mark.parametrize(
    ("path", "tokens"),
    [
        (f"/{TOKEN}/acme/python/simple/", [TOKEN]),
        (f"/{TOKEN}", [TOKEN]),
        ("/1aBcD-qWeRtYuIoPaSdFgHjK/me/", ["1aBcD-qWeRtYuIoPaSdFgHjK"]),
        ("/t/ab-12345678/channel", ["ab-12345678"]),
        ("/0f8fad5bd9cb469fa16570867728950e/simple", ["0f8fad5bd9cb469fa16570867728950e"]),
        ("/artifactory/api/pypi/MachineLearningReleases/simple", []),
        ("/whl/cu118/py311-manylinux2014_x86_64/torch2.0.1/", []),
        ("/api/v4/projects/123456789012345/packages/pypi/simple", []),
        (f"/{hashlib.sha1().hexdigest()}/", []),
        (f"/files/{TOKEN}.whl", []),
    ],
)
def test_a_token_is_told_from_a_folder(path, tokens):
    assert redaction.tokens_in_path(f"https://example.invalid{path}") == tokens


def test_no_cause_of_an_error_shows_a_secret():
    cause = OSError(2, "no such file", f"https://me:{SECRET}@example.invalid/{TOKEN}/a?signature={SECRET}")
    cause.__context__ = KeyError(TOKEN)
    error = NetworkError(f"cannot get {TOKEN}")
    error.__cause__ = cause
    redaction.Redactor({TOKEN: "${MINE}"}).redact_error(error)
    printed = "".join(traceback.format_exception(error))
    assert "FileNotFoundError: [Errno 2] no such file: 'https://example.invalid/${MINE}/a'" in printed
    assert "KeyError" in printed
    assert SECRET not in printed
    assert TOKEN not in printed
