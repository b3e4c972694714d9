"""Real libtorch libraries, of both C++ ABIs."""

import shutil
import zipfile
from pathlib import Path

import pytest

from bundler.catalog import archives
from bundler.components import elf
from tests.helpers import AIR_GAP, BUNDLE, shell

pytestmark = [pytest.mark.system, pytest.mark.usefixtures("tidy")]
CMAKE = """
cmake_minimum_required(VERSION 3.18)
project(sum CXX)
find_package(Torch REQUIRED)
add_executable(sum sum.cpp)
target_link_libraries(sum ${TORCH_LIBRARIES})
set_property(TARGET sum PROPERTY CXX_STANDARD 17)
"""
# toString returns a std::string, so this links only if the program and libtorch have the same ABI.
PROGRAM = """
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <iostream>
int main() {
  auto product = at::ones({2, 3}).mm(at::ones({3, 2}));
  std::cout << product.toString() << " " << product.sum().item<float>();
}
"""


def test_cmake_finds_links_and_runs_it(tool, r_world, bundle):
    url = archives.libtorch_url("2.0.1", "cpu", "linux-x86_64", "pre-cxx11")
    r_world.publish(url, tool("libtorch-2.0.1.zip").read_bytes())
    request = ["cpu", "torch==2.0.1", "--kind", "libtorch", "--abi", "pre-cxx11", "--target", "rhel8"]
    (environment,) = bundle("fetch", *request, "--json", "-o", "b", *r_world.flags[2:]).json["environments"]
    assert (environment["abi"], environment["needs"]["glibcxx"]) == ("pre-cxx11", "3.4.19")

    setting = shell(*AIR_GAP, *BUNDLE, "install", "b", "--prefix", "prefix").out.split()[-1]
    Path("CMakeLists.txt").write_text(CMAKE)
    Path("sum.cpp").write_text(PROGRAM)
    shell(*AIR_GAP, "cmake", "-B", "build", setting)
    shell(*AIR_GAP, "cmake", "--build", "build")
    assert shell(*AIR_GAP, "build/sum").out == "CPUFloatType 12"

    steps = shell(*AIR_GAP, *BUNDLE, "check", "--prefix", "prefix", "--json").json["check"]
    assert [step["status"] for step in steps] == ["ok", "ok"]
    Path("prefix/lib/libc10.so").unlink()
    assert "libc10.so: cannot open" in bundle("check", "--prefix", "prefix", code=1).out


def test_the_abi_of_real_libraries_is_told(tool):
    with zipfile.ZipFile(tool("libtorch-2.0.1.zip")) as archive:
        old = Path(archive.extract("libtorch/lib/libc10.so"))
    assert b"__cxx11" in old.read_bytes()  # in the parts of libstdc++ that it carries
    assert elf.read_library(old).abi == "pre-cxx11"
    assert elf.read_library(tool("conda-libtorch/lib/libc10.so")).abi == "cxx11"


def test_a_real_build_that_leans_on_its_surroundings_is_refused(tool, bundle):
    Path("build/lib").mkdir(parents=True)
    for name in ("libtorch.so", "libc10.so"):
        shutil.copy(tool(f"conda-libtorch/lib/{name}"), "build/lib")
    request = ["cpu", "--kind", "libtorch", "--libtorch", "build", "--glibc", "2.36", "--no-installer"]
    assert "libtorch.so links to libtorch_cpu.so, which is not in the build" in bundle("fetch", *request, code=6).err
