"""Makes a CPU libtorch 2.0.1, with the old C++ ABI, out of wheels on PyPI.

    python3 .ci/make_libtorch.py OUTPUT.zip

The tests build a C++ program against it, and load it into R torch 0.13.0. The wheel is a CUDA build, so the parts that
need a GPU are left out, and CMake is told that they were never built.
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

# libtorch_cpu.so links to a library in each of NVIDIA's two.
WHEELS = ["torch==2.0.1", "nvidia-cuda-cupti-cu11==11.7.101", "nvidia-cuda-runtime-cu11==11.7.99"]
LIBRARY = re.compile(r".*/lib/(libtorch_cpu|libc10|libgomp-\w+|libcupti|libcudart)\.so[.0-9]*")
HEADER_OR_CMAKE = re.compile(r"torch/(include|share)/.*[^/]")
# For each of CMake's files, patterns and what takes their place.
WITHOUT_CUDA = {
    "TorchConfig.cmake": [(r"if\(ON\)(?=\s+if\(MSVC\))", "if(OFF)")],
    "Caffe2Config.cmake": [(r"if\(ON\)(?=(\s+#.*)*\s+set\(CAFFE2_USE_CUDA)", "if(OFF)")],
    "Caffe2Targets.cmake": [(";torch_cuda_library", "")],
    "Caffe2Targets-release.cmake": [(r"list\(APPEND _IMPORT_CHECK_TARGETS \w+_cuda \)", "")],
}


def download(folder: Path) -> list[Path]:
    target = ["--only-binary", ":all:", "--python-version", "3.11", "--platform", "manylinux1_x86_64"]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(folder), *target]
    subprocess.run([*command, *WHEELS], check=True)
    return sorted(folder.glob("*.whl"))


def without_cuda(filename: str, content: bytes) -> bytes:
    for pattern, replacement in WITHOUT_CUDA.get(filename, []):
        content, count = re.subn(pattern.encode(), replacement.encode(), content)
        if not count:
            sys.exit(f"{filename} has nothing like {pattern}")
    return content


def members_of(wheel: Path) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            filename = name.rpartition("/")[2]
            if LIBRARY.fullmatch(name):
                yield f"lib/{filename}", archive.read(name)
            elif HEADER_OR_CMAKE.fullmatch(name):
                yield name.removeprefix("torch/"), without_cuda(filename, archive.read(name))


def empty_libtorch(cpu_library: bytes, folder: Path) -> bytes:
    """libtorch.so only gathers the others, and the wheel's would bring in CUDA's."""
    (folder / "libtorch_cpu.so").write_bytes(cpu_library)
    command = ["gcc", "-shared", "-o", "libtorch.so", "-Wl,-soname,libtorch.so", "-Wl,-rpath,$ORIGIN"]
    subprocess.run([*command, "-Wl,--no-as-needed", "-L.", "-ltorch_cpu"], cwd=folder, check=True)
    return (folder / "libtorch.so").read_bytes()


def make_libtorch(output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        members = dict(member for wheel in download(Path(folder)) for member in members_of(wheel))
        members["lib/libtorch.so"] = empty_libtorch(members["lib/libtorch_cpu.so"], Path(folder))
    members["build-version"] = b"2.0.1+cpu\n"

    partial = output.with_suffix(".partial")
    with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(f"libtorch/{name}", content)
    partial.rename(output)


if __name__ == "__main__":
    make_libtorch(Path(sys.argv[1]))
