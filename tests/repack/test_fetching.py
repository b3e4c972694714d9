"""A pure sdist is a release like any other, and none of its code runs."""

import json
import shutil
from pathlib import Path

import pytest

from bundler.net import repacker
from tests.fakes.archives import noise, wheel
from tests.fakes.sdists import compiled_sdist, pure_sdist
from tests.helpers import evaluate, manifest_of, notes, versions

OLD, NEW = "2020-01-01T00:00:00Z", "2022-06-01T00:00:00Z"


def file_of(manifest, name):
    return next(file for file in manifest["files"] if Path(file["path"]).name.startswith(f"{name}-"))


def test_a_dependency_with_only_an_sdist_is_repacked_and_installs(pypi, fetch, bundle, tmp_path):
    ran = tmp_path / "ran"
    files = {"lib/__init__.py": "answer = 42", "lib/hook.py": f"open({str(ran)!r}, 'w')"}
    files["setup.py"] = "import lib.hook, setuptools\nsetuptools.setup(packages=['lib'], install_requires=['base'])"
    source = pypi.add(wheel("base"), wheel("app", "1"), wheel("app", "2", ["lib"]), pure_sdist("lib", files=files))

    manifest = fetch("none", "app").json
    assert versions(manifest) == {"app": "2", "base": "1.0", "lib": "1.0"}
    assert "repacked lib 1.0 from its sdist" in notes(manifest)
    assert file_of(manifest, "lib")["hash_origin"] == "repacked"
    assert file_of(manifest, "lib")["built_from"].endswith(f"/files/lib-1.0.tar.gz#sha256={source.sha256}")
    assert not ran.exists()

    bundle("install", "b", "--venv", "v")
    assert evaluate("v", "import lib; print(lib.answer)") == "42"
    bundle("report", "b", "-o", "papers")
    pages = "".join(page.read_text() for page in Path("papers").glob("*.html"))
    assert "Repacked from an sdist" in pages
    assert source.sha256 in pages


def test_a_dry_run_plans_the_same_wheel_and_a_second_run_downloads_nothing(pypi, fetch, plan):
    pypi.add(pure_sdist("lib"))
    assert file_of(plan("none", "lib"), "lib")["sha256"] == file_of(fetch("none", "lib").json, "lib")["sha256"]
    assert len(pypi.server.asked(".tar.gz")) == 1


def test_an_sdist_serves_where_the_only_wheel_is_for_python_2(pypi, plan):
    pypi.add(wheel("lib", tag="py2-none-any"), pure_sdist("lib"))
    assert file_of(plan("none", "lib"), "lib")["path"].endswith("lib-1.0-py3-none-any.whl")


def test_an_sdist_is_taken_from_a_url_a_path_or_find_links(pypi, plan, tmp_path):
    source = pypi.add(pure_sdist("lib"))
    path = pure_sdist("own").save(tmp_path / "links")
    assert versions(plan("none", f"lib @ {pypi.server.url}/files/{source.filename}", path)) == {
        "lib": "1.0",
        "own": "1.0",
    }
    manifest = plan("none", "own", "--find-links", path.parent)
    assert file_of(manifest, "own")["built_from"].startswith("own-1.0.tar.gz#sha256=")
    assert str(tmp_path) not in json.dumps(manifest["files"])


def test_a_declined_sdist_is_refused_with_the_reason(pypi, fetch, tmp_path):
    source = pypi.add(compiled_sdist("fast"))
    for requirement in ("fast", source.save(tmp_path)):
        error = fetch("none", requirement, code=3).err
        assert "cannot be repacked (it has code to compile)" in error
        assert "--build-sdists" in error


def test_an_sdist_of_another_project_is_not_taken_for_this_one(pypi, fetch):
    pypi.add(pure_sdist("lib", files={"PKG-INFO": "Metadata-Version: 1.1\nName: other\nVersion: 1.0\n"}))
    assert "is really that of other-1.0" in fetch("none", "lib", code=3).err


@pytest.mark.parametrize("hashed", [True, False], ids=["the index has hashes", "it has none"])
def test_a_hash_is_that_of_the_sdist_or_of_its_wheel(pypi, fetch, plan, hashed):
    source = pypi.add(pure_sdist("lib"), hashed=hashed)
    for right in (source.sha256, file_of(plan("none", "lib"), "lib")["sha256"]):
        Path("r.txt").write_text(f"lib==1.0 --hash=sha256:{right}\n")
        assert versions(plan("none", "-r", "r.txt")) == {"lib": "1.0"}
    Path("r.txt").write_text(f"lib==1.0 --hash=sha256:{'0' * 64}\n")
    assert source.sha256 in fetch("none", "-r", "r.txt", code=5).err


def test_an_sdist_that_is_not_the_published_one_is_never_repacked(pypi, fetch):
    source = pypi.add(pure_sdist("lib"))
    pypi.server.routes[f"/files/{source.filename}"] = pure_sdist("lib", requires=["other"]).data + bytes(100)
    assert "wrong hash" in fetch("none", "lib", code=5).err


@pytest.mark.parametrize("lock", ["manifest.json", "pylock.toml"])
def test_a_lock_gives_the_same_bytes_on_a_host_with_another_cache(pypi, fetch, lock):
    pypi.add(pure_sdist("lib"))
    first = file_of(fetch("none", "lib").json, "lib")
    pypi.add(pure_sdist("lib", "2.0"))
    shutil.copy(Path("b", lock), lock)
    again = file_of(fetch("--locked", lock, "--cache-dir", "elsewhere", o="c").json, "lib")
    assert again == first


def test_a_lock_whose_wheel_is_not_what_its_sdist_gives_is_refused(pypi, fetch):
    pypi.add(pure_sdist("lib"))
    draft = fetch("none", "lib", "--dry-run").json
    Path("lock.json").write_text(json.dumps(draft).replace(file_of(draft, "lib")["sha256"], "0" * 64))
    assert "does not repack into" in fetch("--locked", "lock.json", code=5).err


def test_a_pylock_that_names_an_sdist_is_repacked(pypi, fetch):
    source = pypi.add(pure_sdist("lib"))
    url = f"{pypi.server.url}/files/{source.filename}"
    lock = 'lock-version = "1.0"\ncreated-by = "test"\n[[packages]]\nname = "lib"\nversion = "1.0"\n'
    Path("pylock.toml").write_text(f'{lock}sdist = {{url = "{url}", hashes = {{sha256 = "{source.sha256}"}}}}\n')
    assert file_of(fetch("--locked", "pylock.toml").json, "lib")["hash_origin"] == "repacked"


def test_an_update_keeps_the_bases_repacked_wheel(pypi, fetch):
    source = pypi.add(wheel("app", requires=["lib"]), pure_sdist("lib"))
    first = file_of(fetch("none", "lib").json, "lib")
    Path("r.txt").write_text(f"app\nlib==1.0 --hash=sha256:{source.sha256}\n")
    fetch("none", "-r", "r.txt", "--base", "b", "--cache-dir", "elsewhere", o="update")
    assert file_of(manifest_of("update"), "lib") == {**first, "carried": False}


@pytest.mark.parametrize("through_a_dependency", [False, True])
def test_going_back_over_a_year_for_want_of_a_build_is_refused_with_both_cures(pypi, fetch, plan, through_a_dependency):
    pypi.add(wheel("app", "1"), wheel("top", requires=["app"]), upload_time=OLD)
    newest = (
        [wheel("app", "2", ["fast"]), compiled_sdist("fast")] if through_a_dependency else [compiled_sdist("app", "2")]
    )
    pypi.add(*newest, upload_time=NEW)

    error = fetch("none", "app", code=3).err
    assert "it has code to compile" in error
    assert "--build-sdists" in error
    assert "pin app==1 " in error
    assert versions(plan("none", "app==1")) == {"app": "1"}
    assert "took app 1, not 2" in notes(plan("none", "top"), warning=True)


def test_going_back_less_than_a_year_is_only_a_warning(pypi, plan):
    pypi.add(wheel("app", "1"), upload_time="2022-01-01T00:00:00Z")
    pypi.add(compiled_sdist("app", "2"), upload_time=NEW)
    assert "took app 1, not 2" in notes(plan("none", "app"), warning=True)


def test_no_sdist_is_downloaded_where_wheels_serve_or_show_compiled_code(pypi, fetch, plan):
    pypi.add(wheel("lib", "2"), pure_sdist("lib", "2"), pure_sdist("lib", "1"))
    pypi.add(wheel("fast", "2", tag="cp27-cp27m-win32"), pure_sdist("fast", "2"), pure_sdist("fast", "0.0.1"))
    assert versions(plan("none", "lib")) == {"lib": "2"}
    fetch("none", "fast", code=3)
    assert not pypi.server.asked(".tar.gz")
    assert versions(plan("none", "fast==0.0.1")) == {"fast": "0.0.1"}


def test_a_long_history_of_declined_sdists_is_not_downloaded(pypi, fetch):
    pypi.add(*(compiled_sdist("fast", str(version)) for version in range(1, 30)))
    fetch("none", "fast", code=3)
    assert len(pypi.server.asked(".tar.gz")) == 3


def test_a_large_sdist_is_declined_by_its_size_or_its_first_bytes(pypi, fetch, monkeypatch):
    pypi.add(compiled_sdist("fast", files={"weights": noise(4_100_000)}))
    assert "code to compile, such as 'fast.c'" in fetch("none", "fast", code=3).err
    assert [request.headers["Range"] for request in pypi.server.asked(".tar.gz")] == ["bytes=0-524287"]
    monkeypatch.setattr(repacker, "LARGEST_SDIST", 4_000_000)
    assert "it is over 4.0 MB" in fetch("none", "fast", code=3).err
    assert len(pypi.server.asked(".tar.gz")) == 1


def test_with_build_sdists_an_sdist_that_no_longer_builds_is_still_repacked(pypi, plan):
    failing = {"setuptools/__init__.py": "", "setuptools/build_meta.py": "raise SystemExit('too old')"}
    pypi.add(wheel("setuptools", "80", files=failing), wheel("wheel"), pure_sdist("lib"))
    manifest = plan("none", "lib", "--build-sdists")
    assert file_of(manifest, "lib")["hash_origin"] == "repacked"
    assert "the build of lib-1.0.tar.gz failed" in notes(manifest, warning=True)
