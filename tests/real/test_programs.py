"""Real conda-forge packages, on a machine that has next to nothing."""

import io
import json
import math
import os
import shlex
import shutil
import struct
import sys
import tarfile
import wave
from importlib import resources
from pathlib import Path
from subprocess import check_output

import pytest

from tests.fakes.archives import family_wheel, wheel, zipped
from tests.helpers import AIR_GAP, LINUX, ROOT, flip, notes, shell

pytestmark = [pytest.mark.real, pytest.mark.system]

BASE_TOOLS = ("sh", "cat", "chmod", "df", "dirname", "env", "ln", "mkdir", "rm", "sha256sum", "tail", "uname")
FORMAT_1 = "7eea397"
CERTUTIL = """
import _sha256, sys
print(f"SHA256 hash of {sys.argv[2]}:")
print(_sha256.sha256(open(sys.argv[2], "rb").read()).hexdigest())
print("CertUtil: -hashfile command completed successfully.")
"""
# In a mount namespace: covers the system's libraries with links to all but those of a desktop, and runs $1.
WITHOUT_GRAPHICS = """
system=/usr/lib/x86_64-linux-gnu script=$1
mkdir all some
mount --bind $system all
ln -s $(ls -d "$PWD"/all/* | grep -Ev '/lib(GL|glib|gthread|X|xcb)[^/]*$') some
mount --bind some $system
exec env -i sh -ec "$script"
"""
KERNEL = """
#include <cuda_fp16.h>
#include <cub/cub.cuh>
__global__ void twice(__half* x) { x[threadIdx.x] += x[threadIdx.x]; }
extern "C" int version() { int number; cudaRuntimeGetVersion(&number); return CUDART_VERSION; }
"""
# As torch's cpp_extension does it.
BUILD_KERNEL = """
import ctypes, os, subprocess
home = os.environ["CUDA_HOME"]
subprocess.check_call([home + "/bin/nvcc", "-arch=sm_80", "-Xcompiler", "-fPIC", "-c", "kernel.cu"])
subprocess.check_call(["c++", "-shared", "kernel.o", f"-L{home}/lib64", "-lcudart", "-o", "kernel.so"])
print(ctypes.CDLL("./kernel.so").version())
"""
STANDARD_LIBRARY = """
import ctypes, curses, sqlite3, ssl, sys, zoneinfo
curses.setupterm("xterm"), zoneinfo.ZoneInfo("Asia/Tokyo"), sqlite3.connect(":memory:").execute("select 1")
print(sys.base_prefix, ssl.create_default_context().cert_store_stats()["x509_ca"] > 100, sep="\\n")
"""


def on_a_bare_machine(script, *arguments, more_tools=()):
    """With no network, no variables, and only base tools on PATH. The folder `stick`, if there, is read-only."""
    tools = Path("tools").absolute()
    if not tools.exists():
        tools.mkdir()
        for name in (*BASE_TOOLS, *more_tools):
            (tools / name).symlink_to(shutil.which(name))
    mount = 'if [ -d stick ]; then mount --bind stick stick; mount -o remount,ro,noexec,bind stick; fi; exec "$@"'
    bare = ["env", "-i", f"PATH={tools}", f"HOME={os.getcwd()}", "sh", "-ec", script, "-", *arguments]
    return shell(*AIR_GAP, "--mount", "sh", "-ec", mount, "-", *bare)


def test_cu117_installs_and_computes_where_there_is_no_python(fetch):
    fetch("cu117", "--with", "python", *LINUX, o="stick")

    outcome = on_a_bare_machine('sh stick/install.sh --venv "my env" --json').json
    assert [step["name"] for step in outcome["check"] if step["status"] != "ok"] in ([], ["GPU kernel"])
    assert not on_a_bare_machine('sh stick/install.sh --venv "my env" --json --no-check').json["changed"]
    shutil.rmtree("stick")

    def python(code):
        return on_a_bare_machine('. "my env/bin/activate"; python -c "$1"', code).out.splitlines()

    assert python("import torch; print(torch.__version__, torch.ones(3).sum().numpy())") == ["2.0.1+cu117 3.0"]
    assert python(STANDARD_LIBRARY) == [str(Path("my env/programs").absolute()), "True"]


def test_ffmpeg_decodes_and_opencv_finds_its_libgl(fetch):
    manifest = fetch("none", "opencv-python==4.10.0.84", "--with", "ffmpeg,libgl,libglib", *LINUX, o="stick").json
    assert "libGL" not in notes(manifest)
    samples = struct.pack("<8000h", *(int(9000 * math.sin(number / 5)) for number in range(8000)))
    with wave.open("tone.wav", "wb") as tone:
        tone.setparams((1, 2, 8000, 0, "NONE", ""))
        tone.writeframes(samples)

    on_a_bare_machine("sh stick/install.sh --venv v")
    shutil.rmtree("stick")

    on_a_bare_machine(". v/bin/activate; ffmpeg -i tone.wav tone.flac; ffmpeg -i tone.flac -f s16le tone.raw")
    assert Path("tone.raw").read_bytes() == samples
    loaded = on_a_bare_machine(""". v/bin/activate; python -c 'import cv2; print(open("/proc/self/maps").read())'""")
    assert "libGL.so.1" in loaded.out


def test_opencv_imports_from_a_plain_fetch_with_no_libgl_on_the_machine_and_no_activation(fetch):
    fetch("none", "opencv-python==4.10.0.84", *LINUX, o="stick")
    importing = "v/bin/python -c 'import cv2; print(open(\"/proc/self/maps\").read())'"
    script = f"{sys.executable} stick/install.pyz install --venv v; {importing}"

    loaded = shell(*AIR_GAP, "--mount", "sh", "-ec", WITHOUT_GRAPHICS, "-", script)

    assert str(Path("v/programs/lib/libGL.so.1").absolute()) in loaded.out


def test_a_cuda_kernel_compiles_for_sm_80_where_there_is_no_compiler(fetch, tmp_path):
    """Empty wheels stand in for torch and for NVIDIA's libraries, which are gigabytes."""
    libraries = [wheel(f"nvidia-{name}-cu12", "12.0") for name in ("cublas", "curand", "cusolver", "cusparse")]
    stand_ins = [each.save(tmp_path / "wheels") for each in (family_wheel("torch", "2.7.0+cu126", "cu126"), *libraries)]
    fetch("cu126", *stand_ins, "--with", "nvcc", "--target", "rhel8", o="stick")
    Path("kernel.cu").write_text(KERNEL)

    on_a_bare_machine('sh stick/install.sh --venv "my env" --no-check')

    assert on_a_bare_machine('"my env/bin/python" -c "$1"', BUILD_KERNEL).out.split() == ["12060"]
    assert b"sm_80" in Path("kernel.so").read_bytes()
    checked = on_a_bare_machine('"my env/bin/python" stick/install.pyz check --venv "my env" --json || true').out
    assert {"name": "compile and load C++", "status": "ok", "detail": ""} in json.loads(checked)["check"]


def test_r_packages_compile_and_run_where_there_is_no_r_and_no_compiler(bundle, r_world, shared_cache, tmp_path):
    r_world.add_working_release(tmp_path / "c", backend="cpu")
    request = ["cpu", "torch==0.13.0", "--kind", "r", "--with", "r-base", "--cache-dir", shared_cache]
    flags = [flag for flag in r_world.flags if flag != "--no-installer"]
    manifest = bundle("fetch", *request, *flags, "--json", "-o", "stick").json
    assert "compiler" not in notes(manifest)
    assert "install.R" not in Path("stick/README.txt").read_text()

    install = "sh stick/install.sh --r-library r --json"
    assert on_a_bare_machine(install, more_tools=["cp", "mv"]).json["check"][0]["status"] == "ok"
    shutil.rmtree("stick")
    code = "cat(middle::quadruple(2), torch::torch_tensor(c(1, 2, 3))$sum())"
    assert on_a_bare_machine('. r/programs/activate; Rscript -e "$1"', code).out == "8 6"


def test_tesseract_finds_its_languages_and_build_settings_survive_a_space_in_the_path(fetch):
    fetch("none", "six", "--with", "tesseract", "--python", "3.11")
    on_a_bare_machine("sh b/install.sh --venv 'my env'")
    activated = ["sh", "-c", '. "my env/bin/activate"; "$@"', "-"]
    prefix = os.path.abspath("my env/programs")

    assert "eng" in shell(*activated, "tesseract", "--list-langs").out.split()
    assert shell(*activated, "python3-config", "--prefix").out.strip() == prefix
    assert shell(*activated, "krb5-config", "--prefix").out.strip() == prefix
    assert f"-I{prefix}/include/python3.11" in shlex.split(shell(*activated, "python3-config", "--cflags").out)
    flags = shell(*activated, "python", "-c", "import sysconfig; print(sysconfig.get_config_var('LDSHARED'))").out
    assert f"-L{prefix}/lib" in shlex.split(flags)


def fill_gaps_in_wine(python, prefix, monkeypatch):
    """Its certutil and PowerShell do nothing, and micromamba trips over a fault of its C runtime's _wgetenv_s."""
    system = prefix / "drive_c/windows/system32"
    launcher = (resources.files("distlib") / "t64.exe").read_bytes()
    program = launcher + f'#!"Z:{python}" -IS\n'.encode() + zipped({"__main__.py": CERTUTIL})
    (system / "certutil.exe").write_bytes(program)
    shutil.copy(python.with_name("ucrtbase.dll"), system)
    monkeypatch.setenv("WINEDLLOVERRIDES", "certutil.exe=n;ucrtbase=n")


def test_install_cmd_runs_under_wine(fetch, tool, tmp_path, monkeypatch):
    monkeypatch.setenv("WINEPREFIX", str(tmp_path / "wine"))
    monkeypatch.setenv("WINEDEBUG", "-all")
    fetch("none", "six", "--with", "python", "--platform", "windows-x86_64", "--python", "3.11", o="stick")
    wine = [*AIR_GAP, "sh", "-c", 'cat /dev/null | wine "$@"; status=$?; wineserver -w; exit $status', "-"]
    install = [*wine, "cmd", "/c", "stick\\install.cmd", "--venv", "C:\\my env"]
    assert "the files cannot be checked, so they are not run" in shell(*install, code=1).err
    fill_gaps_in_wine(tool("windows-python/python.exe"), tmp_path / "wine", monkeypatch)

    flip("stick/programs/win-64/micromamba.exe", 999)
    assert "micromamba.exe is altered" in shell(*install, code=5).err
    flip("stick/programs/win-64/micromamba.exe", 999)
    shell(*install)
    shell(*wine, "C:\\my env\\Scripts\\python.exe", "stick/install.pyz", "status", "--venv", "C:\\my env")
    shutil.rmtree("stick")
    assert 'set "SSL_CERT_FILE=' in (tmp_path / "wine/drive_c/my env/Scripts/activate.bat").read_text()

    code = "import sqlite3, ssl, sys, zoneinfo; zoneinfo.ZoneInfo('Asia/Tokyo'); print(sys.prefix)"
    for folder, prefix in (("Scripts", "C:\\my env"), ("programs\\conda", "C:\\my env\\programs\\conda")):
        assert shell(*wine, f"C:\\my env\\{folder}\\python.exe", "-c", code).out.strip() == prefix


def test_a_host_that_lacks_the_targets_python_rehearses_with_conda_forges(fetch, monkeypatch):
    monkeypatch.setattr("bundler.target.probe.pythons", dict)
    Path("job.py").write_text("import six, sys; assert sys.version_info[:2] == (3, 9)")

    (record,) = fetch("none", "six", "--python", "3.9", "--rehearse-script", "job.py").json["rehearsals"]

    assert record["passed"] == ["import six", "run job.py"]


def test_the_reader_of_format_1_refuses_format_2_by_its_version():
    if shell("git", "cat-file", "-e", FORMAT_1, cwd=ROOT, code=None).code:
        pytest.skip(f"this clone lacks the commit {FORMAT_1}")
    source = check_output(["git", "archive", FORMAT_1, "bundler", "manifests"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(source)) as archive:
        archive.extractall(filter="data")

    refusal = shell(sys.executable, "-m", "bundler", "verify", ROOT / "tests/format/format-2/base", code=None)

    assert refusal.code != 0
    assert "format 2" in refusal.err
