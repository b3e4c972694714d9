"""The ways in which add-ons say which torch they were compiled for."""

import pytest
from packaging.version import Version

from bundler.errors import NoSolutionError
from bundler.torch_rules.add_ons import require_matching_add_ons

TORCH = {"torch": Version("2.0.1")}
HOST = "https://wheels.example.org"


@pytest.mark.parametrize(
    ("matching", "other", "claim"),
    [
        ("whl/torch-2.0.0+cu117.html", "whl/torch-2.1.0%2Bcu118.html", "2.1 cu118"),
        ("mmcv/dist/cu117/torch2.0.0/index.html", "mmcv/dist/cu113/torch1.10.0/index.html", "1.10 cu113"),
        ("detectron2/cu117/torch2.0/index.html", "detectron2/cpu/torch2.0/index.html", "2.0 cpu"),
        ("wheels/torch-2.0/cu117/repo.html", "wheels/torch-2.4/repo.html", "2.4"),
        ("torch-2.0.1_cu117.html", "torch-2.0.1_cu118.html", "2.0 cu118"),
        ("py310_cu117_pyt201/download.html", "py39_cu117_pyt1131/download.html", "1.13 cu117"),
        ("whl/cu117/torch_stable.html", "whl/CU117/Torch2.10/", "2.10 cu117"),
    ],
)
def test_a_page_for_another_torch_is_refused(matching, other, claim):
    require_matching_add_ons(TORCH, "cu117", [f"{HOST}/{matching}"])
    with pytest.raises(NoSolutionError) as refusal:
        require_matching_add_ons(TORCH, "cu117", [f"{HOST}/{other}"])
    assert refusal.value.why[0] == f"it is for torch {claim}"


@pytest.mark.parametrize(
    ("matching", "other", "claim"),
    [
        ("pt20cu117", "pt113cu117", "1.13 cu117"),
        ("pt20cu117", "pt20cpu", "2.0 cpu"),
        ("cu11torch2.0cxx11abifalse", "cu12torch2.0cxx11abifalse", "2.0 cu12"),
        ("pt2.0.1cu117", "cputorch2.1", "2.1 cpu"),
    ],
)
def test_a_wheel_labelled_for_another_torch_is_refused(matching, other, claim):
    require_matching_add_ons({**TORCH, "ops": Version(f"1+{matching}")}, "cu117", [])
    with pytest.raises(NoSolutionError) as refusal:
        require_matching_add_ons({**TORCH, "ops": Version(f"1+{other}")}, "cu117", [])
    assert refusal.value.why[0] == f"it is for torch {claim}"


def test_only_a_saved_page_speaks_for_itself_and_not_the_folder_that_it_lies_in():
    require_matching_add_ons(TORCH, "cu117", ["file:///torch-2.4.1-cu121/wheels", "file:///torch2.4/links.html"])
    with pytest.raises(NoSolutionError):
        require_matching_add_ons(TORCH, "cu117", ["file:///saved/torch-2.4.1+cu121.html"])
