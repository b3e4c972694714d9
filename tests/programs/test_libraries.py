"""A shared library that a wheel's module needs travels unasked, unless the probe saw it on the target."""

import ctypes.util
import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from bundler.target import probe
from tests.fakes.archives import family_wheel, wheel
from tests.fakes.elf import shared_object
from tests.helpers import LINUX, evaluate, filenames, installed, notes, probed, python_in, shell, versions

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="installs a bundle for Linux")


def extension(*needed):
    return shared_object(needed, exports=["PyInit_cv"])


@pytest.fixture
def carry(fetch, pypi, channel):
    """Fetch with a wheel named cv at hand, whose module needs libGL, and a channel that has that."""
    pypi.add(wheel("cv", files={"cv/cv.so": extension("libGL.so.1")}), wheel("more"))
    channel.add("libglvnd", "1.7", {"lib/libGLdispatch.so.0": "code"})
    channel.add("libgl", "1.7", {"lib/libGL.so.1": "code", "bin/glinfo": ""}, ["libglvnd"])
    return lambda *arguments, **options: fetch(*arguments, "--conda-channel", channel.url, **options)


def having(*libraries):
    return probed(probe.platform_name(), probe.python_version(), libraries=libraries)


def test_the_library_travels_with_no_python_and_a_lock_repeats_it(carry, installer_libraries):
    manifest = carry("none", "cv", *LINUX, installer=True).json

    packages = {package["name"]: package for package in manifest["environments"][0]["packages"]}
    assert sorted(packages) == ["cv", "libgl", "libglvnd", "micromamba"]
    assert (packages["libgl"]["required_by"], packages["libgl"]["requested"]) == (["cv"], False)
    assert "carried libgl from conda-forge: cv needs libGL.so.1, which a minimal system lacks" in notes(manifest)
    assert not notes(manifest, warning=True)
    assert manifest["format_version"] == 3
    assert "install.sh" not in manifest["generated"] and "python3.11 install.pyz" in Path("b/README.txt").read_text()
    assert carry("--locked", "b", o="again").json["id"] == manifest["id"]


def test_a_library_that_a_package_is_known_to_open_travels_unless_something_has_it(carry, pypi, channel):
    pypi.add(wheel("psycopg"), wheel("psycopg-binary"))
    channel.add("libpq", "17", {"lib/libpq.so.5": "code"})

    manifest = carry("none", "psycopg", *LINUX).json

    assert "libpq" in versions(manifest) and not notes(manifest, warning=True)
    assert "libpq" not in versions(carry("none", "psycopg", "psycopg-binary", *LINUX).json)
    assert "libpq" not in versions(carry("none", "psycopg", *having("libpq.so.5")).json)
    assert "libpq" not in versions(carry("none", "psycopg", "--platform", "windows").json)


def test_a_target_file_that_lists_no_libraries_is_a_minimal_system(carry):
    Path("old.json").write_text(json.dumps({"platform": "linux-x86_64", "python": "3.11.7", "libc": "glibc"}))
    assert "libgl" in versions(carry("none", "cv", "--target", "old.json").json)


@on_linux
def test_what_the_probe_saw_stays_behind_and_install_looks_for_it(carry, bundle, monkeypatch):
    manifest = carry("none", "cv", *having("libGL.so.1", "libX11.so.6")).json

    assert list(versions(manifest)) == ["cv"]
    assert (manifest["format_version"], manifest["environments"][0]["needs"]["from_system"]["libraries"]) == (
        1,
        ["libGL.so.1"],
    )
    monkeypatch.setattr(probe, "libraries", lambda path: ["libX11.so.6"])
    assert "lacks libGL.so.1, which the probe saw" in bundle("install", "b", "--venv", "v", "--no-check").err


@on_linux
def test_an_update_keeps_relying_on_the_target_until_a_new_probe_lacks_the_library(carry):
    carry("none", "cv", *having("libGL.so.1"), o="base")

    same = carry("more", "--base", "base").json
    changed = carry("more", "--base", "base", *having("libX11.so.6")).json

    assert same["environments"][0]["needs"]["from_system"]["libraries"] == ["libGL.so.1"]
    assert "libgl" in versions(changed) and not changed["environments"][0]["needs"]["from_system"]["libraries"]
    assert "cv 1.0 needs libGL.so.1" in notes(carry("--locked", "base", *having("libX11.so.6")).json, warning=True)


def test_an_update_keeps_the_library_and_another_platform_does_without(carry):
    carry("none", "cv", *LINUX, o="base")

    update = carry("more", "--base", "base").json

    assert "libgl" in versions(update) and "python" not in versions(update)
    assert [file["path"] for file in update["files"] if file["carried"]] == ["wheels/more-1.0-py3-none-any.whl"]
    assert "libgl" not in versions(carry("none", "more", "--base", "base", "--platform", "windows").json)


def test_the_release_of_the_package_is_the_one_that_has_the_library(carry, pypi, channel):
    pypi.add(wheel("codec", files={"codec/cv.so": extension("libavcodec.so.60", "libswresample.so.4")}))
    channel.add("ffmpeg", "6.1", {"lib/libavcodec.so.60": "code", "lib/libswresample.so.4": "code"})
    channel.add("ffmpeg", "7.1", {"lib/libavcodec.so.61": "code", "lib/libswresample.so.5": "code"})
    assert versions(carry("none", "codec", *LINUX).json)["ffmpeg"] == "6.1"


def test_a_module_needs_what_the_libraries_of_its_dependencies_need(carry, pypi):
    pypi.add(wheel("qt", files={"qt/libQtGui.so.5": shared_object(["libGL.so.1"]), "qt/plugin.so": shared_object()}))
    pypi.add(wheel("gui", requires=["qt"], files={"gui/cv.so": extension("libQtGui.so.5")}))
    assert "carried libgl from conda-forge: gui needs libGL.so.1" in notes(carry("none", "gui", *LINUX).json)


def test_what_cannot_be_had_is_still_a_warning(carry, pypi):
    needed = ["libGL.so.1", "libEGL.so.1", "libAbsent.so.1", "libmpi.so.40", "libcublas.so.12"]
    pypi.add(wheel("cv", "2.0", files={"cv/cv.so": extension(*needed)}))

    manifest = carry("none", "cv", *LINUX).json

    assert "libgl" in versions(manifest)
    assert "2.0 needs libAbsent.so.1, libEGL.so.1, libcublas.so.12 and libmpi.so.40:" in notes(manifest, warning=True)


def test_a_channel_that_is_out_of_reach_leaves_the_warning(carry, channel):
    channel.server.routes.clear()

    manifest = carry("none", "cv", *LINUX).json

    assert filenames(manifest) == ["cv-1.0-py3-none-any.whl"]
    assert "nothing could be had from conda-forge" in notes(manifest)
    assert "cv 1.0 needs libGL.so.1" in notes(manifest, warning=True)


def test_a_lock_is_not_added_to(carry):
    carry("none", "cv", *LINUX)
    assert "cv 1.0 needs libGL.so.1" in notes(carry("--locked", "b/pylock.toml", *LINUX, o="c").json, warning=True)


@pytest.mark.parametrize(("requires", "is_carried"), [([], True), (["torch"], False)])
def test_the_libgomp_inside_torch_serves_only_what_needs_torch(carry, pypi, channel, requires, is_carried):
    pypi.add(family_wheel("torch", "2.0.1", "cu117", files={"torch/lib/libgomp.so.1": shared_object()}), wheel("numpy"))
    pypi.add(wheel("boost", requires=requires, files={"boost/lib_boost.so": shared_object(["libgomp.so.1"])}))
    channel.add("_openmp_mutex", "4.5", {"lib/libgomp.so.1": "code"})
    assert ("_openmp_mutex" in versions(carry("cu117", "boost", *LINUX).json)) == is_carried


MODULE = """
#include <Python.h>
int answer(void);
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "answer", answer());
    return module;
}
"""


@on_linux
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_python_finds_a_carried_library_with_no_activation(carry, pypi, channel, bundle):
    name = "libavcodec.so.99"  # which no machine has
    Path("library.c").write_text("int answer(void) { return 42; }")
    Path("native.c").write_text(MODULE)
    shell("gcc", "-shared", "-fPIC", "library.c", f"-Wl,-soname,{name}", "-o", name)
    shell("gcc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "native.c", name, "-o", "native.so")
    pypi.add(wheel("app", files={"app/native.so": Path("native.so").read_bytes()}))
    channel.add("ffmpeg", "45.0", {f"lib/{name}": Path(name).read_bytes(), "bin/ffmpeg": ""})
    carry("none", "app")

    bundle("install", "b", "--venv", "v")

    assert list(installed("v")) == ["app"]
    assert evaluate("v", "import app.native; print(app.native.answer)") == "42"
    assert evaluate("v", "import ctypes, app; ctypes.CDLL(app.__path__[0] + '/native.so'); print('ok')") == "ok"
    by_name = "import ctypes.util; print(ctypes.CDLL(ctypes.util.find_library('avcodec')).answer())"
    assert ctypes.util.find_library("avcodec") or evaluate("v", by_name) == "42"
    assert evaluate("v", f"import ctypes.util; print(ctypes.util.find_library({name!r}))").endswith(f"/lib/{name}")
    absent = shell(python_in("v"), "-c", "import ctypes, sys; sys.tracebacklimit = 0; ctypes.CDLL('libno.so')", code=1)
    assert "OSError: libno.so: cannot open" in absent.err
    assert "programs/bin" not in Path("v/bin/activate").read_text()
    bundle("status", "--venv", "v")
