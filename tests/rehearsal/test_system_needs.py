"""Which program or library a failed step wanted. The messages are those of the real packages."""

import pytest

from bundler.format.manifest import Environment, SystemNeed
from bundler.rehearsal.steps import Raised, StepReport
from bundler.rehearsal.system_needs import fixes_for, hint_for
from bundler.target.model import Needs, Target

IN_SUBPROCESS = [("job.py", 1), ("/usr/lib/python3.11/subprocess.py", 1950)]


def environment(platform="linux-x86_64", gpu_vendor=None, met=()):
    return Environment("e", "wheels", "cpu", Target(platform), Needs(gpu_vendor=gpu_vendor), (), system_needs=met)


def failed(line, frames=(), output=""):
    kind, _, message = line.partition(": ")
    return StepReport("run job.py", "failed", errors=[Raised(kind, message, list(frames))], output=output)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (failed("FileNotFoundError: [Errno 2] No such file or directory: 'ffmpeg'", IN_SUBPROCESS), "ffmpeg"),
        (failed("FileNotFoundError: [Errno 2] No such file or directory: 'g++'", IN_SUBPROCESS), "compiler"),
        (failed("FileNotFoundError: [Errno 2] No such file or directory: 'file'", [("job.py", 1)]), None),
        (failed("InductorError: InvalidCxxCompiler: No working C++ compiler found in cpp.cxx"), "compiler"),
        (failed("CppCompileError: Output:\ng++: error: unrecognized command line option '-std=c++20'"), "compiler"),
        (
            failed("RuntimeError: Error building extension\nfatal error: Python.h: No such file or directory"),
            "compiler",
        ),
        (failed("RuntimeError: Error building extension\n/bin/sh: 1: c++: not found\nninja: stopped"), "compiler"),
        (failed("RuntimeError: Ninja is required to load C++ extensions (pip install ninja to get it)"), "ninja"),
        (failed("ImportError: Failed to initialize: Bad git executable."), "git"),
        (failed("ExecutableNotFound: failed to execute PosixPath('dot'), make sure the Graphviz"), "dot"),
        (failed("CalledProcessError: Command 'git rev-parse HEAD' returned non-zero exit status 127."), "git"),
        (failed("SystemExit: 127. env: ‘perl’: No such file or directory"), "perl"),  # noqa: RUF001
        (failed("AssertionError: ", output="sh: line 1: sox: command not found\nTraceback"), "sox"),
        (failed("ImportError: Unable to find zbar shared library"), "libzbar.so.0"),
        (failed("OSError: libsndfile.so: cannot open shared object file: No such file"), "libsndfile.so"),
        (failed("ImportError: libmpi.so.40: cannot open shared object file"), None),
        (failed("OSError: CUDA_HOME environment variable is not set."), None),
    ],
)
def test_what_is_added(step, name):
    assert [need.name for need in fixes_for(step, environment())] == ([name] if name else [])


def test_nvcc_is_added_only_for_a_cuda_backend_and_no_compiler_for_windows():
    (need,) = fixes_for(failed("OSError: CUDA_HOME environment variable is not set."), environment(gpu_vendor="nvidia"))
    assert need.name == "nvcc"
    assert not fixes_for(failed("InvalidCxxCompiler: Compiler: cl is not found."), environment("windows-x86_64"))


def test_a_command_that_the_job_did_without_does_not_hide_the_real_fault():
    assert hint_for(failed("KeyError: 'x'", output="sh: 1: nvidia-smi: not found\n"), environment()) is None


def test_what_travels_already_is_not_added_again():
    step, carrying = failed("ImportError: Bad git executable"), SystemNeed("program", "git", "", carried_by=("git",))
    assert not fixes_for(step, environment(met=(carrying,)))
    assert "git travels, and yet" in hint_for(step, environment(met=(carrying,)))
