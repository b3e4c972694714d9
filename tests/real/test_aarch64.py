"""A bundle for linux-aarch64 installs itself and computes, under QEMU."""

import os
from pathlib import Path

import pytest

from tests.helpers import AIR_GAP, shell

pytestmark = [pytest.mark.real, pytest.mark.system]

COMPUTES = "import platform, torch; print(platform.machine(), (torch.ones(2, 3) @ torch.ones(3, 2)).numpy().sum())"


def test_it_installs_with_its_own_python_and_torch_computes(fetch, tool):
    fetch(
        "cpu", "torch==2.0.1", "--platform", "linux-aarch64", "--python", "3.11", "--glibc", "2.28", "--with", "python"
    )
    variables = {
        "QEMU_EXECVE": str(tool("qemu/bin/qemu-execve-aarch64")),  # so that each program it starts is emulated too
        "QEMU_LD_PREFIX": str(tool("qemu/aarch64-conda-linux-gnu/sysroot")),
        "PATH": os.environ["PATH"],
        "HOME": str(Path.cwd()),
    }

    def emulated(*command):
        return shell(*AIR_GAP, variables["QEMU_EXECVE"], *command, env=variables).out

    emulated(tool("aarch64-python/bin/python3.11"), "b/install.pyz", "--venv", "v", "--no-check")

    assert emulated(Path("v/bin/python").absolute(), "-c", COMPUTES) == "aarch64 12.0\n"
