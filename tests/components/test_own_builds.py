"""A libtorch or lantern of the user's own works on a machine that lacks the build tree, or is refused."""

import shutil
import sys
from pathlib import Path

import pytest

from bundler.components import elf
from tests.fakes.archives import zipped
from tests.fakes.r_world import shared_library
from tests.helpers import notes, shell, versions

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs g++ on Linux")
OLD_ABI = "-D_GLIBCXX_USE_CXX11_ABI=0"
# As in the real library, there is a symbol of libstdc++'s that has the new ABI whichever ABI the rest has.
C10 = """
#include <string>
namespace c10 { int size(std::string s) { return s.size(); } }
extern "C" void _ZNSt7__cxx1112basic_stringIcE6_M_newEv() {}
"""
LANTERN = """
#include <string>
namespace c10 { int size(std::string); }
extern "C" int answer() { return c10::size("four"); }
"""


def build_libtorch(*flags, version="2.0.1+cpu"):
    folder = Path("libtorch/lib").absolute()
    shared_library(folder, "libc10.so", C10, *flags, language="c++")
    shared_library(folder, "libtorch.so", "", "-Wl,--no-as-needed", "-lc10")
    Path("libtorch/build-version").write_text(f"{version}\n")


def build_lantern(*flags, code=LANTERN, run_path="$ORIGIN"):
    links = [f"-L{Path('libtorch/lib').absolute()}", "-Wl,--no-as-needed", "-ltorch"]
    return shared_library(Path("build"), "liblantern.so", code, *links, *flags, language="c++", run_path=run_path)


@pytest.fixture
def fetch(bundle, r_world):
    def run(*words, backend="cpu", lantern="build/liblantern.so", code=0):
        own = ["--libtorch", "libtorch", *(["--lantern", lantern] if lantern else [])]
        flags = ["--kind", "r", "--r-packages", "none", "--glibc", "2.40", "--json", "-o", "b", *r_world.flags]
        return bundle("fetch", backend, *words, *own, *flags, code=code)

    return run


@pytest.mark.parametrize(("flags", "other_flags", "abi"), [([OLD_ABI], [], "pre-cxx11"), ([], [OLD_ABI], "cxx11")])
def test_a_pair_with_one_abi_is_taken_and_a_mixed_pair_is_not(fetch, r_world, flags, other_flags, abi):
    build_libtorch(*flags)
    build_lantern(*flags)
    assert fetch("torch==0.13.0").json["environments"][0]["abi"] == abi
    assert not r_world.server.seen
    build_lantern(*other_flags)
    assert "different C++ ABIs" in fetch("torch==0.13.0", code=6).err


def test_upstreams_lantern_is_chosen_for_the_version_and_abi_of_an_own_libtorch(fetch, r_world):
    build_libtorch(OLD_ABI)
    r_world.add_release("0.13.0", "cpu", lantern=build_lantern(OLD_ABI), abi="pre-cxx11")
    assert versions(fetch(lantern=None).json) == {"libtorch": "2.0.1", "lantern": "0.13.0"}
    assert "has the pre-cxx11 ABI, not cxx11" in fetch("--abi", "cxx11", lantern=None, code=6).err
    build_libtorch(version="2.3.0+cpu")
    assert "upstream has no lantern for libtorch" in fetch(lantern=None, code=6).err


def test_a_run_path_into_the_build_tree_is_mended_in_the_bundles_copy(fetch):
    build_libtorch()
    original = build_lantern(run_path=Path("libtorch/lib").absolute())
    assert "changed the run path in the bundle's copy of liblantern.so" in notes(fetch("torch==0.13.0").json)
    assert Path("build/liblantern.so").read_bytes() == original

    for name in ("build", "libtorch"):
        shutil.rmtree(name)
    for archive in Path("b/archives").iterdir():
        shutil.unpack_archive(archive, "target")
    lantern = shutil.move("target/lantern/lib/liblantern.so", "target/libtorch/lib")
    assert elf.read_library(Path(lantern)).run_path.folders == ("$ORIGIN",)
    assert shell(sys.executable, "-c", f"import ctypes; print(ctypes.CDLL({lantern!r}).answer())").out == "4\n"


@pytest.mark.parametrize("run_path", [None, "/a"])
def test_a_lantern_that_cannot_be_made_to_look_beside_itself_is_refused(fetch, run_path):
    build_libtorch()
    build_lantern(run_path=run_path)
    assert "liblantern.so does not look beside itself for libtorch.so" in fetch("torch==0.13.0", code=6).err


def test_a_library_that_stays_on_the_build_machine_is_refused_unless_the_target_has_it(fetch):
    build_libtorch()
    shared_library(Path("build"), "libblas.so.3", "")
    build_lantern("libblas.so.3")
    assert "links to libblas.so.3, which is not in the build" in fetch("torch==0.13.0", code=6).err
    assert fetch("torch==0.13.0", "--force").json["environments"][0]["needs"]["libraries"] == ["libblas.so.3"]


@pytest.mark.parametrize(("run_path", "code"), [("$ORIGIN", 0), ("$ORIGIN/../../nvidia/cublas/lib:$ORIGIN", 6)])
def test_cudas_libraries_are_left_to_a_toolkit_but_not_to_a_wheels_neighbours(fetch, run_path, code):
    shared_library(Path("cuda"), "libcublas.so.11", "")
    build_libtorch(version="2.0.1+cu117")
    links = ["-Wl,--no-as-needed", "-lc10", Path("cuda/libcublas.so.11").absolute()]
    shared_library(Path("libtorch/lib"), "libtorch.so", "", *links, run_path=run_path)
    build_lantern()
    assert "libcublas.so.11" in fetch("torch==0.13.0", backend="cu117", code=code).err


def test_a_lantern_for_another_libtorch_is_told_by_its_symbols(fetch):
    build_libtorch()
    build_lantern(code=LANTERN.replace("size", "length"))
    assert "built against another libtorch" in fetch("torch==0.13.0", code=6).err


def test_versions_are_read_from_the_builds(fetch):
    build_libtorch()
    name = "lantern-0.12.0+cpu+x86_64-Linux"
    Path(f"{name}.zip").write_bytes(zipped({f"{name}/lib/liblantern.so": build_lantern()}))
    assert versions(fetch(lantern=f"{name}.zip").json) == {"libtorch": "2.0.1", "lantern": "0.12.0"}
    assert "its name says 0.12.0" in fetch("torch==0.13.0", lantern=f"{name}.zip", code=6).err
    assert "it says that it is the cpu build" in fetch(backend="cu117", code=6).err


def test_a_bare_lantern_has_its_release_inferred_aloud_or_asked_for(fetch):
    build_libtorch()
    build_lantern()
    inferred = fetch().json
    assert versions(inferred)["lantern"] == "0.13.0"
    assert "if your lantern is for 0.12.0, name that" in notes(inferred, warning=True)
    Path("libtorch/build-version").unlink()
    assert "does not say which release of R torch" in fetch(code=2).err


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("version.py", "__version__ = '2.5.1+cpu'\n"),
        ("share/cmake/Torch/TorchConfigVersion.cmake", 'set(PACKAGE_VERSION "2.5.1")\n'),
        ("include/torch/csrc/api/include/torch/version.h", '#define TORCH_VERSION \\\n  "2.5.1"\n'),
    ],
)
def test_a_libtorch_without_build_version_states_its_version_elsewhere(fetch, path, content):
    shared_library(Path("libtorch/lib"), "libtorch.so", "")
    shared_library(Path("build"), "liblantern.so", "")
    Path("libtorch", path).parent.mkdir(parents=True, exist_ok=True)
    Path("libtorch", path).write_text(content)
    assert versions(fetch("torch==0.14.0").json) == {"libtorch": "2.5.1", "lantern": "0.14.0"}


def test_what_is_no_build_gets_a_clear_error(fetch):
    assert "libtorch does not exist" in fetch(code=2).err
    build_libtorch()
    Path("empty").mkdir()
    assert "it has no liblantern.so" in fetch("torch==0.13.0", lantern="empty", code=6).err
    Path("cut.zip").write_bytes(zipped({"lib/liblantern.so": build_lantern()})[:-40])
    assert "cut.zip is not a whole zip" in fetch("torch==0.13.0", lantern="cut.zip", code=5).err
