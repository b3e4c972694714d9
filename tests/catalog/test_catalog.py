"""The catalog's rows agree with one another."""

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from bundler.catalog import archives, backends, packages, torch
from bundler.target import tags
from bundler.target.model import PLATFORMS, Target


@pytest.mark.parametrize("platform", PLATFORMS)
def test_builds_are_newest_first_and_each_release_has_one_on_pypi(platform):
    builds = torch.builds(platform)
    assert [Version(build.version) for build in builds] == sorted(
        (Version(build.version) for build in builds), reverse=True
    )
    assert sorted(build.version for build in builds if build.on_pypi) == sorted({build.version for build in builds})
    assert all(backends.parse(build.backend) == build.backend for build in builds)


def test_every_x86_cuda_build_has_its_driver_and_gpus():
    cuda = [
        build
        for name in ("linux-x86_64", "windows-x86_64")
        for build in torch.builds(name)
        if build.backend.startswith("cu")
    ]
    assert all(build.needs.driver and build.needs.gpu_architectures for build in cuda)


def test_caps_are_requirements_with_reasons():
    assert all(Requirement(cap.requirement).specifier and cap.reason for cap in packages.packages().cap)


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("python", ["3.8", "3.11", "3.15"])
def test_the_installer_can_decrypt_on_every_target(platform, python):
    target = Target(platform, python, "2.17", macos="11.0")
    missing = [
        each.name
        for each in packages.installer_libraries()
        if all(tags.rank(pin.filename, target) is None for pin in each.files)
    ]
    assert missing in ([], ["isal"])


def test_every_r_build_has_both_of_its_addresses():
    builds = archives.r_builds()
    assert len({build.lantern_urls()[0] for build in builds}) == len(builds) == 160
    assert all(build.libtorch_url() for build in builds)
