"""The plan is for the target, whatever the host."""

import json
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import LINUX, filenames, notes, versions


@pytest.mark.parametrize(
    ("platform", "python", "expected"),
    [
        ("linux-x86_64", "3.11", {"gpu-lib"}),
        ("linux-aarch64", "3.8", {"gpu-lib", "backport", "arm"}),
        ("windows-x86_64", "3.11", {"wincolor"}),
        ("windows-x86_64", "3.8", {"wincolor", "backport"}),
        ("macos-arm64", "3.12", {"metal"}),
        ("macos-x86_64", "3.12", {"metal"}),
    ],
)
def test_markers_follow_the_target(pypi, plan, platform, python, expected):
    markers = {
        "gpu-lib": "platform_system == 'Linux'",
        "wincolor": "sys_platform == 'win32' and platform_machine == 'AMD64' and os_name == 'nt'",
        "backport": "python_version < '3.9'",
        "arm": "platform_machine == 'aarch64'",
        "metal": "sys_platform == 'darwin' and platform_release >= '21'",
    }
    pypi.add(wheel("app", requires=[f"{name}; {marker}" for name, marker in markers.items()]), *map(wheel, markers))
    assert set(versions(plan("none", "app", "--platform", platform, "--python", python))) == {"app", *expected}


@pytest.mark.parametrize("tag", ["manylinux_2_17", "manylinux_2_28", "manylinux1", "manylinux2014", "linux"])
def test_every_older_manylinux_is_taken(pypi, plan, tag):
    offered = pypi.add(wheel("lib", tag=f"cp311-cp311-{tag}_x86_64"))
    assert filenames(plan("none", "lib", *LINUX, "--glibc", "2.28")) == [offered.filename]


def test_a_newer_manylinux_is_refused(pypi, fetch):
    pypi.add(wheel("lib", tag="cp311-cp311-manylinux_2_34_x86_64"))
    assert "needs glibc 2.34; the target has 2.28" in fetch("none", "lib", *LINUX, code=3).err


def test_the_best_tag_wins_and_a_build_tag_beats_it(pypi, plan):
    tags = [
        "py3-none-any",
        "cp38-abi3-manylinux1_x86_64",
        "cp311-cp311-manylinux_2_28_x86_64",
        "cp312-cp312-linux_x86_64",
    ]
    pypi.add(*(wheel("lib", tag=tag) for tag in tags))
    assert filenames(plan("none", "lib", *LINUX)) == [f"lib-1.0-{tags[2]}.whl"]
    assert filenames(plan("none", "lib", *LINUX[:3], "3.13")) == [f"lib-1.0-{tags[1]}.whl"]
    assert filenames(plan("none", "lib", *LINUX[:3], "3.13t")) == [f"lib-1.0-{tags[0]}.whl"]
    pypi.add(wheel("lib", build="2", tag=tags[2]), wheel("lib", build="10", tag=tags[2]))
    assert filenames(plan("none", "lib", *LINUX)) == [f"lib-1.0-10-{tags[2]}.whl"]


def test_the_host_only_supplies_defaults_and_says_so(pypi, plan, monkeypatch):
    pypi.add(wheel("app"))
    explicit = plan("none", "app", *LINUX, "--glibc", "2.28")
    monkeypatch.setattr("bundler.target.probe.platform_name", lambda: "linux-aarch64")
    monkeypatch.setattr("bundler.target.probe.glibc", lambda: "2.17")
    assert plan("none", "app", *LINUX, "--glibc", "2.28") == explicit
    assumed = plan("none", "app")
    assert assumed["environments"][0]["target"]["glibc"] == "2.17"
    assert "assumed linux-aarch64" in notes(assumed)
    assert plan("none", "app", *LINUX)["environments"][0]["target"]["glibc"] == "2.28"


def test_flags_override_a_preset(pypi, plan):
    pypi.add(wheel("app"))
    target = plan("none", "app", "--target", "Ubuntu-22.04", "--python", "cp312")["environments"][0]["target"]
    assert (target["glibc"], target["glibcxx"], target["python"]) == ("2.35", "3.4.30", "3.12")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"platform": "linux-x86_64", "python": "3.10", "glibc": "2.30", "gpus": ["sm_80"], "flags": "-"}),
        '{"platform": "linux-x86_64", "python": 3.10, "glibc": 2.30, "gpus": ["A100"]}\r\nTo copy by hand: ...',
        'platform = "linux"\r\npython = 3.10\r\nglibc = 2.30\r\ngpu = "NVIDIA A100-SXM4-80GB"\r\n',
    ],
)
def test_a_target_file_as_people_save_it(pypi, plan, content, encoding):
    pypi.add(wheel("app"))
    Path("target").write_bytes(content.encode(encoding))
    target = plan("none", "app", "--target", "target")["environments"][0]["target"]
    assert (target["platform"], target["python"], target["glibc"], target["gpus"]) == (
        "linux-x86_64",
        "3.10",
        "2.30",
        ["sm_80"],
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--platform", "solaris"], "give --platform linux-x86_64"),
        (["--platform", "macos"], "give --platform"),
        (["--python", "three"], "like 3.11"),
        (["--glibc", "new"], "like 2.28"),
        (["--gpu", "Voodoo"], "like sm_80"),
        (["--driver", "12.4"], "like 525.60.13"),
        (["--target", "rhel99"], "the presets are"),
        (["--exclude-newer", "01/02/2024"], "like 2024-06-30"),
        (["--mirror", "a"], "https://FROM=https://TO"),
        (["--git", "x"], "--kind source"),
    ],
)
def test_a_bad_flag_says_how_to_write_it(fetch, flags, words):
    assert words in fetch("none", "app", *flags, code=2).err


def test_a_preset_says_when_its_python_is_an_add_on(pypi, plan):
    pypi.add(wheel("app"))
    assert "comes with Python 3.6, and 3.11 is an add-on" in notes(plan("none", "app", "--target", "rhel8"))
    assert "add-on" not in notes(plan("none", "app", "--target", "rhel9"))


def test_a_machine_with_only_an_old_python_is_told_to_carry_one(fetch):
    Path("target.json").write_text('{"platform": "linux-x86_64", "python": "3.6.8"}')
    assert "`--with python`" in fetch("none", "app", "--target", "target.json", code=6).err
