"""Describes this machine for `bundle fetch`.

    python3 probe.py > target.json

Give the file to `bundle fetch --target`, or copy the line of flags onto paper. This script only reads, opens no
network connection, and needs nothing but Python 3.6 or later.
"""

import contextlib
import glob
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

_PYTHON = (
    "import sys, sysconfig;"
    "print('%d.%d.%d' % sys.version_info[:3] + 't' * bool(sysconfig.get_config_var('Py_GIL_DISABLED')))"
)
# By PCI device id. Older Intel graphics cannot run torch.
_INTEL_CARDS = re.compile(r"0x(56|e2|0b6[9e]|0b[de])")  # Arc A, Arc B and Data Center Max
_INTEL_IN_PROCESSORS = re.compile(r"0x(7d|b640|64|b0[89ab])")  # Meteor, Arrow, Lunar and Panther Lake
# The graphics inside AMD's processors.
_AMD_IN_PROCESSORS = ("902", "909", "90c", "1033", "1035", "1036", "1037", "1103", "1150", "1151", "1152", "1153")
INTEGRATED_GPUS = frozenset("gfx" + chip for chip in _AMD_IN_PROCESSORS)
# A Jetson's GPU, by the chip that its device tree names.
_TEGRAS = {"tegra210": "sm_53", "tegra186": "sm_62", "tegra194": "sm_72", "tegra234": "sm_87", "tegra264": "sm_110"}
# A card with no more memory than this, beside one with twice as much, is there to drive a screen.
_DISPLAY_CARD_MIB = 4096

_HEADERS = "import os, sysconfig; print(os.path.isfile(os.path.join(sysconfig.get_paths()['include'], 'Python.h')))"
COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran", "nvcc", "hipcc", "icpx", "cl")
# What jobs commonly call. The probe names no other program, since its file has to be let out of the site.
PROGRAMS = (
    "7z", "ar", "aria2c", "as", "bzip2", "cmake", "convert", "curl", "dot", "espeak", "espeak-ng", "ffmpeg", "ffprobe",
    "file", "flac", "git", "git-lfs", "gs", "java", "jq", "ld", "libreoffice", "lscpu", "magick", "make", "mpiexec",
    "mpirun", "neato", "ninja", "nm", "node", "numactl", "objcopy", "objdump", "openssl", "pandoc", "patch", "pdfinfo",
    "pdflatex", "pdftocairo", "pdftoppm", "pdftotext", "perl", "pigz", "pkg-config", "ps", "Rscript", "rsync", "sbatch",
    "scontrol", "soffice", "sox", "soxi", "srun", "ssh", "tar", "tesseract", "unzip", "wget", "which", "Xvfb", "xz",
    "zip", "zstd",
)  # fmt: skip
# The instruction sets by which compiled code chooses its kernels, as /proc/cpuinfo spells them.
CPU_FEATURES = ("sse4_2", "avx", "avx2", "fma", "avx512f", "avx512_bf16", "amx_tile", "asimd", "sve", "bf16")
_LIBRARY = re.compile(r"\w[\w+.-]{0,150}\.so(\.[0-9]+)*", re.ASCII)


class _Gpu(NamedTuple):
    architecture: str
    memory_mib: int = 0  # 0 if it is not known
    is_integrated: bool = False


def _run(*command: str) -> str:
    try:
        process = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return process.stdout.decode("utf-8", "replace") if process.returncode == 0 else ""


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
    if cpu == "amd64":
        cpu = "x86_64"
    return "{}-{}{}".format(system, cpu, "" if sys.maxsize > 2**32 else "-32bit")


def python_version() -> str:
    return "%d.%d.%d" % sys.version_info[:3] + ("t" if sysconfig.get_config_var("Py_GIL_DISABLED") else "")


def glibc() -> Optional[str]:
    # platform.libc_ver would not do: before Python 3.8 it reports what Python was linked against.
    if sys.platform != "linux":
        return None
    try:
        version = os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (OSError, ValueError):  # another C library, such as musl
        return None
    match = re.match(r"glibc ([0-9]+\.[0-9]+)", version)
    return match.group(1) if match else None


def glibcxx(library_path: Optional[str] = None) -> Optional[str]:
    """The newest symbol version in the libstdc++ that the loader would take."""
    if library_path is None:
        library_path = os.environ.get("LD_LIBRARY_PATH", "")
    folders = [folder for folder in library_path.split(":") if folder]
    for folder in [*folders, "/usr/lib/{}-linux-gnu".format(platform.machine()), "/usr/lib64", "/usr/lib"]:
        versions = re.findall(r"GLIBCXX_(3\.4[.0-9]*)", _read(os.path.join(folder, "libstdc++.so.6")))
        if versions:
            return str(max(versions, key=_numbers))
    return None


def macos() -> Optional[str]:
    if sys.platform != "darwin":
        return None
    # platform.mac_ver answers 10.16 on every newer system when Python was built with an old SDK.
    return _run("sw_vers", "-productVersion").strip() or None


def pythons() -> Dict[str, str]:
    """The version of each Python 3 on PATH, by its path."""
    paths = [shutil.which(name) for name in ["python3", "python"] + ["python3.%d" % minor for minor in range(6, 21)]]
    if os.name == "nt":
        paths += re.findall(r"(?im)([a-z]:\\.*python\.exe)", _run("py", "-0p"))
    versions = {sys.executable: python_version()}
    for path in filter(None, paths):
        if os.path.realpath(path) not in map(os.path.realpath, versions):
            version = _run(path, "-c", _PYTHON).strip()
            if re.fullmatch(r"3\.[0-9]+\.[0-9]+t?", version):
                versions[path] = version
    return versions


def _ask_nvidia(field: str) -> List[Tuple[str, str]]:
    """For each card, the driver's version and the field."""
    output = _run("nvidia-smi", "--query-gpu=driver_version," + field, "--format=csv,noheader")
    return re.findall(r"(?m)^([0-9.]+), *([^\s\[].*?)\s*$", output)  # a field that it lacks is "[N/A]"


def _nvidia() -> Tuple[List[_Gpu], Optional[str]]:
    # Drivers before 510 do not know compute_cap; the name then stands in for it.
    rows = _ask_nvidia("compute_cap") or _ask_nvidia("name")
    if not rows:
        return [], None
    architectures = [re.sub(r"^([0-9]+)\.([0-9])$", r"sm_\1\2", answer) for _, answer in rows]
    memories = [_numbers(answer)[0] for _, answer in _ask_nvidia("memory.total") if answer.endswith("MiB")]
    if len(memories) != len(architectures):
        memories = [0] * len(architectures)
    return [_Gpu(*card) for card in zip(architectures, memories)], rows[0][0]


def _jetson(sysfs: str) -> List[_Gpu]:
    """Older ones have no nvidia-smi."""
    compatible = _read(sysfs + "/firmware/devicetree/base/compatible").split("\0")
    return [_Gpu(architecture) for chip, architecture in _TEGRAS.items() if "nvidia," + chip in compatible]


def _amd(sysfs: str) -> List[_Gpu]:
    cards = []
    for node in sorted(glob.glob(sysfs + "/class/kfd/kfd/topology/nodes/*")):
        version = re.search(r"gfx_target_version ([1-9][0-9]*)", _read(node + "/properties"))
        if not version:  # a processor
            continue
        number = int(version.group(1))
        architecture = "gfx%d%x%x" % (number // 10000, number // 100 % 100, number % 100)
        size = re.search(r"size_in_bytes ([0-9]+)", _read(node + "/mem_banks/0/properties"))
        memory_mib = int(size.group(1)) // 2**20 if size else 0
        cards.append(_Gpu(architecture, memory_mib, is_integrated=architecture in INTEGRATED_GPUS))
    return cards


def _intel(sysfs: str) -> List[_Gpu]:
    if os.name == "nt":
        names = _run("powershell", "-NoProfile", "-Command", "(Get-CimInstance Win32_VideoController).Name")
        # Only the cards have a model such as A770 or B60 in their names, but for Panther Lake's B370 and B390.
        models = re.findall(r"Intel.*Arc(.*)", names)
        return [_Gpu("xpu", is_integrated=not re.search(r"\b(?!B3[0-9]0)[AB][0-9]{2,3}", model)) for model in models]
    cards = []
    for device in glob.glob(sysfs + "/class/drm/card*/device"):
        device_id = _read(device + "/device") if _read(device + "/vendor").strip() == "0x8086" else ""
        if _INTEL_CARDS.match(device_id):
            cards.append(_Gpu("xpu"))
        elif _INTEL_IN_PROCESSORS.match(device_id):
            cards.append(_Gpu("xpu", is_integrated=True))
    return cards


def _for_computing(everything: List[_Gpu]) -> List[_Gpu]:
    """Without the graphics that only drive a screen, unless there is nothing else."""
    cards = [gpu for gpu in everything if not gpu.is_integrated]
    most_memory = max([card.memory_mib for card in cards], default=0)
    display_limit = min(_DISPLAY_CARD_MIB, most_memory // 2)
    return [card for card in cards if not 0 < card.memory_mib <= display_limit] or everything


def gpus(sysfs: str = "/sys") -> Tuple[List[str], Optional[str]]:
    """The kinds of GPU here that are meant for computing, and the NVIDIA driver's version."""
    nvidia, driver = _nvidia()
    cards = _for_computing((_jetson(sysfs) or nvidia) + _amd(sysfs) + _intel(sysfs))
    return sorted({card.architecture for card in cards}), driver


def r_version() -> Optional[str]:
    match = re.search(r"version ([0-9]+\.[0-9]+\.[0-9]+)", _run("Rscript", "--version"))
    return match.group(1) if match else None


def programs(names: Sequence[str]) -> List[str]:
    """Those of *names* that are on PATH."""
    paths = {name: shutil.which(name) for name in names}
    found = [name for name in names if paths[name]]
    if sys.platform == "darwin" and not _run("xcode-select", "-p"):
        # Until Apple's tools are installed, these are stubs that open a dialog.
        stubs = {"/usr/bin/" + name for name in (*COMPILERS, "as", "git", "ld", "make")}
        return [name for name in found if paths[name] not in stubs]
    return found


def compilers() -> Dict[str, str]:
    """The version of each compiler that answers, by its command."""
    versions = {}
    for name in programs(COMPILERS):
        banner = _run(name) if name == "cl" else _run(name, "--version")
        # What is in brackets is the distribution's name for its own build.
        version = re.search(r"(?i)[ v]([0-9]+\.[0-9]+\.[0-9]+)", re.sub(r"\(.*?\)", "", banner))
        if version:
            versions[name] = version.group(1)
    return versions


def has_headers(python: str) -> bool:
    return _run(python, "-c", _HEADERS).strip() == "True"


def _series_with_headers(versions: Dict[str, str]) -> List[str]:
    """Of two Pythons of one series, the first counts."""
    first = {}  # type: Dict[str, str]
    for path, version in versions.items():
        first.setdefault(re.sub(r"\.[0-9]+(t?)$", r"\1", version), path)
    return sorted((series for series, path in first.items() if has_headers(path)), key=_numbers)


def library_paths() -> Dict[str, str]:
    """The file of each 64-bit shared library in the loader's cache."""
    ldconfig = shutil.which("ldconfig", path=os.pathsep.join(["/sbin", "/usr/sbin", *os.get_exec_path()]))
    listed = _run(ldconfig, "-p") if ldconfig else ""
    return dict(reversed(re.findall(r"(?m)^\s+(\S+) \([^)]*(?:x86-64|AArch64)[^)]*\) => (.+)$", listed)))


def libraries(library_path: Optional[str] = None) -> List[str]:
    """The shared libraries that the loader finds, with *library_path* in place of LD_LIBRARY_PATH."""
    if sys.platform != "linux":
        return []
    names = list(library_paths())
    if library_path is None:
        library_path = os.environ.get("LD_LIBRARY_PATH", "")
    for folder in filter(None, library_path.split(":")):
        names += [os.path.basename(path) for path in glob.glob(glob.escape(folder) + "/*.so*") if os.path.exists(path)]
    return sorted({name for name in names if _LIBRARY.fullmatch(name)})


def cpu_features(cpuinfo: str = "/proc/cpuinfo") -> Optional[List[str]]:
    line = re.search(r"(?m)^(?:flags|Features)\s*:(.*)", _read(cpuinfo))
    return [name for name in CPU_FEATURES if name in line.group(1).split()] if line else None


def free_gb() -> Optional[int]:
    sizes = []
    for folder in (os.path.expanduser("~"), os.curdir):
        with contextlib.suppress(OSError):
            sizes.append(shutil.disk_usage(folder).free // 10**9)
    return max(sizes, default=None)


def _system(python_versions: Dict[str, str]) -> Dict[str, Any]:
    working_compilers = compilers()
    return {
        "programs": sorted([*programs(PROGRAMS), *working_compilers]),
        "compilers": working_compilers,
        "python_headers": _series_with_headers(python_versions),
        "cpu_features": cpu_features(),
        "free_gb": free_gb(),
        "libraries": libraries(),
    }


def flags(machine: Dict[str, Any]) -> str:
    words = ["--platform", machine["platform"]]
    for key in ("python", "glibc", "glibcxx", "macos", "driver", "r_version"):
        if machine[key]:
            words += ["--" + key.replace("_", "-"), machine[key]]
    for gpu in machine["gpus"] or ["none"]:
        words += ["--gpu", re.sub(r"[^\w.-]+", "-", gpu)]
    return " ".join(words)


def _libc() -> Optional[str]:
    if sys.platform != "linux":
        return None
    return "glibc" if glibc() else "other"


def describe() -> Dict[str, Any]:
    """This machine, in the form that `--target` reads."""
    versions = pythons()
    running = python_version()
    cards, driver = gpus()
    machine = {
        "platform": platform_name(),
        "python": running if _numbers(running) >= [3, 8] else max(versions.values(), key=_numbers),
        "pythons": versions,
        "glibc": glibc(),
        "glibcxx": glibcxx(),
        "libc": _libc(),
        "macos": macos(),
        "gpus": cards,
        "driver": driver,
        "r_version": r_version(),
    }  # type: Dict[str, Any]
    machine["flags"] = flags(machine)
    machine["system"] = _system(versions)
    return machine


if __name__ == "__main__":
    description = describe()
    print(json.dumps(description, indent=2))
    print("To copy by hand:\n  " + description["flags"], file=sys.stderr)
