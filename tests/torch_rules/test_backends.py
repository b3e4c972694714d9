"""Naming a backend, and being refused before the trip."""

import pytest

from bundler.catalog import backends
from tests.fakes.archives import family_wheel, wheel
from tests.helpers import LINUX, notes, versions


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((word, "cu117") for word in ("cu117", "cu11.7", "CU117", "11.7", "11.7.1", "cuda11.7", "+cu117")),
        ("12-8", "cu128"),
        ("rocm6.4.4", "rocm6.4"),
        ("ROCm6.2.4", "rocm6.2.4"),
        ("rocm6.2.1", "rocm6.2"),
        ("rocm5.4", "rocm5.4.2"),
        ("rocm7.14", "rocm7.14"),
        ("rocm11.0.1", "rocm11.0"),
        *((word, None) for word in ("torch", "cupy", "6.4", "cuda", "rocm")),
    ],
)
def test_spellings(written, meant):
    assert backends.parse(written) == meant


def test_with_nothing_to_infer_from_the_choices_are_listed(fetch, pypi):
    error = fetch("transformers", *LINUX, code=2).err
    assert all(f"\n  {choice} " in error for choice in ("cpu", "cu117", "cu132", "rocm6.4", "xpu", "auto", "none"))
    assert not pypi.server.seen


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (
            ["cu117", "--gpu", "H100", "--driver", "535.104"],
            ["cannot run on this GPU", "sm_90", "`bundle fetch cu126`"],
        ),
        (["cu130", "--gpu", "V100"], ["cannot run on this GPU", "sm_70", "cu126"]),
        (
            ["cu126", "--gpu", "A100", "--driver", "470.82"],
            ["needs a newer driver", "525.60.13", "`bundle fetch cu118`"],
        ),
        (["cu128", "--glibc", "2.17"], ["cannot run on this glibc", "2.28", "cu124"]),
        (["cu126", "--gpu", "gfx90a"], ["for an NVIDIA GPU", "rocm7.2"]),
        (["rocm6.0", "--gpu", "gfx1201"], ["cannot run on this GPU", "rocm7.2"]),
        (["cu102", "--python", "3.10", "--glibc", "2.41"], ["executable stack"]),
        (["cu117", "--python", "3.12"], ["works with Python 3.8, 3.9, 3.10 or 3.11", "`--python 3.11`"]),
        (["cu117", "--platform", "macos-arm64", "--python", "3.13"], ["`--platform linux-x86_64 --python 3.11`"]),
        (["cpu", "--platform", "macos-x86_64", "--python", "3.13"], ["`--python 3.12`"]),
    ],
)
def test_a_misfit_is_refused_before_any_request(fetch, pypi, torch_index, flags, words):
    defaults = [word for flag, value in (LINUX[:2], LINUX[2:]) if flag not in flags for word in (flag, value)]
    error = fetch(*flags, *defaults, code=6).err
    assert [word for word in words if word not in error] == []
    assert not (pypi.server.seen or torch_index.pages.seen)


def test_a_pin_that_the_backend_never_had_lists_those_that_did(fetch):
    assert "torch 2.6.0 was built for cpu, cu118, cu124, cu126" in fetch("cu117", "torch==2.6.0", *LINUX, code=3).err


def test_an_older_release_is_taken_for_an_older_gpu_with_a_note(plan, pypi):
    pypi.add(wheel("numpy"), family_wheel("torch", "2.10.0", "cu128"), family_wheel("torch", "2.11.0", "cu130"))
    result = plan("cu128", "torch", "--gpu", "V100", "--driver", "535.1", *LINUX)
    assert versions(result)["torch"] == "2.10.0"
    assert "took torch 2.10.0, not 2.11.0: it is compiled for sm_75" in notes(result)
    assert "can fail below 570.26" in notes(result, warning=True)


@pytest.mark.parametrize(
    ("flags", "backend", "torch"),
    [
        (["auto", "--gpu", "A100", "--driver", "470.82"], "cu118", "2.7.1"),
        (["--gpu", "V100", "--driver", "600.1"], "cu126", "2.14.1"),
        (["auto", "--gpu", "MI250X"], "rocm7.2", "2.14.1"),
        (["auto", "--gpu", "xpu"], "xpu", "2.15.0"),
        (["auto", "--gpu", "none"], "cpu", "2.16.0"),
    ],
)
def test_auto_says_what_it_chose(plan, pypi, torch_index, flags, backend, torch):
    pypi.add(wheel("numpy"))
    torch_index.add_build(backend, torch)
    result = plan(*flags, "torch", *LINUX)
    assert versions(result)["torch"] == f"{torch}+{backend}"
    assert f"chose {backend}" in notes(result)


def test_auto_probes_this_machine_but_never_for_another(plan, fetch, pypi, torch_index, monkeypatch):
    monkeypatch.setattr("bundler.target.probe.platform_name", lambda: "linux-x86_64")
    monkeypatch.setattr("bundler.target.probe.gpus", lambda: (["Tesla K80"], "470.82"))
    pypi.add(wheel("numpy"))
    torch_index.add_build("cu118", "2.7.1")
    assert plan("auto", "torch", "--python", "3.11")["environments"][0]["target"]["gpus"] == ["sm_37"]
    assert "auto needs to know" in fetch("auto", "--target", "rhel9", code=2).err


@pytest.mark.parametrize(
    ("variables", "backend"),
    [
        ({"UV_TORCH_BACKEND": "cu126", "CUDA_VERSION": "11.8.0"}, "cu126"),
        ({"ROCM_VERSION": "6.4.4"}, "rocm6.4"),
        ({"TRITON_CPU_BACKEND": "1", "CUDA_VERSION": "12.6"}, "cpu"),
        ({"TRITON_CPU_BACKEND": "0", "CUDA_VERSION": "12.6.3"}, "cu126"),
    ],
)
def test_the_variables_of_install_scripts_are_honoured_and_named(
    plan, pypi, torch_index, monkeypatch, variables, backend
):
    pypi.add(wheel("numpy"))
    for each in (backend, "xpu"):
        torch_index.add_build(each, "2.8.0", "0.23.0", "2.8.0")
        torch_index.add_build(each, "2.9.0", "0.24.0", "2.9.0")
    for name, value in {**variables, "PIP_TORCH_VERSION": "2.8.0", "PIP_TORCHVISION_VERSION": "==0.23.0"}.items():
        monkeypatch.setenv(name, value)
    result = plan(*LINUX)
    assert (versions(result)["torch"], versions(result)["torchaudio"]) == (f"2.8.0+{backend}",) * 2
    assert f"the backend is {backend}, from" in notes(result)
    assert "from PIP_TORCH_VERSION" in notes(result)
    assert versions(plan("xpu", "torch==2.9.0", *LINUX))["torch"] == "2.9.0+xpu"


def test_the_index_variable_names_the_backend_unless_a_flag_does(plan, pypi, torch_index, monkeypatch):
    pypi.add_cu117()
    torch_index.add_build("cu118", "2.7.1")
    monkeypatch.setenv("PIP_TORCH_INDEX_URL", f"{torch_index.url}/cu118")
    result = plan("torch", *LINUX)
    assert versions(result)["torch"] == "2.7.1+cu118"
    assert "from PIP_TORCH_INDEX_URL" in notes(result)
    assert versions(plan("cu117", "torch", *LINUX))["torch"] == "2.0.1"


def test_list_shows_what_fits(bundle):
    rows = bundle("list", "--gpu", "H100", *LINUX, "--json").json["targets"][0]["backends"]
    by_name = {row["backend"]: row for row in rows}
    assert by_name["cu118"]["fitting"][0] == "2.7.1"
    assert "sm_90" in by_name["cu117"]["misfit"]
    names = list(by_name)
    assert names.index("rocm7.2") < names.index("rocm7.14") < names.index("rocm10.0")
    assert "0.10.0 to 0.13.0" in bundle("list", "cu117", "--kind", "r", "--platform", "linux").out
    assert "xpu" not in bundle("list", "--kind", "libtorch", "--platform", "windows").out
