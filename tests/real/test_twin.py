"""Twins that are made of real conda-forge packages."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from bundler.components.twin import hardware
from bundler.target import probe
from tests.fakes.archives import Archive, tarred, wheel
from tests.helpers import notes, shell, versions

pytestmark = [pytest.mark.real, pytest.mark.system]

RHEL8 = {"platform": "linux-x86_64", "python": "3.11", "glibc": "2.28", "glibcxx": "3.4.25"}


@pytest.fixture
def rehearse(fetch):
    """Rehearse a job beside one empty package."""
    app = wheel("app").save(Path("links"))

    def run(source, *flags, **options):
        Path("job.py").write_text(source)
        return fetch("none", app, "--rehearse-script", "job.py", *flags, **options)

    return run


def probed(**system):
    Path("target.json").write_text(json.dumps({**RHEL8, "system": system}))
    return ["--target", "target.json"]


LOOKS_AROUND = """
import ctypes, ctypes.util, multiprocessing, os, pwd, re, shutil, socket, subprocess, sys, sysconfig
assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc {glibc}"
ctypes.CDLL("libstdc++.so.6"), ctypes.CDLL("libz.so.1"), ctypes.CDLL(ctypes.util.find_library("m"))
loaded = re.search(r"/\\S*libstdc\\S*", open("/proc/self/maps").read())[0]
assert max(map(int, re.findall(rb"GLIBCXX_3\\.4\\.(\\d+)", open(loaded, "rb").read()))) == {glibcxx}
assert sys.version.startswith("{python}.") and not os.path.exists(sysconfig.get_path("include") + "/Python.h")
assert not any(map(shutil.which, ["git", "gcc", "perl"])) and not ctypes.util.find_library("gomp")
assert not any(map(os.path.exists, {hosts_files!r})) and not os.access("/usr/bin", os.W_OK)
assert len([name for name in os.listdir("/proc") if name.isdigit()]) < 5
assert os.getuid() and pwd.getpwuid(os.getuid()) and not os.listdir(os.path.expanduser("~"))
assert subprocess.check_output("echo a | sed s/a/b/ | awk 1 | grep b", shell=True) == b"b\\n"
server = socket.create_server((socket.gethostname(), 0))
socket.create_connection(server.getsockname())
multiprocessing.Lock()
"""


@pytest.mark.parametrize(
    ("preset", "glibc", "glibcxx", "python"), [("rhel8", "2.28", 25, "3.11"), ("centos7", "2.17", 19, "3.8")]
)
def test_a_job_sees_the_targets_system_and_nothing_of_the_host(rehearse, preset, glibc, glibcxx, python):
    hosts_files = [__file__, sys.executable, os.path.abspath("job.py"), "/etc/machine-id", "/sys/class/net"]
    source = LOOKS_AROUND.format(glibc=glibc, glibcxx=glibcxx, python=python, hosts_files=hosts_files)

    (record,) = rehearse(source, "--target", preset).json["rehearsals"]

    assert (record["twin"], record["not_proved"]) == (True, [])
    assert f"glibc {glibc}" in record["host"]


def test_a_job_that_reads_a_file_of_the_users_fails_and_names_it(rehearse, monkeypatch, tmp_path):
    home = tmp_path / "alice"
    home.mkdir()
    (home / "rows.csv").write_text("1,2")
    monkeypatch.setenv("HOME", str(home))

    for path in (str(home / "rows.csv"), "~/rows.csv"):
        error = rehearse(f"import os; open(os.path.expanduser({path!r}))", "--target", "rhel8", code=3).err
        assert re.search(r"it reads \S*/rows.csv, which is on this host.*--add", error)
        assert "Trying" not in error


def test_what_the_probe_saw_is_stood_in_for_and_install_looks_for_it_again(rehearse, bundle, monkeypatch):
    source = "import ctypes, subprocess; subprocess.run(['make', '--version'], check=True); ctypes.CDLL('libnuma.so.1')"
    target = probed(programs=["ffmpeg", "make"], libraries=["libGL.so.1", "libnuma.so.1"])

    manifest = rehearse(source, *target).json

    assert versions(manifest) == {"app": "1.0"}
    assert manifest["rehearsals"][0]["twin"]
    used = manifest["environments"][0]["needs"]["from_system"]
    assert (used["programs"], used["libraries"]) == (["make"], ["libnuma.so.1"])
    monkeypatch.setenv("PATH", "")
    assert "this machine lacks make" in bundle("install", "b", "--venv", "v").err


def test_a_program_with_no_stand_in_is_the_hosts_and_the_users_files_stay_hidden(rehearse):
    source = (
        f"import os, subprocess; subprocess.run(['ssh', '-V'], check=True); assert not os.path.exists({__file__!r})"
    )

    (record,) = rehearse(source, *probed(programs=["ssh"])).json["rehearsals"]

    assert not record["twin"]
    assert record["not_proved"] == [
        "that it does without this host's libraries: conda-forge has nothing to stand in for ssh"
    ]


def test_a_gpus_devices_and_driver_are_passed_in(rehearse, monkeypatch):
    Path("nvidia0").write_text("a device")
    driver = Path("libcuda.so.1").absolute()
    shell("gcc", "-shared", "-nostdlib", "-Wl,-soname,libcuda.so.1", "-o", driver, "-xc", os.devnull)
    monkeypatch.setattr(hardware, "gpu_devices", lambda: [Path("nvidia0").absolute()])
    monkeypatch.setattr(probe, "library_paths", lambda: {"libcuda.so.1": str(driver), "libGL.so.1": str(driver)})
    source = (
        f"import ctypes.util; open({os.path.abspath('nvidia0')!r}); ctypes.CDLL(ctypes.util.find_library('cuda'))\n"
        "assert ctypes.util.find_library('cuda') and not ctypes.util.find_library('GL')"
    )
    assert rehearse(source, "--target", "rhel8").json["rehearsals"][0]["twin"]


SETUP = """
import os
from setuptools import Extension, setup
assert not os.path.exists({hosts_file!r})
module = Extension("fast", ["fast.cpp"], libraries=["yaml"], optional={optional})
setup(name="fast", version="1.0", ext_modules=[module])
"""
# std::to_chars of a double came with GCC 11's libstdc++, and strtol's symbol changed in glibc 2.38.
EXTENSION = """
#include <Python.h>
#include <charconv>
#include <yaml.h>
static PyObject *half(PyObject *, PyObject *text) {
    char digits[32] = {};
    std::to_chars(digits, digits + 31, strtol(PyUnicode_AsUTF8(text), nullptr, 10) / 2.0);
    return Py_BuildValue("ss", digits, yaml_get_version_string());
}
static PyMethodDef methods[] = {{"half", half, METH_O, __FILE__}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_fast() { return PyModule_Create(&module); }
"""


def extension(*, optional=False):
    files = {"fast-1.0/setup.py": SETUP.format(hosts_file=__file__, optional=optional), "fast-1.0/fast.cpp": EXTENSION}
    return Archive("fast-1.0.tar.gz", tarred(files)).save(Path("links"))


@pytest.fixture
def bare_machine(tool):
    """Run a script in a root with glibc 2.28 and a shell, which is made here without the product's help."""
    sysroot, tools = tool("bare/x86_64-conda-linux-gnu/sysroot"), tool("bare")
    commands = Path("commands").absolute()
    commands.mkdir()
    for name in ("cat", "chmod", "df", "dirname", "env", "ln", "mkdir", "rm", "sha256sum", "tail", "uname"):
        (commands / name).symlink_to(f"/opt/bin/{name}")
    (commands / "sh").symlink_to("/opt/bin/bash")

    def run(script):
        mounts = ["--ro-bind", sysroot / "lib64", "/lib64", "--ro-bind", tools, "/opt", "--ro-bind", commands, "/bin"]
        mounts += ["--symlink", "/bin", "/usr/bin", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        mounts += ["--ro-bind", "/sys", "/sys", "--bind", os.getcwd(), "/home/me", "--chdir", "/home/me"]
        variables = {"PATH": "/bin", "HOME": "/home/me", "USER": "me"}
        return shell(tools / "bin/bwrap", "--unshare-all", *mounts, "sh", "-ec", script, env=variables)

    return run


def test_an_extension_is_built_for_the_targets_python_and_glibc_and_loads_there(fetch, bare_machine, shared_cache):
    target = ["--target", "rhel8", "--python", "3.12", "--build-sdists"]
    assert "add `--with yaml`" in fetch("none", extension(), *target, code=3).err

    # It would build without its module, if it were left with no compiler.
    manifest = fetch("none", extension(optional=True), *target, "--with", "yaml").json

    (built,) = Path("b/wheels").iterdir()
    assert built.name == "fast-1.0-cp312-cp312-linux_x86_64.whl"
    assert not notes(manifest, warning=True)
    bare_machine("sh b/install.sh --venv v")
    assert bare_machine("v/bin/python -c 'import fast; print(fast.half(\"5\"))'").out.startswith("('2.5', '0.")
    assert os.fsencode(shared_cache) not in next(Path("v/lib").rglob("fast*.so")).read_bytes()


def test_libraries_that_wheels_link_to_or_open_travel_from_a_plain_fetch_and_load(fetch, bare_machine, shared_cache):
    wanted = ["lightgbm", "python-magic", "pyzbar", "cairocffi"]
    manifest = fetch("none", *wanted, "--with", "python", "--target", "rhel8", "--python", "3.12").json

    assert not notes(manifest, warning=True)
    bare_machine("sh b/install.sh --venv v")
    bare_machine("v/bin/python -c 'import lightgbm, magic, pyzbar.pyzbar, cairocffi; magic.from_buffer(\"a\")'")


NEEDS_EVERYTHING = """
import subprocess, wave
import cv2, torch
subprocess.run(["git", "init", "--quiet", "repository"], check=True)
with wave.open("tone.wav", "wb") as tone:
    tone.setparams((1, 2, 8000, 0, "NONE", ""))
    tone.writeframes(bytes(range(200)))
samples = subprocess.check_output(["ffmpeg", "-v", "error", "-i", "tone.wav", "-f", "s16le", "-"])
assert samples == bytes(range(200))
print(cv2.flip(torch.eye(2).numpy(), 0)[0, 1], torch.compile(lambda x: x + 1)(torch.ones(2)).sum().item())
"""


def test_one_command_carries_a_job_that_needs_git_libgl_ffmpeg_and_a_compiler(fetch, bare_machine, tool):
    Path("job.py").write_text(NEEDS_EVERYTHING)
    torch = tool("torch-cpu/torch-*.whl")

    manifest = fetch("cpu", torch, "opencv-python", "--target", "rhel8", "--rehearse-script", "job.py").json

    assert manifest["rehearsals"][0]["twin"]
    bare_machine("sh b/install.sh --venv v")
    shutil.rmtree("b")
    assert bare_machine("v/bin/python job.py").out == "1.0 4.0\n"
