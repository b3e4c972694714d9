"""No path and no secret of the host's travels unasked."""

import io
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bundler.request import host_paths
from tests.fakes.archives import project_files, sdist, wheel
from tests.helpers import notes, snapshot

MARKER = "zqmarkerqz"
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{MARKER}\n"
SECRETS = {
    **dict.fromkeys([".env", ".env.production", "deploy/prod.env", ".netrc", ".pypirc", ".git-credentials"], MARKER),
    **dict.fromkeys([".ssh/config", ".aws/credentials", ".cache/huggingface/token", ".git/config"], MARKER),
    "keys/deploy": KEY,
    "tls/server.pem": f"-----BEGIN CERTIFICATE-----\n\n{KEY}",
    "account.json": f'{{"private_key": "-----BEGIN PRIVATE KEY-----\\n{MARKER}"}}',
    "pip.conf": f"[global]\nindex-url = https://ann:{MARKER}@index.invalid/simple",
    "__pycache__/job.cpython-311.pyc": f"/home/{MARKER}/job.py",
    ".venv/pyvenv.cfg": f"home = /home/{MARKER}/bin",
}


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def places_with_marker(name, content):
    """Looks inside zips too, and the zips in those."""
    places = [name] if MARKER in name or MARKER.encode() in content else []
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                places += places_with_marker(f"{name}/{member}", archive.read(member))
    return places


def leaks(folder):
    places = []
    for path in Path(folder).rglob("*"):
        if path.is_file():
            places += places_with_marker(path.relative_to(folder).as_posix(), path.read_bytes())
    return places


def carried(folder="b"):
    return sorted(name for name, digest in snapshot(f"{folder}/files").items() if digest != "folder")


def ways_to_ask(home, work, pypi):
    """Makes the user's files, and returns the arguments that use each. Most lead to a note that names a file."""
    elsewhere = home.parent / f"share {MARKER}"
    write(home, {".config/uv/uv.toml": f'exclude-newer = "2099-01-01"\n[[index]]\nurl = "{pypi.url}"\n'})
    write(home, {".config/pip/pip.conf": f"[global]\nextra-index-url = {pypi.url}\ntrusted-host = index.invalid\n"})
    write(work, {"pyproject.toml": '[project]\nname = "own"\nversion = "1"\ndependencies = ["app"]\n'})
    write(work, {"environment.yml": "dependencies:\n  - python=3.11\n  - ffmpeg\n  - pip:\n    - app\n"})
    write(work, {"r.txt": f"-r {elsewhere}/more.txt\n", "weights.pth": "weights", "data/rows.csv": "1,2"})
    write(work / "data", SECRETS)
    write(work / MARKER, project_files(wheel("tool")))
    write(elsewhere, {"more.txt": "--trusted-host index.invalid\napp\n", "held.txt": "lib<2\n", "private": MARKER})
    (work / "data/link").symlink_to(elsewhere / "private")
    wheel("local").save(elsewhere / "wheels")
    return {
        "project": ["-r", work / "pyproject.toml"],
        "conda": ["-r", work / "environment.yml"],
        "nested": ["-r", work / "r.txt"],
        "constraint": ["-c", f"../../{elsewhere.name}/held.txt"],
        "override": ["--override", elsewhere / "held.txt"],
        "find-links": ["local", "-f", elsewhere / "wheels"],
        "wheel": [wheel("named").save(elsewhere)],
        "sdist": [sdist(wheel("built")).save(elsewhere).as_uri(), "--build-sdists"],
        "folder": [work / MARKER, "--build-sdists"],
        "add": ["--add", work / "data"],
        "checkpoint": ["--checkpoint", work / "weights.pth"],
    }


CHEAP_WAYS = ["project", "conda", "nested", "constraint", "override", "find-links", "wheel", "add", "checkpoint"]


@settings(max_examples=8)
@given(ways=st.sets(st.sampled_from(CHEAP_WAYS), min_size=1), spelling=st.sampled_from(["{}", "a b {}", "é({}).d"]))
@example(ways={*CHEAP_WAYS, "sdist", "folder"}, spelling="{}")
def test_nothing_that_is_written_tells_of_the_host(pypi, fetch, bundle, tmp_path, monkeypatch, ways, spelling):
    if not pypi.entries:
        pypi.add(wheel("app", requires=["lib"]), wheel("lib"), wheel("lib", "2"))
    top = Path(tempfile.mkdtemp(dir=tmp_path))
    home = top / f"home-{spelling.format(MARKER)}"
    work = home / f"work-{spelling.format(MARKER)}"
    arguments = ways_to_ask(home, work, pypi)
    for name in ("XDG_CONFIG_HOME", "BUNDLE_CACHE_DIR", "UV_NO_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(home / ".config/pip/pip.conf"))
    monkeypatch.chdir(work)

    out = work / "out"
    words = ["app"]
    for way in sorted(ways):
        words += arguments[way]
    fetch("none", *words, o=out / "whole")
    fetch("--base", out / "whole", "lib", o=out / "update")
    bundle("pack", out / "whole", "-o", out / "pack.zip")
    bundle("report", out / "pack.zip", "-o", out / "papers")
    assert (out / "papers/review.html").is_file()
    assert leaks(out) == []


@pytest.mark.parametrize(
    ("written", "travels"),
    [
        ("from {home}/.config/uv/uv.toml, and more", "from uv.toml, and more"),
        ("({work}/r.txt:3) and '{other}/c.txt'", "(r.txt:3) and 'c.txt'"),
        ("in {work}, not {home}.", "in ., not ~."),
        ("app @ {other_url}/app-1.0.tar.gz#md5=0", "app @ app-1.0.tar.gz#md5=0"),
        ("../../other place/c.txt and ~/my work/r.txt", "c.txt and r.txt"),
        ("{other}/gone/x.py", "gone/x.py"),
    ],
)
def test_a_path_is_cut_down_to_its_last_name(tmp_path, monkeypatch, written, travels):
    home, other = tmp_path / "ann", tmp_path / "other place"
    for folder in (home / ".config/uv", home / "my work", other):
        folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home / "my work")
    words = written.format(home=home, work=home / "my work", other=other, other_url=other.as_uri())
    assert host_paths.hide(words) == travels


@pytest.mark.parametrize("words", ["https://host.invalid/tmp/x", "needs /usr/lib/x.so", "a/tmp/x and/or 1 / 2", "/tmp"])
def test_what_is_no_path_of_the_host_is_left_as_it_is(words):
    assert host_paths.hide(words) == words


def test_secrets_are_left_out_and_named(fetch):
    harmless = {".env.example": "KEY=", "ca.pem": "-----BEGIN CERTIFICATE-----", "test_keys.py": KEY, "env": ""}
    write("work", {**SECRETS, **harmless})
    Path("work/settings").symlink_to(".ssh/config")
    told = notes(fetch("none", "--add", "work").json)
    assert carried() == sorted(f"work/{name}" for name in harmless)
    for name in (".env", ".netrc", ".ssh", "keys/deploy", "settings", ".venv"):
        assert f"work/{name}" in told


def test_a_link_is_followed_only_inside_the_folder(fetch):
    write(".", {"work/real/a": "1", "outside/b": "2"})
    for name, target in {"inner": "real", "file": "../outside/b", "folder": "../outside", "gone": "../no"}.items():
        Path("work", name).symlink_to(target)
    manifest = fetch("none", "--add", "work").json
    assert carried() == ["work/inner/a", "work/real/a"]
    assert "work/file, work/folder and work/gone" in notes(manifest, warning=True)


def test_what_is_named_itself_travels_in_its_place(fetch):
    write(".", {"work/job.py": "", "work/.env": "1", "work/.ssh/known_hosts": "2", "work/.ssh/id": KEY, ".netrc": "3"})
    write("outside", {"rows.csv": "4", ".env": MARKER})
    Path("work/data").symlink_to("../outside")
    named = ["work", "work/.env", "work/.ssh/known_hosts", "work/data", ".netrc"]
    fetch("none", *(f"--add={name}" for name in named))
    assert carried() == [".netrc", "work/.env", "work/.ssh/known_hosts", "work/data/rows.csv", "work/job.py"]


@pytest.mark.parametrize("added", ["hub/models--lab--net/snapshots/abc", "hub/models--lab--net/snapshots/abc/onnx"])
def test_a_snapshot_in_a_hubs_cache_travels_though_it_is_all_links(fetch, added):
    write("hub", {"models--lab--net/blobs/12": "weights", "private": MARKER})
    folder = Path("hub/models--lab--net/snapshots/abc/onnx")
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to("../../../blobs/12")
    (folder / "other").symlink_to("../../../../private")
    fetch("none", "--add", added)
    assert [Path("b/files", name).read_text() for name in carried()] == ["weights"]


def test_earlier_bundles_and_the_cache_are_left_out(fetch, bundle, monkeypatch):
    write("work", {"job.py": "", "set/manifest.json": "{}", "set/SHA256SUMS": ""})
    monkeypatch.chdir("work")
    first = fetch("none", "--add", ".", "--cache-dir", "cache", o="out").json
    bundle("pack", "out", "-o", "split.zip", "--split", "1M")
    bundle("pack", "out", "-o", "../moved.zip")
    bundle("report", "out", "-o", "papers")
    shutil.copy("../moved.zip", os.curdir)
    second = fetch("none", "--add", ".", "--cache-dir", "cache", o="out").json
    assert second["id"] == first["id"]
    assert carried("out") == ["work/job.py", "work/set/SHA256SUMS", "work/set/manifest.json"]
    assert "work/out" in notes(second)


def test_a_folder_of_nothing_but_secrets_says_how_to_carry_them(fetch):
    write("work", {".env": ""})
    assert "name each file" in fetch("none", "--add", "work", code=2).err
