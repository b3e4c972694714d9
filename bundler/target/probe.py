"""Describes this machine for `bundle fetch`.

    python3 probe.py > target.json

Give the file to `bundle fetch --target`, or copy the line of flags onto paper. This script only reads, opens no
network connection, and needs nothing but Python 3.6 or later.
"""

import glob
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from typing import Any, Dict, List, Optional, Tuple

_PYTHON = (
    "import sys, sysconfig;"
    "print('%d.%d.%d' % sys.version_info[:3] + 't' * bool(sysconfig.get_config_var('Py_GIL_DISABLED')))"
)
# Arc A and B, Data Center Max, and Core Ultra graphics. Older Intel graphics cannot run torch.
_INTEL_DEVICES = re.compile(r"0x(56|e2|0bd|7d|64)")


def _run(*command: str) -> str:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode("utf-8", "replace") if done.returncode == 0 else ""


def _read(path: str) -> str:
    try:
        with open(path, encoding="latin-1") as file:
            return file.read()
    except OSError:
        return ""


def _numbers(version: str) -> List[int]:
    return [int(part) for part in re.findall(r"[0-9]+", version)]


def platform_name() -> str:
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    cpu = platform.machine().lower()
    if cpu in ("arm64", "aarch64"):
        cpu = "aarch64" if system == "linux" else "arm64"
    if system == "windows":
        cpu = sysconfig.get_platform().rpartition("-")[2]
    return "{}-{}{}".format(system, "x86_64" if cpu == "amd64" else cpu, "" if sys.maxsize > 2**32 else "-32bit")


def python_version() -> str:
    return "%d.%d.%d" % sys.version_info[:3] + ("t" if sysconfig.get_config_var("Py_GIL_DISABLED") else "")


def glibc() -> Optional[str]:
    name, version = platform.libc_ver() if sys.platform == "linux" else ("", "")
    if sys.platform == "linux" and sys.version_info < (3, 8):
        # Before 3.8, libc_ver reports what Python was linked against instead of what is installed.
        name, _, version = _run("getconf", "GNU_LIBC_VERSION").strip().partition(" ")
    return ".".join(version.split(".")[:2]) if name == "glibc" else None


def glibcxx() -> Optional[str]:
    """The newest symbol version in the libstdc++ that the loader would take."""
    folders = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    for folder in [*folders, "/usr/lib/{}-linux-gnu".format(platform.machine()), "/usr/lib64", "/usr/lib"]:
        versions = re.findall(r"GLIBCXX_(3\.4[.0-9]*)", _read(os.path.join(folder, "libstdc++.so.6")))
        if versions:
            return str(max(versions, key=_numbers))
    return None


def macos() -> Optional[str]:
    # platform.mac_ver answers 10.16 on every newer system when Python was built with an old SDK.
    return _run("sw_vers", "-productVersion").strip() or None if sys.platform == "darwin" else None


def pythons() -> Dict[str, str]:
    """The version of each Python 3 on PATH, by its path."""
    paths = [shutil.which(name) for name in ["python3", "python"] + ["python3.%d" % n for n in range(6, 21)]]
    paths += re.findall(r"(?im)([a-z]:\\.*python\.exe)", _run("py", "-0p")) if os.name == "nt" else []
    found = {sys.executable: python_version()}
    for path in filter(None, paths):
        if os.path.realpath(path) not in map(os.path.realpath, found):
            version = _run(path, "-c", _PYTHON).strip()
            if re.fullmatch(r"3\.[0-9]+\.[0-9]+t?", version):
                found[path] = version
    return found


def _nvidia() -> Tuple[List[str], Optional[str]]:
    # Drivers before 510 do not know compute_cap; the name then stands in for it.
    for field in ("compute_cap", "name"):
        output = _run("nvidia-smi", "--query-gpu=driver_version," + field, "--format=csv,noheader")
        rows = re.findall(r"(?m)^([0-9.]+), *(.+?)\s*$", output)
        if rows:
            return [re.sub(r"^([0-9]+)\.([0-9])$", r"sm_\1\2", gpu) for _, gpu in rows], rows[0][0]
    return [], None


def _amd(sysfs: str) -> List[str]:
    found = []
    for path in sorted(glob.glob(sysfs + "/class/kfd/kfd/topology/nodes/*/properties")):
        match = re.search(r"gfx_target_version ([1-9][0-9]*)", _read(path))
        if match:
            number = int(match.group(1))
            found.append("gfx%d%x%x" % (number // 10000, number // 100 % 100, number % 100))
    return found


def _intel(sysfs: str) -> List[str]:
    if os.name == "nt":
        names = _run("powershell", "-NoProfile", "-Command", "(Get-CimInstance Win32_VideoController).Name")
        return ["xpu"] if re.search(r"Intel.*Arc", names) else []
    for device in glob.glob(sysfs + "/class/drm/card*/device"):
        if _read(device + "/vendor").strip() == "0x8086" and _INTEL_DEVICES.match(_read(device + "/device")):
            return ["xpu"]
    return []


def gpus(sysfs: str = "/sys") -> Tuple[List[str], Optional[str]]:
    """The kinds of GPU here, and the NVIDIA driver's version."""
    nvidia, driver = _nvidia()
    return sorted(set(nvidia or _amd(sysfs) or _intel(sysfs))), driver


def r_version() -> Optional[str]:
    match = re.search(r"version ([0-9]+\.[0-9]+\.[0-9]+)", _run("Rscript", "--version"))
    return match.group(1) if match else None


def flags(machine: Dict[str, Any]) -> str:
    words = ["--platform", machine["platform"]]
    for key in ("python", "glibc", "glibcxx", "macos", "driver", "r_version"):
        if machine[key]:
            words += ["--" + key.replace("_", "-"), machine[key]]
    for gpu in machine["gpus"] or ["none"]:
        words += ["--gpu", re.sub(r"[^\w.-]+", "-", gpu)]
    return " ".join(words)


def describe() -> Dict[str, Any]:
    """This machine, in the form that `--target` reads."""
    found = pythons()
    running = python_version()
    cards, driver = gpus()
    machine = {
        "platform": platform_name(),
        "python": running if _numbers(running) >= [3, 8] else max(found.values(), key=_numbers),
        "pythons": found,
        "glibc": glibc(),
        "glibcxx": glibcxx(),
        "libc": ("glibc" if glibc() else "other") if sys.platform == "linux" else None,
        "macos": macos(),
        "gpus": cards,
        "driver": driver,
        "r_version": r_version(),
    }  # type: Dict[str, Any]
    machine["flags"] = flags(machine)
    return machine


if __name__ == "__main__":
    description = describe()
    print(json.dumps(description, indent=2))
    print("To copy by hand:\n  " + description["flags"], file=sys.stderr)
