"""Each project that the PyTorch index lists comes from the place that has its real, current files."""

import pytest

from tests.fakes.archives import family_wheel, wheel
from tests.helpers import LINUX, notes, versions

WINDOWS = ["--platform", "windows-x86_64", "--python", "3.11"]
COMPILED = "cp310-abi3-manylinux_2_28_x86_64"


@pytest.fixture(autouse=True)
def numpy(pypi):
    pypi.add(wheel("numpy"))


def test_an_abandoned_page_is_passed_over(plan, pypi, torch_index):
    torch_index.add_build("cpu", "2.10.0")
    torch_index.add("", wheel("torchserve", "0.3.0"), wheel("torchdata", "0.10.0"))
    pypi.add(wheel("torchserve", "0.12.0"), wheel("torchdata", "0.11.0"))
    chosen = versions(plan("cpu", "torchserve", "torchdata", *LINUX))
    assert (chosen["torchserve"], chosen["torchdata"]) == ("0.12.0", "0.11.0")


@pytest.mark.parametrize("pin", ["0.16.0", "0.16.0+cpu"])
def test_a_project_with_only_a_cpu_build_goes_with_a_cuda_torch(plan, torch_index, pin):
    torch_index.add_build("cu118", "2.1.0")
    torch_index.add("", wheel("torchtext", "0.16.0+cpu", ["torch==2.1.0"]))
    assert versions(plan("cu118", "torch==2.1.0", f"torchtext=={pin}", *LINUX))["torchtext"] == "0.16.0+cpu"


def test_where_the_index_has_no_wheel_pypis_plain_one_is_taken_with_a_note(plan, pypi, torch_index):
    torch_index.add_build("cu128", "2.10.0")
    torch_index.add("cu128", wheel("torchao", "0.16.0+cu128", tag=COMPILED))
    pypi.add(wheel("torchao", "0.17.0"), wheel("torchao", "0.17.0", tag=COMPILED))
    on_windows = plan("cu128", "torchao", *WINDOWS)
    assert versions(on_windows)["torchao"] == "0.17.0"
    assert "torchao 0.17.0 comes from the package index" in notes(on_windows)

    on_linux = plan("cu128", "torchao", "--source", "pytorch", *LINUX)
    assert versions(on_linux)["torchao"] == "0.16.0+cu128"
    assert "the last that was built for cu128: the package index has 0.17.0" in notes(on_linux)


def test_pypis_wheel_for_another_cuda_is_never_mixed_in(fetch, pypi, torch_index):
    torch_index.add_build("rocm6.4", "2.9.1")
    pypi.add(wheel("torchcodec", "0.9.0", tag=COMPILED))
    assert "torchcodec" in fetch("rocm6.4", "torchcodec", *LINUX, code=3).err


@pytest.mark.parametrize(("name", "version"), [("mslk", "1.0.0+cu128"), ("flash-attn-3", "3.0.0")])
def test_what_only_the_index_has_comes_from_it_even_beside_pypis_torch(plan, pypi, torch_index, name, version):
    pypi.add(family_wheel("torch", "2.10.0", "cu128"), wheel(name, "0.0.0"))
    torch_index.add("cu128", wheel(name, version))
    result = plan("cu128", "torch==2.10.0", name, *LINUX)
    assert (versions(result)["torch"], versions(result)[name]) == ("2.10.0", version)
    assert "PyPI has only a placeholder" in notes(result)


@pytest.mark.parametrize("words", [["none"], ["cu128", "--source", "pypi"]])
def test_a_placeholder_is_never_taken(fetch, pypi, torch_index, words):
    pypi.add(family_wheel("torch", "2.10.0", "cu128"), wheel("mslk", "0.0.0"))
    assert "an empty placeholder" in fetch(*words, "mslk", *LINUX, code=3).err
    assert not torch_index.pages.seen


def test_a_project_that_is_new_on_the_index_can_be_named(plan, torch_index):
    torch_index.add_build("cu126", "2.10.0")
    torch_index.add("cu126", wheel("torchnew", "0.1+cu126"))
    assert versions(plan("cu126", "torch==2.10.0", "torchnew", *LINUX))["torchnew"] == "0.1+cu126"


def test_the_folder_and_not_the_page_says_which_build_a_file_is(plan, fetch, torch_index):
    torch_index.add_build("rocm6.2.4", "2.6.0")
    torch_index.add("rocm6.2.4", wheel("fbgemm-gpu", "1.1.0+rocm6.2"))
    torch_index.add("", wheel("fbgemm-gpu", "1.2.0+cpu"), wheel("xformers", "0.0.22"))
    assert versions(plan("rocm6.2.4", "fbgemm-gpu", *LINUX))["fbgemm-gpu"] == "1.1.0+rocm6.2"
    assert "xformers" in fetch("rocm6.2.4", "xformers", *LINUX, code=3).err


def test_exclude_newer_goes_by_pypis_dates_since_the_indexs_own_move(plan, pypi, torch_index):
    for release, date in (("2.1.2", "2023-12-14"), ("2.2.0", "2024-01-30")):
        pypi.add(family_wheel("torch", release, "cu121"), upload_time=f"{date}T12:00:00Z")
        torch_index.add_build("cpu", release)
    for entry in torch_index.entries["cpu", "torch"]:
        entry["upload-time"] = "2026-04-01T00:00:00Z"
    torch_index.add_build("cpu", "2.0.1", folder="test/cpu")  # which writes every page again
    assert versions(plan("cpu", "torch", "--exclude-newer", "2024-01-01", *LINUX))["torch"] == "2.1.2+cpu"


def test_a_build_that_only_one_release_of_a_series_has(plan, fetch, torch_index):
    torch_index.add_build("cu129", "2.9.0")
    assert versions(plan("cu129", "torch==2.9.0", *WINDOWS))["torch"] == "2.9.0+cu129"
    assert "was built for torch 2.8.0 to 2.9.0" in fetch("cu129", "torch==2.9.1", *WINDOWS, code=3).err


def test_a_python_that_pypi_lacks_comes_from_the_index(plan, pypi, torch_index):
    pypi.add(family_wheel("torch", "2.6.0", "cu124", tag="cp313-cp313-manylinux1_x86_64"))
    torch_index.add("cu124", wheel("torch", "2.6.0+cu124", tag="cp313-cp313t-linux_x86_64"))
    request = ["cu124", "torch==2.6.0", "--platform", "linux-x86_64", "--python"]
    assert [versions(plan(*request, python))["torch"] for python in ("3.13", "3.13t")] == ["2.6.0", "2.6.0+cu124"]
