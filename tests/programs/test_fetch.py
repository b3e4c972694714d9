"""`fetch --with`: what is chosen from a conda channel, and how it travels."""

from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.fakes.conda import command
from tests.fakes.elf import shared_object
from tests.helpers import filenames, notes, versions


def test_a_program_travels_byte_for_byte_with_what_it_needs_and_a_python(carry, channel, bundle):
    channel.add("codec", "1.0")
    published = channel.add("player", "2.0", command("player", "hi"), ["codec"])

    manifest = carry("player").json

    assert {"player", "codec", "python", "tzdata", "micromamba", "app"} == set(versions(manifest))
    assert Path("b/programs/linux-64", published.filename).read_bytes() == published.data
    assert "Python travels too" in notes(manifest)
    assert manifest["format_version"] == 2
    assert "player" in bundle("show", "b").out
    bundle("report", "b", "-o", "papers")
    assert "BSD-3-Clause" in next(Path("papers").glob("*.html")).read_text("utf-8")


def test_a_bundle_with_no_programs_is_still_format_1(pypi, fetch):
    pypi.add(wheel("app"))
    assert fetch("none", "app").json["format_version"] == 1


@pytest.mark.parametrize(("glibc", "expected"), [("2.17", "1.0"), ("2.28", "2.0"), ("2.39", "3.0")])
def test_it_is_solved_for_the_targets_glibc(carry, channel, glibc, expected):
    for version, floor in (("1.0", "2.17"), ("2.0", "2.28"), ("3.0", "2.39")):
        channel.add("tool", version, depends=[f"__glibc >={floor}"])

    manifest = carry("tool", flags=["--glibc", glibc]).json

    assert versions(manifest)["tool"] == expected
    assert manifest["environments"][0]["needs"]["glibc"] == glibc


def test_it_is_solved_for_the_targets_platform(carry, channel):
    channel.add("tool", "2.0")
    channel.add("tool", "1.0", subdir="osx-arm64")
    assert versions(carry("tool", flags=["--platform", "macos-arm64"]).json)["tool"] == "1.0"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [("tool", "2.0"), ("tool=1", "1.5"), ("tool==1.0", "1.0"), ("Tool 1.0", "1.0"), ("tool>=1,<2,python", "1.5")],
)
def test_the_ways_to_give_a_version(carry, channel, spec, expected):
    for version in ("1.0", "1.5", "2.0"):
        channel.add("tool", version)
    assert versions(carry(spec).json)["tool"] == expected


@pytest.mark.parametrize(
    ("spec", "code", "words"),
    [
        ("libgl1-mesa-glx", 3, "did you mean libgl?"),
        ("libgl=9", 3, "its newest versions of libgl are 1.7"),
        ("for-new-systems", 3, "say that the target is newer"),
        ("libgl; rm -rf x", 2, "--with cannot take"),
        ("", 2, "--with cannot take"),
    ],
)
def test_a_spec_that_cannot_be_met(carry, channel, spec, code, words):
    channel.add("libgl", "1.7")
    channel.add("for-new-systems", "1", depends=["__glibc >=2.99"])

    assert words in carry(spec, code=code).err
    assert not Path("b").exists()


def test_a_file_that_is_not_what_the_channel_lists_is_refused(carry, channel):
    published = channel.add("tool", "1.0")
    channel.server.routes[f"/conda-forge/linux-64/{published.filename}"] = published.data[::-1]

    assert published.filename in carry("tool", code=5).err
    assert not Path("b").exists()


def test_an_address_that_is_no_channel(fetch, pypi, channel):
    pypi.add(wheel("app"))
    refusal = fetch("none", "app", "--with", "python", "--conda-channel", channel.server.url, code=4)
    assert "it often ends in /conda-forge" in refusal.err


def test_a_dry_run_names_the_channels_host_and_downloads_no_program(carry, channel):
    channel.add("tool", "1.0")

    plan = carry("tool", flags=["--dry-run"]).json

    assert "tool" in versions(plan)
    assert any(channel.server.host in host for host in plan["hosts"])
    assert not channel.server.asked("tool-")


def test_an_update_keeps_the_versions_of_its_base_and_carries_only_what_is_new(carry, channel):
    channel.add("tool", "1.0")
    carry("tool")
    channel.add("tool", "2.0")
    channel.add("other", "1.0")

    update = carry("other", flags=["--base", "b"], o="update").json

    assert versions(update)["tool"] == "1.0"
    assert [path.name for path in Path("update/programs").rglob("*.*")] == ["other-1.0-0.tar.bz2"]


def test_a_lock_gives_the_same_files_though_the_channel_has_moved_on(carry, fetch, channel):
    channel.add("tool", "1.0")
    first = carry("tool").json
    channel.add("tool", "2.0")

    again = fetch("--locked", "b", "--cache-dir", "empty", o="again").json

    assert (again["id"], filenames(again)) == (first["id"], filenames(first))


def test_a_library_that_a_program_brings_is_no_longer_missed(carry, pypi, channel):
    pypi.add(wheel("app", "2.0", files={"app/cv.so": shared_object(["libGL.so.1"], exports=["PyInit_cv"])}))
    channel.add("libgl", "1.7", {"lib/libGL.so.1": "code"})

    assert "carried libgl from conda-forge" in notes(carry("python").json)
    assert "libGL" not in notes(carry("libgl", o="c").json)


def test_a_preset_with_too_old_a_python_leads_to_carrying_one(fetch, pypi):
    pypi.add(wheel("app"))
    assert "--with python" in fetch("none", "app", "--target", "rhel8", "--dry-run").err
