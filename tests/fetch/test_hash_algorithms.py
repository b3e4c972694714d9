"""Whatever algorithm a hash is in, and wherever it is stated, a right one passes and a wrong one stops the fetch."""

import hashlib
import json
from pathlib import Path

import pytest

from bundler.system import disk
from tests.fakes.archives import Archive, r_package, sdist, tarred, wheel
from tests.helpers import filenames, manifest_of, versions

APP = wheel("app")


def digest(name, content=APP.data):
    if name == "blake2b":
        return hashlib.blake2b(content, digest_size=32).hexdigest()  # as uv and PyPI state it
    return hashlib.new(name, content).hexdigest()


def url_on(pypi, archive=APP):
    return f"{pypi.server.url}/files/{archive.filename}"


def saved(name, content):
    Path(name).write_text(content)
    return name


def pylock(url, **stated):
    table = ", ".join(f'{name} = "{value}"' for name, value in stated.items())
    package = f'name = "app"\nversion = "1.0"\nwheels = [{{url = "{url}", hashes = {{{table}}}}}]'
    return saved("pylock.toml", f'lock-version = "1.0"\ncreated-by = "test"\n[[packages]]\n{package}')


def uv_lock(pypi, *files):
    wheels = ", ".join(f'{{url = "{url}", hash = "{stated}"}}' for url, stated in files).replace(', hash = ""', "")
    return saved(
        "uv.lock",
        f"""version = 1
        requires-python = ">=3.9"
        [[package]]
        name = "app"
        version = "1.0"
        source = {{registry = "{pypi.url}"}}
        wheels = [{wheels}]
        [[package]]
        name = "root"
        version = "1"
        source = {{virtual = "."}}
        dependencies = [{{name = "app"}}]
        """,
    )


def poetry_lock(stated):
    saved("pyproject.toml", '[tool.poetry]\nname = "root"\n[tool.poetry.dependencies]\napp = "*"')
    files = f'files = [{{file = "{APP.filename}", hash = "{stated}"}}]'
    package = f'name = "app"\nversion = "1.0"\noptional = false\ngroups = ["main"]\n{files}'
    return saved("poetry.lock", f'[[package]]\n{package}\n[metadata]\nlock-version = "2.1"\ncontent-hash = "0"')


def pipfile_lock(pypi, stated):
    meta = {"pipfile-spec": 6, "sources": [{"name": "own", "url": pypi.url}]}
    default = {"app": {"version": "==1.0", "hashes": [stated]}}
    return saved("Pipfile.lock", json.dumps({"_meta": meta, "default": default}))


def on_the_page(pypi, name, value):
    pypi.entries["app"][0]["hashes"][name] = value
    return ["app"]


# Each gives the arguments of a fetch of app, for which the hash of this name and value is stated.
PLACES = {
    "--hash": lambda pypi, name, value: ["-r", saved("r.txt", f"app==1.0 --hash={name}:{value}")],
    "a constraint on a URL": lambda pypi, name, value: [
        f"app @ {url_on(pypi)}",
        *("-c", saved("c.txt", f"app==1.0 --hash={name}:{value}")),
    ],
    "the second mention of a URL": lambda pypi, name, value: [
        f"app @ {url_on(pypi)}#sha256={APP.sha256}",
        f"app @ {url_on(pypi)}#sha256={APP.sha256}&{name}={value}",
    ],
    "the second --add of a URL": lambda pypi, name, value: [
        f"--add={url_on(pypi)}#{name}={value}",
        f"--add={url_on(pypi)}",
    ],
    "a pylock": lambda pypi, name, value: ["-r", pylock(url_on(pypi), **{name: value})],
    "a pylock, exactly": lambda pypi, name, value: ["--locked", pylock(url_on(pypi), **{name: value})],
    "a pylock, beside a right one": lambda pypi, name, value: [
        *("--locked", pylock(url_on(pypi), sha256=APP.sha256, **{name: value}))
    ],
    "a uv.lock": lambda pypi, name, value: ["-r", uv_lock(pypi, (url_on(pypi), f"{name}:{value}"))],
    "a poetry.lock": lambda pypi, name, value: ["-r", poetry_lock(f"{name}:{value}")],
    "a Pipfile.lock": lambda pypi, name, value: ["-r", pipfile_lock(pypi, f"{name}:{value}")],
    "an index page, beside a right one": on_the_page,
}


@pytest.mark.parametrize("place", PLACES)
def test_a_hash_is_checked_wherever_it_is_stated(pypi, fetch, place):
    pypi.add(APP)
    fetch("none", *PLACES[place](pypi, "sha512", digest("sha512")))
    # The cache has the file by now, and that must not stand for the check.
    error = fetch("none", *PLACES[place](pypi, "sha512", digest("sha512", b"other")), o="c", code=5).err
    assert f"expected SHA512 {digest('sha512', b'other')}" in error
    assert f"received SHA512 {digest('sha512')}" in error
    assert not Path("c").exists()


@pytest.mark.parametrize("name", ["md5", "sha1", "sha384", "sha3_256", "blake2b"])
def test_every_algorithm_is_checked(pypi, fetch, name):
    pypi.add(APP, hashed=False)
    manifest = fetch("none", *PLACES["--hash"](pypi, name, digest(name))).json
    assert manifest["files"][0]["hash_origin"] == "lock"
    assert "wrong hash" in fetch("none", *PLACES["--hash"](pypi, name, digest(name, b"other")), code=5).err


@pytest.mark.parametrize("place", ["--hash", "a pylock", "a uv.lock", "the second --add of a URL"])
@pytest.mark.parametrize(("name", "value", "words"), [("crc99", "a" * 64, "cannot be checked"), ("md5", "a", "32 hex")])
def test_a_hash_that_cannot_be_checked_is_refused(pypi, fetch, place, name, value, words):
    pypi.add(APP)
    assert words in fetch("none", *PLACES[place](pypi, name, value), code=2).err


def test_one_of_a_lines_hashes_is_enough_and_two_lines_must_both_be_met(pypi, fetch):
    pypi.add(APP)
    line = f"app==1.0 --hash=sha256:{'0' * 64} --hash=sha512:{digest('sha512')}\n"
    fetch("none", "-r", saved("r.txt", f"{line}app==1.0 --hash=md5:{digest('md5')}"))
    fetch("none", "-r", saved("r.txt", f"{line}app==1.0 --hash=md5:{'0' * 32}"), code=5)


def test_a_file_with_no_hash_in_a_lock_does_not_excuse_its_neighbours(pypi, fetch):
    for_windows = wheel("app", tag="py3-none-win_amd64")
    pypi.add(APP, for_windows)
    lock = uv_lock(pypi, (url_on(pypi), f"sha256:{'0' * 64}"), (url_on(pypi, for_windows), ""))
    fetch("none", "-r", lock, "--platform", "linux-x86_64", code=5)
    assert filenames(fetch("none", "-r", lock, "--platform", "windows-x86_64").json) == [for_windows.filename]


def test_a_file_that_the_base_has_is_still_held_to_a_new_hash(pypi, fetch):
    pypi.add(APP)
    fetch("none", "app")
    fetch("--base", "b", *PLACES["--hash"](pypi, "md5", "0" * 32), o="update", code=5)
    fetch("--base", "b", *PLACES["--hash"](pypi, "md5", digest("md5")), o="update")
    assert not manifest_of("update")["files"][0]["carried"]


def test_source_is_held_to_a_constraints_hash_before_it_is_built(fetch):
    path = sdist(APP).save(Path("w"))
    constraints = saved("c.txt", f"app==1.0 --hash=sha512:{'0' * 128}")
    result = fetch("none", f"app @ {path.absolute().as_uri()}", "-c", constraints, "--build-sdists", code=5)
    assert "Building" not in result.err


def test_a_hash_of_a_folder_is_refused_since_nothing_can_check_it(fetch):
    Path("app").mkdir()
    line = f"app @ {Path('app').absolute().as_uri()} --hash=sha256:{'0' * 64}"
    assert "cannot be checked" in fetch("none", "-r", saved("r.txt", line), "--build-sdists", code=2).err


def test_a_local_file_that_has_another_of_the_releases_hashes_is_not_taken_for_the_wheel(pypi, fetch):
    source = sdist(APP)
    pypi.add(APP, hashed=False, size=None)
    source.save(Path("w"))
    line = f"app==1.0 --hash=sha256:{APP.sha256} --hash=sha256:{source.sha256}"
    assert fetch("none", "-r", saved("r.txt", line), "-f", "w").json["files"][0]["sha256"] == APP.sha256


def test_metadata_that_fails_its_hash_is_not_believed(pypi, plan):
    pypi.add(wheel("lib"))
    pypi.add(APP, core_metadata={"md5": digest("md5", APP.metadata)})
    pypi.server.routes[f"/files/{APP.filename}.metadata"] = wheel("app", requires=["lib"]).metadata
    assert versions(plan("none", "app")) == {"app": "1.0"}


def test_the_clone_that_travels_is_hashed_and_not_its_original(fetch, bundle, monkeypatch):
    def clone_and_then_edit(source, copy):
        copy.write(Path("log").read_bytes())
        copy.flush()
        Path("log").write_text("written to since")
        return True

    monkeypatch.setattr(disk, "reflink", clone_and_then_edit)
    fetch("none", "--add", saved("log", "as cloned"))
    assert Path("b/files/log").read_text() == "as cloned"
    bundle("verify", "b")


def test_an_sdist_that_is_repacked_is_held_to_a_hash_in_any_algorithm(pypi, fetch):
    project = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n"
    project += "[project]\nname = 'app'\nversion = '1.0'\ndescription = ''\n"
    files = {"PKG-INFO": APP.metadata, "pyproject.toml": project, "app.py": ""}
    source = pypi.add(Archive("app-1.0.tar.gz", tarred({f"app-1.0/{name}": files[name] for name in files})))
    fetch("none", *PLACES["--hash"](pypi, "sha512", digest("sha512", source.data)))
    assert "wrong hash" in fetch("none", *PLACES["--hash"](pypi, "sha512", "0" * 128), code=5).err


def test_a_conda_package_must_have_the_md5_that_is_listed_beside_its_sha256(pypi, fetch, channel):
    package = channel.add("tool", "1.0")
    route = "/conda-forge/linux-64/repodata.json"
    listing = json.loads(channel.server.routes[route])
    for md5, code in ((digest("md5", package.data), 0), ("0" * 32, 5)):
        listing["packages"][package.filename]["md5"] = md5
        channel.server.routes[route] = json.dumps(listing).encode()
        fetch("none", "--with", "tool", "--conda-channel", channel.url, "--cache-dir", md5, code=code)


def test_an_r_package_must_have_the_sha256_that_is_listed_beside_its_md5(bundle, r_world):
    r_world.add_release("0.13.0", "cu117")
    r_world.cran.add(r_package("torch", "0.13.0"), more=f"SHA256: {'0' * 64}\n")
    flags = ["--kind", "r", "--platform", "linux-x86_64", *r_world.flags]
    assert f"expected {'0' * 64}" in bundle("fetch", "cu117", *flags, code=5).err
