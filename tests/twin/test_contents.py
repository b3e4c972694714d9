"""What a twin holds at first, and what a failure adds to it."""

import pytest

from bundler.catalog import machines
from bundler.catalog.twin import twin_packages
from bundler.components.twin import hardware
from bundler.components.twin.contents import Runtime, TwinContents, contents_after, differences, first_contents
from bundler.system.text import numbers
from bundler.target import probe
from bundler.target.model import Needs, ProbedSystem, SystemParts, Target


def linux(glibc, glibcxx=None, **system):
    return Target("linux-x86_64", "3.11", glibc, glibcxx, system=ProbedSystem(**system))


def missing(version, user="/env/lib/python3.11/site-packages/app/_c.so"):
    return f"ImportError: /lib64/libx.so.6: version `{version}' not found (required by {user})"


@pytest.mark.parametrize("name", machines.presets())
def test_every_preset_has_a_twin_that_is_not_newer(name):
    preset = machines.presets()[name]
    target = linux(preset["glibc"], preset["glibcxx"])
    contents = first_contents(target, Needs())
    assert numbers(contents.runtime.glibc) <= numbers(target.glibc)
    assert contents.runtime.glibcxx == target.glibcxx
    assert not list(differences(contents, target))


@pytest.mark.parametrize(
    ("target", "needs", "runtime", "left_open"),
    [
        (linux("2.31", "3.4.28"), Needs(glibc="2.28"), Runtime("2.28", "3.4.28"), ""),
        (linux("2.31", "3.4.28"), Needs(glibc="2.31"), Runtime("2.34", "3.4.28"), "on glibc 2.31"),
        (linux("2.28", "3.4.26"), Needs(glibcxx="3.4.26"), Runtime("2.28", "3.4.28"), "on GLIBCXX_3.4.26"),
        (linux("2.28"), Needs(), Runtime("2.28", "3.4.25"), ""),
        (linux("2.12"), Needs(), Runtime("2.17", "3.4.19"), "on glibc 2.12"),
        (linux("2.41", "3.4.33"), Needs(glibc="2.41"), None, ""),
    ],
)
def test_a_twin_is_newer_than_its_target_only_if_it_must_be_and_then_says_so(target, needs, runtime, left_open):
    contents = first_contents(target, needs)
    assert contents.runtime == runtime
    said = " ".join(differences(contents, target))
    assert left_open in said if left_open else not said


@pytest.mark.parametrize(
    ("target", "version", "runtime"),
    [
        (linux("2.31", "3.4.28"), "GLIBC_2.29", Runtime("2.34", "3.4.28")),
        (linux("2.31", "3.4.28"), "GLIBC_2.32", Runtime("2.28", "3.4.28")),
        (linux("2.41", "3.4.33"), "GLIBC_2.40", None),
        (linux("2.28", "3.4.25"), "GLIBCXX_3.4.26", Runtime("2.28", "3.4.25")),
        (linux("2.28", "3.4.25"), "CXXABI_1.3.13", Runtime("2.28", "3.4.25")),
        (linux("2.28", "3.4.27"), "GLIBCXX_3.4.26", Runtime("2.28", "3.4.28")),
        (linux("2.28", "3.4.27"), "CXXABI_1.3.12", Runtime("2.28", "3.4.28")),
        (linux("2.28"), "GLIBCXX_3.4.30", Runtime("2.28", "3.4.30")),
    ],
)
def test_it_goes_up_for_a_symbol_version_that_the_target_has_and_for_no_other(target, version, runtime):
    assert contents_after(first_contents(target, Needs()), target, [], missing(version)).runtime == runtime


def test_a_stand_in_may_have_a_newer_libstdcxx_and_a_wheel_may_not():
    target = linux("2.28", "3.4.25", programs=("g++",))
    contents = TwinContents(Runtime("2.28", "3.4.25"), SystemParts(("g++",)))
    compiled = missing("GLIBCXX_3.4.29", "/tmp/torchinductor/kernel.so")
    assert contents_after(contents, target, [], compiled).runtime.glibcxx == "3.4.29"
    assert contents_after(contents, target, [], missing("GLIBCXX_3.4.29")) == contents


@pytest.mark.parametrize(
    ("called", "errors", "expected"),
    [
        (["git"], "", SystemParts(("git",))),
        (["g++"], "", SystemParts(("g++",), python_headers=True)),
        ([], "libGL.so.1: cannot open shared object file", SystemParts(libraries=("libGL.so.1",))),
        ([], "libEGL.so.1: cannot open shared object file", SystemParts()),
        ([], "OSError: sndfile library not found", SystemParts(libraries=("libsndfile.so.1",))),
        ([], "  File sndfile.py\nValueError: libc.so.6 has nothing to do with it", SystemParts()),
    ],
)
def test_only_what_the_probe_saw_and_the_run_wanted_is_stood_in_for(called, errors, expected):
    libraries = ("libGL.so.1", "libc.so.6", "libsndfile.so.1")
    target = linux("2.28", programs=("ffmpeg", "g++", "git"), libraries=libraries, python_headers=("3.11",))
    assert contents_after(first_contents(target, Needs()), target, called, errors).stood_in == expected


def test_torch_is_held_to_the_targets_instruction_sets(monkeypatch):
    monkeypatch.setattr(probe, "platform_name", lambda: "linux-x86_64")
    monkeypatch.setattr(probe, "cpu_features", lambda: ["sse4_2", "avx", "avx2", "fma", "avx512f"])
    recent, old = linux("2.28", cpu_features=("sse4_2", "avx", "avx2", "fma")), linux("2.28", cpu_features=("sse4_2",))

    assert hardware.cpu_variables(linux("2.28")) == {}
    assert hardware.cpu_variables(recent)["ATEN_CPU_CAPABILITY"] == "avx2"
    assert hardware.cpu_variables(old)["ATEN_CPU_CAPABILITY"] == "default"
    assert not list(hardware.differences(recent))
    assert "without avx, avx2 and fma" in next(hardware.differences(old))


@pytest.mark.parametrize(
    ("header", "package"), [("portaudio.h", "portaudio"), ("libavcodec/avcodec.h", "ffmpeg"), ("own.h", None)]
)
def test_a_header_is_traced_to_its_package(header, package):
    assert twin_packages().build.package_with(header) == package
