"""Fetching R torch. tests/with_programs installs it with real R."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.fakes.archives import Archive, r_package, zipped
from tests.fakes.indexes import Cran
from tests.fakes.r_world import shared_library
from tests.fakes.server import closed_port
from tests.helpers import filenames, notes, reseal, versions

needs_gcc = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs g++ on Linux")
CDN = "https://torch-cdn.mlverse.org"


@pytest.fixture
def fetch(bundle, r_world):
    def run(*words, code=0):
        platform = (
            [] if {"--platform", "--target", "cpu-m1", "cpu-intel"} & set(words) else ["--platform", "linux-x86_64"]
        )
        return bundle("fetch", *words, *platform, "--kind", "r", "--json", "-o", "b", *r_world.flags, code=code)

    return run


@pytest.mark.parametrize(
    ("flags", "libtorch", "lantern"),
    [
        (
            "cu11.7",
            "cu117/libtorch-cxx11-abi-shared-with-deps-2.0.1%2Bcu117.zip",
            "v0.13.0/latest/lantern-0.13.0+cu117+x86_64-Linux.zip",
        ),
        (
            "cu124 --abi pre-cxx11",
            "libtorch-shared-with-deps-2.5.1%2Bcu124.zip",
            "lantern-0.15.1+cu124+x86_64+pre-cxx11-Linux.zip",
        ),
        ("cpu", "cpu/libtorch-shared-with-deps-2.8.0%2Bcpu.zip", "lantern-0.17.0+cpu+x86_64-Linux.zip"),
        (
            "cu113 --platform windows",
            "libtorch-win-shared-with-deps-1.12.1%2Bcu113.zip",
            "org/refs/heads/cran/v0.9.1/latest/Windows-gpu-113.zip",
        ),
        ("cpu-m1", "LibTorch-for-R/libtorch-arm64-v2.8.0.zip", "lantern-0.17.0+cpu+arm64-Darwin.zip"),
        ("cpu-intel torch==0.13.0", "cpu/libtorch-macos-2.0.1.zip", "lantern-0.13.0+cpu+x86_64-Darwin.zip"),
    ],
)
def test_a_dry_run_prints_the_exact_links_even_from_behind_a_firewall(fetch, r_world, flags, libtorch, lantern):
    r_world.flags = [flag.replace(r_world.server.url, closed_port()) for flag in r_world.flags]
    planned = fetch(*flags.split(), "--dry-run").json
    assert sorted(file["url"].endswith((libtorch, lantern)) for file in planned["files"]) == [True, True]
    assert "not confirmed" in notes(planned, warning=True)


def test_a_missing_lantern_fails_before_the_large_download(fetch, r_world):
    r_world.add_libtorch("2.0.1", "cu117")
    error = fetch("cu117", "--r-packages", "none", code=3).err
    assert "lantern-0.13.0+cu117+x86_64-Linux.zip is not published" in error
    assert "not your firewall" in error
    assert r_world.server.sent < 10


@pytest.mark.parametrize("flags", ["cu129", "cu121", "cu117 torch==0.14.0", "cu116 torch==0.9.0 --abi pre-cxx11"])
def test_a_combination_that_was_never_built_lists_those_that_were(fetch, r_world, flags):
    assert "0.12.0, 0.13.0: cpu, cu117, cu118" in fetch(*flags.split(), code=3).err
    assert not r_world.server.seen


def test_an_old_release_falls_back_to_the_old_host(fetch, r_world):
    r_world.add_release("0.11.0", "cu116", host=1)
    result = fetch("cu116", "--r-packages", "none").json
    assert result["files"][0]["url"].startswith("https://storage.googleapis.com/")
    assert "no R packages are carried" in notes(result)


def test_the_whole_closure_travels_in_an_order_that_installs(fetch, r_world):
    r_world.add_release("0.13.0", "cu117")
    cran = r_world.cran
    cran.archive(
        r_package("torch", "0.13.0", Imports="R6,\n  callr (>= 3.0), methods", LinkingTo="Rcpp", Suggests="no")
    )
    cran.add(r_package("torch", "0.17.0"), r_package("R6"), r_package("Rcpp", NeedsCompilation="yes"), r_package("ps"))
    cran.add(
        r_package("callr", "3.7-1", Depends="R (>= 3.4), ps"), r_package("luz", Imports="torch (>= 0.9.0), Matrix")
    )
    result = fetch("cu117", "luz").json
    assert list(versions(result)) == ["libtorch", "lantern", "R6", "ps", "callr", "Rcpp", "torch", "luz"]
    assert versions(result)["torch"] == "0.13.0"
    assert "needs make, a C++ compiler and R's headers, to build Rcpp" in notes(result)
    assert (
        "Package: callr\nVersion: 3.7-1\nDepends: R (>= 3.4), ps\n" in Path("b/cran/src/contrib/PACKAGES").read_text()
    )
    assert "try luz" in fetch("cu117", "Luz", code=3).err
    assert "callr 3.7-1 needs R 3.4" in fetch("cu117", "--r-version", "3.3", code=6).err
    cran.add(r_package("modern", Imports="torch (>= 0.14.0)"))
    assert "modern needs torch (>= 0.14.0)" in fetch("cu117", "modern", code=3).err


@pytest.mark.parametrize("names_recorded", [True, False])
def test_an_update_keeps_its_bases_need_of_a_compiler(fetch, r_world, names_recorded):
    r_world.add_release("0.13.0", "cu117")
    r_world.cran.add(r_package("torch", "0.13.0", NeedsCompilation="yes"), r_package("luz"))
    fetch("cu117")
    Path("b").rename("old")
    if not names_recorded:
        reseal("old", lambda manifest: manifest["environments"][0]["needs"].pop("to_compile"))
    needs = fetch("luz", "--base", "old").json["environments"][0]["needs"]
    assert (needs["compiler"], needs["to_compile"]) == (True, ["torch"])


def test_binaries_are_taken_for_the_targets_r_and_source_otherwise(fetch, r_world):
    r_world.add_release("0.13.0", "cpu", {"lib/torch.dll": ""}, platform="windows-x86_64", abi=None)
    source = r_package("Rcpp", NeedsCompilation="yes")
    binary = zipped({"Rcpp/DESCRIPTION": source.metadata + b"Built: R 4.4.1; x86_64-w64-mingw32; now; windows\n"})
    r_world.cran.add(source, r_package("torch", "0.13.0", LinkingTo="Rcpp"))
    r_world.cran.add(Archive("Rcpp_1.0.zip", binary, source.metadata), folder="bin/windows/contrib/4.4")
    flags = ["cpu", "torch==0.13.0", "--platform", "windows", "--r-version"]
    assert fetch(*flags, "4.4.2").json["environments"][0]["needs"]["r_series"] == "4.4"
    assert Path("b/cran/bin/windows/contrib/4.4/Rcpp_1.0.zip").exists()
    assert "Rcpp_1.0.tar.gz" in filenames(fetch(*flags, "4.2").json)


def test_package_manager_is_told_which_r_is_asking(fetch, r_world):
    r_world.add_release("0.13.0", "cu117")
    manager = Cran(r_world.server, "/cran/__linux__/jammy/2024-06-01")
    manager.add(r_package("torch", "0.13.0", Built="R 4.4.0; x86_64-pc-linux-gnu; now; unix"))
    r_world.flags[1] = manager.url
    assert fetch("cu117", "--r-version", "4.4").json["environments"][0]["needs"]["r_series"] == "4.4"
    agents = {request.headers["User-Agent"] for request in r_world.server.asked("__linux__")}
    assert agents == {"R (4.4.0 x86_64-pc-linux-gnu x86_64 linux-gnu)"}


def test_a_package_that_differs_from_crans_md5_is_refused(fetch, r_world):
    r_world.add_release("0.13.0", "cu117")
    r_world.cran.add(r_package("torch", "0.13.0"))
    r_world.server.routes["/cran/src/contrib/torch_0.13.0.tar.gz"] = r_package("torch", "0.13.0", {"x": ""}).data
    assert "MD5" in fetch("cu117", code=5).err


def test_the_prebuilt_package_is_refused_for_another_r(fetch, r_world):
    package = r_package("torch", "0.17.0", Imports="R6", Built="R 4.5.2; x86_64-pc-linux-gnu; now; unix")
    name = "torch_0.17.0_R_x86_64-pc-linux-gnu.tar.gz"
    record = b"Package: torch\nVersion: 0.17.0\nImports: R6\n"
    Cran(r_world.server, f"/{CDN[8:]}/packages/cu128/0.17.0").add(
        Archive(name, package.data, record), more=f"File: {name}\n"
    )
    r_world.cran.add(r_package("R6"))
    flags = ["cu128", "--r-packages", "prebuilt", "--r-version"]
    assert filenames(fetch(*flags, "4.5").json) == ["R6_1.0.tar.gz", name]
    assert "built under R 4.5; the target has R 4.4" in fetch(*flags, "4.4", code=6).err


@needs_gcc
def test_an_executable_stack_is_refused_for_a_new_glibc(fetch, r_world, tmp_path):
    r_world.add_release("0.13.0", "cu117", lantern=shared_library(tmp_path / "c", "liblantern.so", "", "-zexecstack"))
    assert "executable stack" in fetch("cu117", "--r-packages", "none", "--target", "debian13", code=6).err
