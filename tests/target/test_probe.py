import json
import os
import sys
from pathlib import Path

import pytest

from bundler.catalog import machines
from bundler.target import gpus, probe
from tests.fakes.archives import wheel
from tests.helpers import shell


def test_the_file_the_flags_and_the_script_describe_one_machine(bundle, pypi, plan):
    pypi.add(wheel("app"))
    flags = bundle("probe", "-o", "target.json").out.split()
    from_file = plan("none", "app", "--target", "target.json")["environments"][0]["target"]
    from_flags = plan("none", "app", *flags)["environments"][0]["target"]
    assert {**from_file, "system": None} == {**from_flags, "system": None}
    assert from_file["system"] == json.loads(Path("target.json").read_text())["system"]
    assert from_flags["system"]["programs"] == []
    assert from_file["python"] == sys.version.split()[0]
    Path("probe.py").write_text(bundle("probe", "--script").out)
    from_script = shell(sys.executable, "-IS", "probe.py").json
    from_script["system"]["free_gb"] = from_file["system"]["free_gb"]
    assert from_script == json.loads(Path("target.json").read_text())


def test_a_file_that_says_nothing_of_the_system_means_a_minimal_one(fetch, pypi, plan):
    pypi.add(wheel("app"))
    Path("old.json").write_text('{"platform": "linux-x86_64", "python": "3.11.7", "pythons": {}, "libc": "glibc"}')
    Path("typed.toml").write_text('platform = "linux-x86_64"\n[system]\nprograms = ["git"]')
    Path("wrong.toml").write_text('platform = "linux-x86_64"\n[system]\nprogram = ["git"]')

    def system(*flags):
        return plan("none", "app", "--target", *flags)["environments"][0]["target"]["system"]

    assert system("old.json") == system("rhel8") == system("typed.toml", "--platform", "linux-aarch64")
    assert system("typed.toml")["programs"] == ["git"]
    assert "did you mean programs?" in fetch("none", "app", "--target", "wrong.toml", code=2).err


@pytest.mark.skipif(os.name == "nt", reason="fakes programs with shell scripts")
def test_a_compiler_counts_if_it_answers_with_its_version(tmp_path, monkeypatch):
    banners = {
        "g++": "g++ (GCC) 8.5.0 20210514 (Red Hat 8.5.0-22)",
        "gcc": "gcc (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.1",
        "clang": "Apple clang version 15.0.0 (clang-1500.3.9.4)",
        "nvcc": "Copyright (c) 2005-2023 NVIDIA Corporation; Cuda compilation tools, release 12.1, V12.1.105",
        "cc": "ccache: error: Could not find compiler",
    }
    for name, banner in banners.items():
        (tmp_path / name).touch(0o755)
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{banner}'\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert probe.compilers() == {"g++": "8.5.0", "gcc": "11.4.1", "clang": "15.0.0", "nvcc": "12.1.105"}


@pytest.mark.skipif(os.name == "nt", reason="fakes a program with a shell script")
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "echo '535.104.05, 8.0'; echo '535.104.05, 8.0'; echo '535.104.05, 12.0'",
            (["sm_120", "sm_80"], "535.104.05"),
        ),
        ("case $1 in *compute_cap) exit 2;; esac; echo '470.82, Tesla K80'", (["Tesla K80"], "470.82")),
        ("case $1 in *name) echo '540.4.0, Orin';; *) echo '540.4.0, [N/A]';; esac", (["Orin"], "540.4.0")),
        (
            "case $1 in *total) echo '580.1, 2048 MiB'; echo '580.1, 81920 MiB'; exit;; esac;"
            "echo '580.1, 6.1'; echo '580.1, 8.0'",
            (["sm_80"], "580.1"),
        ),
        ("echo 'NVIDIA-SMI has failed'; exit 9", ([], None)),
    ],
)
def test_nvidia_smi_is_read_as_old_and_new_drivers_answer(tmp_path, monkeypatch, script, expected):
    (tmp_path / "nvidia-smi").touch(0o755)
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert probe.gpus("nowhere") == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "kfd/kfd/topology/nodes/0/properties": "gfx_target_version 0",
                "kfd/kfd/topology/nodes/1/properties": "gfx_target_version 90010",
            },
            ["gfx90a"],
        ),
        ({"kfd/kfd/topology/nodes/1/properties": "gfx_target_version 110001"}, ["gfx1101"]),
        (
            {
                "kfd/kfd/topology/nodes/1/properties": "gfx_target_version 110000",
                "kfd/kfd/topology/nodes/2/properties": "gfx_target_version 100306",
                "drm/card0/device/vendor": "0x8086\n",
                "drm/card0/device/device": "0x7d55\n",
            },
            ["gfx1100"],
        ),
        ({"kfd/kfd/topology/nodes/1/properties": "gfx_target_version 110501"}, ["gfx1151"]),
        ({"../firmware/devicetree/base/compatible": "nvidia,p3737-0000\0nvidia,tegra234\0"}, ["sm_87"]),
        ({"drm/card0/device/vendor": "0x8086\n", "drm/card0/device/device": "0x56a0\n"}, ["xpu"]),
        ({"drm/card0/device/vendor": "0x8086\n", "drm/card0/device/device": "0xb080\n"}, ["xpu"]),
        ({"drm/card0/device/vendor": "0x8086\n", "drm/card0/device/device": "0x0b69\n"}, ["xpu"]),
        ({"drm/card0/device/vendor": "0x8086\n", "drm/card0/device/device": "0x3e92\n"}, []),
    ],
)
def test_other_gpus_are_read_from_sysfs(monkeypatch, files, expected):
    monkeypatch.setenv("PATH", "")
    for name, content in files.items():
        Path("sys/class", name).parent.mkdir(parents=True, exist_ok=True)
        Path("sys/class", name).write_text(content)
    assert probe.gpus("sys")[0] == expected


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("8.6", "sm_86"),
        ("SM90a", "sm_90"),
        ("12.0", "sm_120"),
        ("Tesla V100-SXM2-32GB", "sm_70"),
        ("NVIDIA A10G", "sm_86"),
        ("RTX A6000", "sm_86"),
        ("RTX 6000 Ada", "sm_89"),
        ("rtx3080ti", "sm_86"),
        ("Intel Arc A770", "xpu"),
        ("Intel Arc Pro A40", "xpu"),
        ("NVIDIA A40", "sm_86"),
        ("MI300X", "gfx942"),
        ("gfx90a:sramecc+:xnack-", "gfx90a"),
        ("Jetson Orin Nano", "sm_87"),
        ("Jetson Nano", "sm_53"),
        ("Orin (nvgpu)", "sm_87"),
    ],
)
def test_a_gpu_is_known_by_the_names_that_people_use(name, architecture):
    assert machines.gpu_architecture(name) == architecture


@pytest.mark.parametrize(
    ("gpu", "runs"), [("sm_89", True), ("sm_61", True), ("sm_87", False), ("sm_90", False), ("sm_35", False)]
)
def test_kernels_run_on_later_minors_but_not_on_jetsons(gpu, runs):
    assert gpus.has_kernels(["sm_37", "sm_60", "sm_86"], gpu) == runs


@pytest.mark.system
def test_python_3_6_finds_glibc_with_no_getconf(tool):
    described = shell(tool("python3.6/bin/python3.6"), probe.__file__, env={"PATH": ""}).json
    assert described["glibc"] == shell("getconf", "GNU_LIBC_VERSION").out.split()[1]
