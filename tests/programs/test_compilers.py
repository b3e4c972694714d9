"""Which packages `--with compiler` and `--with nvcc` choose, and when the compiler travels unasked."""

import pytest

from tests.fakes.archives import family_wheel, wheel
from tests.helpers import LINUX, notes, probed, versions

RHEL8 = [*LINUX, "--glibc", "2.28"]
TOOLCHAIN = {"gcc", "gxx", "binutils", "ninja", "sysroot_linux-64", "python"}


@pytest.fixture
def carry(fetch, pypi, channel):
    pypi.add(wheel("app"), wheel("vllm"), wheel("deepspeed"), wheel("server", requires=["vllm"]))
    for version in ("12.4.0", "13.4.0", "15.1.0"):
        channel.add("gcc", version)
        channel.add("gxx", version, depends=[f"gcc {version}"])
    for name, releases in {
        "binutils": ["2.4"],
        "ninja": ["1.13"],
        "sysroot_linux-64": ["2.17", "2.28", "2.34"],
    }.items():
        for version in releases:
            channel.add(name, version)
    return lambda *arguments, **options: fetch(*arguments, "--conda-channel", channel.url, **options)


def needs_of(manifest):
    return manifest["environments"][0]["system_needs"]


def test_the_compiler_is_for_the_targets_glibc_and_an_update_and_a_lock_keep_it(carry):
    base = carry("none", "app", "--with", "compiler", *RHEL8, o="base").json

    assert versions(base).items() >= {"gxx": "13.4.0", "sysroot_linux-64": "2.28"}.items()
    assert [(need["name"], set(need["carried_by"])) for need in needs_of(base)] == [("compiler", TOOLCHAIN)]
    locked = carry("--locked", "base").json
    assert (locked["id"], needs_of(locked), locked["format_version"]) == (base["id"], needs_of(base), 3)
    update = carry("deepspeed", "--base", "base", o="update").json
    assert [file["path"] for file in update["files"] if file["carried"]] == ["wheels/deepspeed-1.0-py3-none-any.whl"]
    assert versions(update).keys() >= TOOLCHAIN
    assert "gxx" not in versions(carry("--base", "base", "--drop", "compiler", o="less").json)


def test_the_users_own_gcc_comes_before_the_catalogs(carry):
    assert versions(carry("none", "app", "--with", "compiler,gxx=15", *RHEL8).json)["gcc"] == "15.1.0"


def test_a_package_that_compiles_on_first_use_brings_the_compiler_even_on_a_dry_run(carry):
    manifest = carry("none", "server", *RHEL8, "--dry-run").json

    assert versions(manifest).keys() >= TOOLCHAIN
    assert "from conda-forge: vllm compiles code when it first runs" in notes(manifest, warning=False)
    assert not notes(manifest, warning=True)


@pytest.mark.parametrize(
    ("package", "version", "headers", "why"),
    [
        ("vllm", "8.5.0", ["3.11"], None),
        ("deepspeed", "11.4.0", ["3.11"], None),
        ("vllm", "11.4.0", ["3.6"], "the target has a compiler, but no headers for Python 3.11"),
        ("deepspeed", "8.5.0", ["3.11"], "torch needs g++ 10 or later, and the target has 8.5.0"),
    ],
)
def test_the_targets_own_compiler_serves_if_it_can(carry, package, version, headers, why):
    compilers = {"gcc": version, "g++": version}
    target = probed("linux-x86_64", "3.11.0", programs=list(compilers), compilers=compilers, python_headers=headers)

    manifest = carry("none", package, *target).json

    assert ("gxx" in versions(manifest)) == bool(why)
    assert (why or "left the compiler to the target") in notes(manifest, warning=False)
    assert manifest["environments"][0]["needs"]["from_system"]["python_headers"] != bool(why)


def test_a_compiler_that_cannot_be_had_is_a_warning_unless_it_was_asked_for(carry, channel):
    channel.server.routes.clear()

    assert "vllm compiles code when it first runs: add" in notes(carry("none", "vllm", *RHEL8).json, warning=True)
    carry("none", "vllm", "--with", "compiler", *RHEL8, o="c", code=4)


@pytest.fixture
def with_cuda(pypi, torch_index, channel):
    for version in ("12.1.105", "12.4.131", "12.8.93", "13.0.88"):
        channel.add("cuda-nvcc-tools", version)
        channel.add("cuda-nvcc-impl", version, depends=[f"cuda-nvcc-tools {version}"])
    for library in ("cublas", "curand", "cusolver", "cusparse"):
        channel.add(f"lib{library}-dev", "12.0")
    pypi.add(wheel("numpy"), wheel("nvidia-cublas-cu12"))
    for version, backend in (("2.3.0", "cu121"), ("2.7.0", "cu126")):
        pypi.add(family_wheel("torch", version, backend, requires=["nvidia-cublas-cu12"]))


@pytest.mark.parametrize(("backend", "nvcc", "gcc"), [("cu121", "12.1.105", "12.4.0"), ("cu126", "12.4.131", "13.4.0")])
def test_nvcc_suits_the_backend_and_gcc_suits_nvcc(carry, with_cuda, backend, nvcc, gcc):
    chosen = versions(carry(backend, "torch", "--source", "pypi", "--with", "compiler,nvcc", *RHEL8).json)

    assert (chosen["cuda-nvcc-impl"], chosen["gxx"]) == (nvcc, gcc)
    assert "libcusparse-dev" in chosen and "libcublas-dev" not in chosen


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["none", "app", "--with", "nvcc", *RHEL8], 3, "nvcc compiles for a CUDA backend, and this one is none"),
        (["cu117", "torch", "--with", "nvcc", *RHEL8], 3, "conda-forge has no nvcc for CUDA 11.7"),
        (["none", "app", "--with", "compiler", "--platform", "windows"], 3, "Build Tools for Visual Studio"),
        (["none", "app", "--with", "compiler=12"], 2, "`--with gxx=12`"),
    ],
)
def test_what_cannot_be_carried_is_refused_with_the_cause(carry, pypi, arguments, code, words):
    pypi.add(family_wheel("torch", "2.0.1", "cu117"), wheel("numpy"))
    assert words in carry(*arguments, code=code).err
