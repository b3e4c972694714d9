"""What fetch learns from the ELF files in wheels, with none of their code run."""

import io
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from bundler.components.elf import read_shared_object
from tests.fakes.archives import family_wheel, wheel
from tests.fakes.elf import shared_object
from tests.helpers import LINUX, filenames, notes, shell, versions

OLD, CURRENT, NEW = (f"_ZN3c10{len(name)}{name}Ev" for name in ("removed", "current", "invented"))


@pytest.fixture(autouse=True)
def torch(pypi):
    libraries = {"torch/lib/libc10.so": shared_object(), "torch/lib/libtorch_cpu.so": shared_object(exports=[CURRENT])}
    pypi.add(family_wheel("torch", "2.0.1", "cu117", files=libraries), wheel("numpy"))


def add_on(version, *symbols, name="ops", **more_libraries):
    extension = shared_object(["libtorch_cpu.so", *more_libraries], symbols, ["PyInit__C"])
    files = {f"{name}/_C.so": extension, **{f"{name}/{library}": data for library, data in more_libraries.items()}}
    return wheel(name, version, ["torch"], files=files)


def test_an_add_on_for_a_newer_torch_gives_way_to_the_newest_release_that_fits(pypi, fetch, bundle):
    needs = [OLD, OLD, CURRENT, CURRENT, NEW, NEW, NEW, NEW]
    pypi.add(*(add_on(f"{number}.0", symbol) for number, symbol in enumerate(needs, 1)))

    manifest = fetch("cu117", "ops", *LINUX).json

    assert versions(manifest)["ops"] == "4.0"
    assert "took ops 4.0, not 8.0: ops 8.0 is compiled for another torch than 2.0.1" in notes(manifest)
    assert "c10::invented" in notes(manifest)
    assert sorted(path.name for path in Path("b/wheels").iterdir()) == filenames(manifest)
    bundle("verify", "b")


def test_an_add_on_with_no_release_that_fits_is_refused_unless_forced(pypi, fetch):
    pypi.add(add_on("1.0", OLD), add_on("2.0", NEW))

    error = fetch("cu117", "ops", *LINUX, code=3).err

    assert "ops/_C.so needs c10::invented" in error
    assert "tried ops back to 1.0: ops/_C.so needs c10::removed" in error
    assert not Path("b/manifest.json").exists()
    assert "going on because of --force" in notes(fetch("cu117", "ops", "--force", *LINUX).json, warning=True)


def test_a_pinned_add_on_is_refused_and_not_loosened(pypi, fetch):
    pypi.add(add_on("1.0", CURRENT), add_on("2.0", NEW))
    assert "no older ops suits the target and the request" in fetch("cu117", "ops==2.0", *LINUX, code=3).err


def test_an_older_add_on_brings_its_own_torch_unless_torch_is_pinned(pypi, fetch):
    pypi.add(family_wheel("torch", "2.0.0", "cu117"), wheel("ops", "1.0", ["torch==2.0.0"]), add_on("2.0", NEW))
    error = fetch("cu117", "ops", "torch==2.0.1", *LINUX, code=3).err
    assert "that conflicts with the request, or with this torch" in error

    manifest = fetch("cu117", "ops", *LINUX, o=None).json

    assert (versions(manifest)["ops"], versions(manifest)["torch"]) == ("1.0", "2.0.0")
    assert [path.name for path in Path().glob("torch-*")] == ["torch-2.0.0-cu117-linux-x86_64-py3.11"]


@pytest.mark.parametrize(
    ("older_add_on", "expected"), [("2020-06-01", ("2.0", "2.0.1")), ("2023-04-09", ("1.0", "2.1.2"))]
)
def test_an_older_torch_is_weighed_against_an_older_add_on(pypi, torch_index, fetch, older_add_on, expected):
    for version, symbol in (("2.0.1", OLD), ("2.1.2", CURRENT)):
        libraries = {"torch/lib/libtorch_cpu.so": shared_object(exports=[symbol])}
        torch_index.add("cu118", family_wheel("torch", f"{version}+cu118", "cu118", files=libraries))
    pypi.add(wheel("ops", "1.0", ["torch"]), upload_time=f"{older_add_on}T00:00:00Z")
    pypi.add(add_on("2.0", OLD), upload_time="2023-04-10T00:00:00Z")

    taken = versions(fetch("cu118", "ops", *LINUX).json)

    assert (taken["ops"], taken["torch"].partition("+")[0]) == expected


def test_a_symbol_is_also_sought_through_the_add_ons_own_libraries(pypi, fetch):
    pypi.add(add_on("1.0", NEW, name="own", **{"libown.so": shared_object(exports=[NEW])}))
    pypi.add(add_on("1.0", CURRENT, name="deep", **{"libdeep.so": shared_object(imports=[NEW])}))

    fetch("cu117", "own", *LINUX)
    assert "deep/_C.so needs c10::invented" in fetch("cu117", "deep", *LINUX, code=3).err


@pytest.mark.parametrize(
    "files",
    [
        {"ops/lib20.so": shared_object(imports=[CURRENT]), "ops/lib21.so": shared_object(imports=[NEW])},
        {"ops/_C.so": shared_object(weak=[NEW])},
        {"ops/_C.so": shared_object(imports=[NEW], cpu="aarch64")},
        {"ops/_C.so": shared_object(imports=["_ZNSs2atEm"])},
        {"ops/_C.so": shared_object(imports=[NEW])[:70]},
    ],
    ids=["one build for each torch", "weak", "another CPU", "std::string::at", "cut short"],
)
def test_what_the_loader_would_not_trip_over_is_no_fault(pypi, fetch, files):
    pypi.add(wheel("ops", requires=["torch"], files=files))
    assert versions(fetch("cu117", "ops", *LINUX).json)["ops"] == "1.0"


def test_an_update_is_checked_against_the_torch_of_its_base(pypi, fetch, bundle):
    pypi.add(add_on("1.0", CURRENT), add_on("2.0", NEW))
    fetch("cu117", "torch", *LINUX, o="base")
    bundle("cache", "clean")

    update = fetch("ops", "--base", "base").json

    assert versions(update)["ops"] == "1.0"
    assert [path.name for path in Path("b/wheels").iterdir()] == ["ops-1.0-py3-none-any.whl"]


def test_a_library_that_nothing_provides_is_named_with_the_flag_that_carries_it(pypi, fetch):
    needed = ["libc.so.6", "libcuda.so.1", "libtorch_cpu.so", "libqt.so.5"]
    files = {
        "cv/cv.so": shared_object(needed, exports=["PyInit_cv"]),
        "cv.libs/libqt.so.5": shared_object(["libGL.so.1", "libAbsent.so.1"]),
        "cv/plugin.so": shared_object(["libavcodec.so.61"]),
    }
    pypi.add(wheel("cv", files=files))

    manifest = fetch("cu117", "cv", *LINUX).json

    assert "cv 1.0 needs libAbsent.so.1 and libGL.so.1: " in notes(manifest, warning=True)
    assert "add `--with libgl`, and see that the target has libAbsent.so.1" in notes(manifest, warning=True)
    assert "some parts of cv 1.0 need libavcodec.so.61" in notes(manifest, warning=False)


@pytest.mark.parametrize(
    ("path", "is_flagged"),
    [("cv2/cv2.abi3.so", True), ("cv2/tools.py", True), ("cv2/__init__.py", False), ("tests/test_it.py", False)],
)
def test_two_wheels_that_own_one_module_are_flagged(pypi, fetch, path, is_flagged):
    pypi.add(wheel("cv", files={path: "with windows"}), wheel("cv-headless", files={path: "without"}))
    warnings = notes(fetch("none", "cv", "cv-headless").json, warning=True)
    assert ("cv and cv-headless both install the module cv2" in warnings) == is_flagged


@pytest.mark.system
def test_the_tables_of_a_library_that_a_real_linker_wrote_are_read():
    source = (
        "#include <cmath>\nnamespace c10 { double taken(); double given(double x) { return std::cos(x) + taken(); } }"
    )
    Path("ops.cpp").write_text(source)
    shell("g++", "-shared", "-fPIC", "ops.cpp", "-o", "ops.so")

    library = read_shared_object("ops.so", io.BytesIO(Path("ops.so").read_bytes()))

    assert "libm.so.6" in library.needed
    assert (library.imports, library.exports) == (("_ZN3c105takenEv",), ("_ZN3c105givenEd",))


def test_a_large_library_is_read_in_little_memory():
    with zipfile.ZipFile("large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ops.so", shared_object(["libGL.so.1"], code=bytes(40 * 10**6)))

    tracemalloc.start()
    try:
        with zipfile.ZipFile("large.zip") as archive, archive.open("ops.so") as stream:
            library = read_shared_object("ops.so", stream)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert library.needed == ("libGL.so.1",)
    assert peak < 8 * 10**6
