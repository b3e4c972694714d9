"""A C++ program links against a libtorch made from a real CPU wheel."""

import zipfile
from pathlib import Path

import pytest

from bundler.catalog import archives
from tests.helpers import AIR_GAP, BUNDLE, shell

pytestmark = pytest.mark.system
CMAKE = """
cmake_minimum_required(VERSION 3.18)
project(sum CXX)
find_package(Torch REQUIRED)
add_executable(sum sum.cpp)
target_link_libraries(sum ${TORCH_LIBRARIES})
set_property(TARGET sum PROPERTY CXX_STANDARD 20)
"""
PROGRAM = """
#include <ATen/ATen.h>
#include <iostream>
int main() { std::cout << at::ones({2, 3}).mm(at::ones({3, 2})).sum().item<float>(); }
"""


def test_cmake_finds_links_and_runs_it(tool, r_world, bundle):
    with zipfile.ZipFile(tool("cpu-torch/*.whl")) as wheel, zipfile.ZipFile("libtorch.zip", "w") as libtorch:
        if b"+cpu" not in wheel.read("torch/version.py"):
            pytest.skip("pip's index gave a GPU build of torch")
        for name in wheel.namelist():
            if name.startswith(("torch/lib/", "torch/include/", "torch/share/")):
                libtorch.writestr(f"lib{name}", wheel.read(name))
    r_world.publish(archives.libtorch_url("2.13.0", "cpu", "linux-x86_64", "cxx11"), Path("libtorch.zip").read_bytes())
    fetched = bundle(
        "fetch",
        "cpu",
        "torch==2.13.0",
        "--kind",
        "libtorch",
        "--target",
        "rhel8",
        "--json",
        "-o",
        "b",
        *r_world.flags[2:],
    )
    assert fetched.json["environments"][0]["needs"]["glibcxx"].startswith("3.4.")
    setting = shell(*AIR_GAP, *BUNDLE, "install", "b", "--prefix", "prefix").out.split()[-1]
    Path("CMakeLists.txt").write_text(CMAKE)
    Path("sum.cpp").write_text(PROGRAM)
    shell("cmake", "-B", "build", setting)
    shell("cmake", "--build", "build")
    assert shell("build/sum").out == "12"
