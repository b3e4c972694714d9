import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.fakes.archives import Link
from tests.fakes.r_world import needing, shared_library
from tests.helpers import notes, snapshot, versions

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs g++ on Linux")


@pytest.fixture
def fetch(bundle, r_world):
    flags = ["--kind", "libtorch", "--json", "-o", "b", *r_world.flags[2:]]
    return lambda *words, code=0: bundle("fetch", *words, *flags, code=code)


@pytest.mark.parametrize(
    ("flags", "path"),
    [
        ("cu124", "cu124/libtorch-cxx11-abi-shared-with-deps-2.6.0%2Bcu124.zip"),
        ("cu118 --abi pre-cxx11", "cu118/libtorch-shared-with-deps-2.6.0%2Bcu118.zip"),
        ("cpu torch==2.7.1", "cpu/libtorch-cxx11-abi-shared-with-deps-2.7.1%2Bcpu.zip"),
        ("cpu torch==2.8", "cpu/libtorch-shared-with-deps-2.8.0%2Bcpu.zip"),
        ("rocm6.4 --channel test", "test/rocm6.4/libtorch-shared-with-deps-2.9.1%2Brocm6.4.zip"),
        ("cu132 --channel nightly", "nightly/cu132/libtorch-shared-with-deps-latest.zip"),
        ("cu140 torch==3.0.0", "cu140/libtorch-shared-with-deps-3.0.0%2Bcu140.zip"),
        ("cu117 --platform windows", "cu117/libtorch-win-shared-with-deps-2.0.1%2Bcu117.zip"),
        ("torch==2.5.1 --platform macos-arm64", "cpu/libtorch-macos-arm64-2.5.1.zip"),
        ("torch==2.1.0 --platform macos-x86_64", "cpu/libtorch-macos-2.1.0.zip"),
    ],
)
def test_the_address_for_each_backend_channel_system_and_abi(fetch, r_world, flags, path):
    url = f"https://download.pytorch.org/libtorch/{path}"
    r_world.publish(url, b"zip")
    platform = [] if "--platform" in flags else ["--platform", "linux-x86_64"]
    assert [(file["url"], file["size"]) for file in fetch(*flags.split(), *platform, "--dry-run").json["files"]] == [
        (url, 3)
    ]


def test_what_was_never_built_is_refused(fetch):
    assert "there is 2.6.0, " in fetch("cpu", "torch==2.8.0", "--abi", "pre-cxx11", "--platform", "linux", code=3).err
    assert "--libtorch" in fetch("cpu", "--platform", "linux-aarch64", code=6).err
    assert "cannot run on this GPU" in fetch("cu117", "--gpu", "H100", "--platform", "linux", code=6).err


def test_it_unpacks_with_run_bits_and_links_and_replaces_another_backend_whole(fetch, bundle, r_world):
    r_world.add_libtorch("2.6.0", "cu124")
    r_world.add_libtorch("2.6.0", "cpu")
    assert "first seen" in notes(fetch("cu124").json)
    assert f"-DCMAKE_PREFIX_PATH={Path('p').absolute()}" in bundle("install", "b", "--prefix", "p").out
    assert (os.readlink("p/lib/libtorch.so.2"), os.access("p/bin/tool", os.X_OK)) == ("libtorch.so", True)
    assert not bundle("install", "b", "--prefix", "p", "--json").json["changed"]
    Path("p/mine.txt").touch()
    fetch("cpu", "torch==2.6.0")
    bundle("install", "b", "--prefix", "p")
    assert sorted(os.listdir("p/lib")) == ["libtorch.so", "libtorch.so.2", "libtorch_cpu.so"]
    assert Path("p/mine.txt").exists()


def test_a_shared_prefix_keeps_other_peoples_libraries(fetch, bundle, r_world):
    r_world.add_libtorch("2.6.0", "cu124")
    fetch("cu124")
    Path("p/lib").mkdir(parents=True)
    theirs = {"libcurl.so.4", "libtorchvision.so", "libc100.so"}
    for name in (*theirs, "libtorch_hip.so", "libcudnn.so.8", "../build-version"):
        Path("p/lib", name).touch()
    for flags in ([], ["--reinstall"]):
        assert bundle("install", "b", "--prefix", "p", "--json", *flags).json["changed"]
        assert set(os.listdir("p/lib")) == {*theirs, "libtorch.so", "libtorch.so.2", "libtorch_cu124.so"}


@pytest.mark.parametrize(
    "links",
    [{"lib/out": Link("../../outside")}, {"lib/out": Link("/etc")}, {"up": Link("."), "lib/out": Link("../up/..")}],
)
def test_a_link_that_leaves_the_prefix_is_refused_before_the_trip(fetch, r_world, links):
    r_world.add_libtorch("2.6.0", "cu124", links)
    assert "points outside" in fetch("cu124", code=5).err


@pytest.mark.parametrize(("version", "target"), [("GLIBC_2.29", "2.28"), ("GLIBCXX_3.4.26", "3.4.25")])
def test_a_library_too_new_for_the_target_fails_at_fetch(fetch, r_world, tmp_path, version, target):
    r_world.add_libtorch("2.6.0", "cu124", {"lib/libc10.so": needing(tmp_path / "c", "libc10.so", version)})
    assert f"libc10.so needs {version}; the target has {target}" in fetch("cu124", "--target", "rhel8", code=6).err
    assert not Path("b").exists()
    needs = fetch("cu124", "--target", "rhel9").json["environments"][0]["needs"]
    assert needs[version.partition("_")[0].lower()] == version.partition("_")[2]


def test_a_library_that_with_deps_lacks_is_named(fetch, r_world, tmp_path):
    shared_library(tmp_path / "c", "libnvshmem.so.3", "int g(void) { return 1; }")
    cuda = shared_library(
        tmp_path / "c", "libtorch_cuda.so", "int g(void); int f(void) { return g(); }", "libnvshmem.so.3"
    )
    r_world.add_libtorch("2.6.0", "cu124", {"lib/libtorch_cuda.so": cuda})
    assert "must have libnvshmem.so.3" in notes(fetch("cu124").json, warning=True)


def test_an_own_build_takes_the_place_of_the_download(fetch, bundle, r_world):
    shared_library(Path("mine/lib"), "libtorch.so", "int f(void) { return 1; }")
    Path("mine/lib/libtorch.so.2").symlink_to("libtorch.so")
    Path("mine/build-version").write_text("2.9.0a0+git1234\n")
    first = fetch("cu121", "--libtorch", "mine").json
    assert (versions(first), first["id"]) == ({"libtorch": "2.9.0a0"}, fetch("cu121", "--libtorch", "mine").json["id"])
    bundle("install", "b", "--prefix", "p")
    assert snapshot("p", state=False) == snapshot("mine")
    assert "is not a libtorch for windows" in fetch("cpu", "--libtorch", "mine", "--platform", "windows", code=6).err
    Path("mine/lib/libtorch.so").write_text("junk")
    assert "is not a libtorch for linux" in fetch("cpu", "--libtorch", "mine", code=6).err
    assert not r_world.server.seen


def test_the_cuda_toolkit_is_named_at_fetch_and_looked_for_before_install(fetch, bundle, r_world, monkeypatch):
    r_world.add_libtorch("2.6.0", "cu124")
    assert "needs CMake, a C++ compiler and the CUDA toolkit 12.4" in notes(fetch("cu124").json)
    monkeypatch.setattr("bundler.install.machine.CUDA_HOME", "absent")
    monkeypatch.setenv("PATH", "")

    def warnings():
        return notes(bundle("install", "b", "--prefix", "p", "--dry-run", "--json").json, warning=True)

    assert "needs the CUDA toolkit 12.4, and no nvcc" in warnings()
    nvcc = Path("cuda/bin/nvcc")
    nvcc.parent.mkdir(parents=True)
    nvcc.touch(0o755)
    monkeypatch.setenv("CUDA_HOME", str(Path("cuda").absolute()))
    nvcc.write_text("#!/bin/sh\necho Cuda compilation tools, release 11.8, V11.8.89")
    assert "the one here is 11.8" in warnings()
    nvcc.write_text("#!/bin/sh\necho Cuda compilation tools, release 12.6, V12.6.85")
    assert "toolkit" not in warnings()
    nvcc.write_text("made for another system")
    assert "no nvcc" in warnings()


def test_a_library_that_is_left_to_the_target_is_looked_for_there(fetch, bundle, monkeypatch):
    shared_library(Path("site"), "libsite.so.1", "")
    shared_library(Path("mine/lib"), "libtorch.so", "", "-Wl,--no-as-needed", Path("site/libsite.so.1").absolute())
    fetch("cpu", "--libtorch", "mine", "--force")
    assert "will not load without libsite.so.1" in bundle("install", "b", "--prefix", "p").err
    assert "libsite.so.1: cannot open" in bundle("check", "--prefix", "p", code=1).out
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("site").absolute()))
    assert "libsite" not in bundle("install", "b", "--prefix", "p").err
    assert bundle("check", "--prefix", "p", "--json").json["check"][0]["status"] == "ok"
