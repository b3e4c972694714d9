"""What the journey does to a folder, and to its manifest."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundler import __version__
from bundler.errors import BundleError, UsageError
from bundler.format.integrity import resend
from bundler.format.manifest import File, Manifest
from bundler.format.manifest_reader import read_manifest
from bundler.system import limits
from tests.fakes.archives import wheel
from tests.helpers import flip, installed, manifest_of, reseal, snapshot


def path_of(name):
    return f"wheels/{name}-1.0-py3-none-any.whl"


@pytest.fixture(autouse=True)
def folder(pypi, fetch):
    pypi.add(wheel("a", requires=["b", "d"]), wheel("b", requires=["c"]), wheel("c", requires=["a"]), wheel("d"))
    fetch("none", "a")


def problems(result):
    return {problem["path"]: problem["kind"] for problem in result.json["problems"]}


def test_one_run_lists_everything_and_its_code_brings_just_those_files(bundle):
    shutil.copytree("b", "sent")
    Path("sent", path_of("a")).unlink()
    os.truncate(f"sent/{path_of('b')}", 100)
    flip(f"sent/{path_of('c')}", 50)
    Path("sent/requirements.txt").write_text("")
    result = bundle("verify", "sent", "--json", code=5)
    lost = {path_of("a"): "missing", path_of("b"): "short", path_of("c"): "altered", "requirements.txt": "altered"}
    assert problems(result) == lost
    code = result.json["resend_code"]
    assert len(code) <= 12
    assert code in bundle("verify", "sent", code=5).err
    bundle("pack", "b", "--only", code.lower().replace("0", "o").replace("-", " "), "-o", "again")
    bundle("pack", "b", "--only", code, "-o", "again")
    assert {name for name, digest in snapshot("again").items() if digest != "folder"} == set(lost)
    bundle("install", "sent", "--also", "again", "--venv", "v")
    shutil.copytree("again", "sent", dirs_exist_ok=True)
    bundle("verify", "sent")


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: os.truncate(path, 200)], ids=["missing", "altered"])
def test_with_the_manifest_gone_one_trip_still_brings_all_that_was_lost(bundle, harm):
    shutil.copytree("b", "sent")
    harm(Path("sent/manifest.json"))
    flip(f"sent/{path_of('c')}", 50)
    Path("sent", path_of("a")).rename("sent/renamed")
    names = re.search(r"--only (\S+)", bundle("verify", "sent", code=5).err)[1]
    assert bundle("pack", "b", "--only", names, "-o", "again", "--json").json["files"] == [
        "manifest.json",
        path_of("c"),
    ]
    bundle("install", "sent", "--also", "again", "--venv", "v")
    assert "has no file nothing" in bundle("pack", "b", "--only", "README.txt, nothing", "-o", "x", code=2).err


def test_a_renamed_file_is_found_and_litter_is_never_installed(bundle):
    Path("b", path_of("a")).rename("b/wheels/A-10~1.WHL.scanned")
    Path("b/manifest.json").rename("b/manifest.json.txt")
    wheel("stray").save(Path("b/wheels"))
    Path("b/._README.txt").touch()
    renamed = {path_of("a"): "renamed", "manifest.json": "renamed"}
    assert problems(bundle("verify", "b", "--json")) == {
        **renamed,
        path_of("stray"): "litter",
        "._README.txt": "litter",
    }
    bundle("install", "b", "--venv", "v")
    assert set(installed("v")) == set("abcd")


def test_a_lost_checksum_list_is_reported_but_does_not_cost_a_trip(bundle):
    renamed = Path("b/SHA256SUMS").rename("b/SHA256SUMS.txt")
    bundle("verify", "b")
    renamed.unlink()
    assert problems(bundle("verify", "b", "--json", code=5)) == {"SHA256SUMS": "missing"}
    assert "against the manifest alone" in bundle("install", "b", "--venv", "v").err


def test_show_and_why(bundle):
    lines = bundle("show", "b").out.splitlines()
    assert lines[1].startswith("none wheels for ")
    assert lines[2].split()[:2] == ["a", "1.0"]
    assert bundle("show", "b", "--why", "C").out == "requested -> a 1.0 -> b 1.0 -> c 1.0\n"
    assert bundle("show", "b", "--json").json == manifest_of("b")
    assert "not in this bundle" in bundle("show", "b", "--why", "e", code=2).err


def test_text_from_a_manifest_cannot_steer_the_terminal(bundle):
    reseal("b", lambda manifest: manifest["notes"].append({"subject": "x", "text": "\x1b]0;owned\x07"}))
    assert "?]0;owned?" in bundle("show", "b").out


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda text: text[:200], 5, "cut off"),
        (lambda text: "[]", 5, "should be a table"),
        (lambda text: "[" * 100_000, 5, "not JSON"),
        (lambda text: text + " " * limits.MANIFEST_BYTES, 5, "larger than"),
        (lambda text: text.replace('"size": ', '"size": "", "was": ', 1), 5, "files[0].size should be a whole number"),
        (lambda text: text.replace("wheels/a-", "../a-"), 5, "not inside the bundle"),
        (lambda text: text.replace("wheels/a-", "C:/a-"), 5, "not inside the bundle"),
        (lambda text: text.replace('"name": "d"', '"name": "../d"'), 5, "not a valid name"),
        (lambda text: text.replace('"requested": true', '"requested": false'), 5, "is altered"),
        (
            lambda text: text.replace('"format_version": 1', '"format_version": 99').replace(__version__, "9.9"),
            2,
            "use torch-bundler 9.9",
        ),
    ],
)
def test_a_bad_manifest_is_refused_with_nothing_written(bundle, change, code, words):
    Path("b/manifest.json").write_text(change(Path("b/manifest.json").read_text()))
    assert words in bundle("install", "b", "--venv", "v", code=code).err
    assert not Path("v").exists()


def test_unknown_keys_are_ignored(bundle):
    reseal("b", lambda manifest: manifest["files"][0].update(later=1) or manifest.update(later={}))
    bundle("install", "b", "--venv", "v")


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | st.sampled_from(["..", "/x", "a/../b", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@given(data=st.data(), value=_JSON)
def test_any_change_to_a_manifest_is_refused_or_stays_inside_and_round_trips(data, value):
    holder = document = manifest_of("b")
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        holder = holder[key]
    holder[key] = value
    try:
        manifest = read_manifest(json.dumps(document).encode())
    except BundleError:
        return
    assert all(Path("b").resolve() in Path("b", path).resolve().parents for path in manifest.paths)
    assert read_manifest(manifest.to_bytes()) == manifest


@given(st.sets(st.integers(0, 299), min_size=1), st.integers(0, 999), st.integers(1, 31))
def test_a_code_round_trips_and_a_slip_of_the_pen_never_names_other_files_unnoticed(lost, place, shift):
    manifest = Manifest(1, "0" * 64, tuple(File(f"wheels/{n:03}", 1, None) for n in range(300)), ())
    paths = [f"wheels/{n:03}" for n in sorted(lost)]
    code = resend.encode(manifest, paths).replace("-", "")
    assert resend.decode(manifest, code) == paths
    alphabet, place = "0123456789ABCDEFGHJKMNPQRSTVWXYZ", place % len(code)
    with pytest.raises(UsageError):
        resend.decode(manifest, code[:place] + alphabet[(alphabet.index(code[place]) + shift) % 32] + code[place + 1 :])
