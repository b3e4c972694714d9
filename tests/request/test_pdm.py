"""pdm.lock, and [tool.pdm] in a pyproject.toml."""

import tomli_w

from bundler.target.model import Target
from tests.fakes.archives import wheel
from tests.helpers import LINUX, notes, versions
from tests.request.files import project, wanted, write

WINDOWS = Target("windows-x86_64", "3.11")
MAC = Target("macos-arm64", "3.11", macos="14.0")


def entry(name, version="1.0", groups=("default",), **more):
    return {"name": name, "version": version, **({"groups": list(groups)} if groups else {}), **more}


def files(*wheels):
    return [{"file": each.filename, "hash": f"sha256:{each.sha256}"} for each in wheels]


def lock(*packages, groups=("default",), name="pdm.lock", **metadata):
    metadata = {"lock_version": "4.5.0", "content_hash": "sha256:0", "groups": list(groups), **metadata}
    return write(name, tomli_w.dumps({"metadata": metadata, "package": list(packages)}))


def source(index, *more):
    return "\n".join(["[[tool.pdm.source]]", 'name = "corp"', f'url = "{index.url}"', *more])


def test_each_package_says_its_groups_and_its_marker():
    path = lock(
        entry("lib"),
        entry("lib", extras=["fast"], dependencies=["lib==1.0"]),
        entry("old", "1", marker='python_version < "3.11"'),
        entry("old", "2", marker='python_version >= "3.11"'),
        entry("win", marker='sys_platform == "win32"'),
        entry("plot", groups=["Viz_Tools"]),
        entry("tester", groups=["dev"]),
        groups=["default", "Viz_Tools", "dev"],
        name="renamed.txt",
    )
    assert wanted(path) == ["lib==1.0", "old==2"]
    chosen = wanted(path, WINDOWS, extra="viz-tools", group="dev")
    assert chosen == ["lib==1.0", "old==2", "plot==1.0", "tester==1.0", "win==1.0"]


def test_a_group_that_was_not_locked_is_refused(pypi, fetch):
    project(["lib"], "[dependency-groups]\ndev = ['tester']")
    assert "there is no group called dev" in fetch("-r", lock(entry("lib")), "--group", "dev", code=2).err


def old_lock():
    packages = [
        entry("top", groups=(), dependencies=["fs[http]>=1", 'win; sys_platform == "win32"']),
        entry("fs", groups=()),
        entry("fs", groups=(), extras=["http"], dependencies=["fs==1.0", "client"]),
        *(entry(name, groups=()) for name in ("client", "win", "tester")),
    ]
    url = f"https://mirror.invalid/packages/aa/bb/{'c' * 60}/{wheel('top').filename}"
    apart = {"top 1.0": [{"url": url, "hash": f"sha256:{wheel('top').sha256}"}]}
    return lock(*packages, groups=["default", "dev"], lock_version="4.2", files=apart)


def test_an_older_lock_is_walked_from_its_project():
    project(["top"], "[tool.pdm.dev-dependencies]\ndev = ['tester']")
    assert wanted(old_lock()) == ["client==1.0", "fs==1.0", "top==1.0"]
    assert wanted(old_lock(), WINDOWS, group="dev") == ["client==1.0", "fs==1.0", "tester==1.0", "top==1.0", "win==1.0"]


def test_an_older_lock_alone_gives_all_its_groups_and_still_holds_its_hashes(pypi, plan, fetch):
    pypi.add(*map(wheel, ("top", "fs", "client", "tester")))
    result = plan("-r", old_lock(), *LINUX)
    assert set(versions(result)) == {"top", "fs", "client", "tester"}
    assert "keep its pyproject.toml beside it" in notes(result, warning=True)
    path = old_lock()
    path.write_text(path.read_text().replace(wheel("top").sha256, "0" * 64))
    fetch("-r", path, *LINUX, code=5)


def test_the_sources_are_those_of_the_project_beside_the_lock(private, plan):
    project(["acme-core"], source(private))
    path = lock(entry("acme-core", files=files(wheel("acme-core"))))
    assert versions(plan("--locked", path, *LINUX)) == {"acme-core": "1.0"}


def test_a_lock_with_addresses_needs_no_project(private, plan):
    built = wheel("acme-core")
    url = plan("none", "acme-core", "--index-url", private.url)["files"][0]["url"]
    path = lock(entry("acme-core", files=[{"url": url, "hash": f"sha256:{built.sha256}"}]))
    assert plan("-r", path, *LINUX)["files"][0]["url"] == url


def test_the_build_that_pdm_leaves_out_of_the_version_is_told_from_the_files():
    builds = [("2.0.1", "macosx_11_0_arm64"), ("2.0.1", "linux_x86_64"), ("2.0.1+cu118", "linux_x86_64")]
    path = lock(entry("torch", "2.0.1", files=files(*(wheel("torch", v, tag=f"cp311-none-{p}") for v, p in builds))))
    assert wanted(path) == ["torch==2.0.1+cu118"]
    assert wanted(path, MAC) == ["torch==2.0.1"]


def test_a_lock_gives_its_torch_as_the_backend_and_as_a_constraint_only_its_versions(pypi, plan):
    pypi.add_cu117()
    pypi.add(wheel("lib", "1"), wheel("lib", "2"))
    path = lock(entry("torch", "2.0.1"), entry("triton", "2.0.0"), entry("lib", "1"))
    assert plan("-r", path, *LINUX)["environments"][0]["backend"] == "cu117"
    assert versions(plan("none", "lib", "-c", path, *LINUX)) == {"lib": "1"}


def test_a_lock_for_other_targets_is_refused(pypi, fetch):
    targets = [{"requires_python": ">=3.11", "platform": "macos_14_0_arm64"}]
    assert "it is for macos_14_0_arm64" in fetch("-r", lock(entry("lib"), targets=targets), *LINUX, code=3).err
    targets = [{"requires_python": "==3.9.*"}, {"requires_python": ">=3.12"}]
    assert "needs Python ==3.9.* or >=3.12" in fetch("-r", lock(entry("lib"), targets=targets), *LINUX, code=3).err


def test_sources_other_than_an_index():
    write("vendor/near-1.0-py3-none-any.whl", "")
    git = {"git": "https://git.invalid/a.git", "ref": "main", "revision": "abc123", "subdirectory": "py"}
    path = lock(entry("a", **git), entry("near", path="./vendor/near-1.0-py3-none-any.whl"), entry("app", path="."))
    near = (path.absolute().parent / "vendor/near-1.0-py3-none-any.whl").as_uri()
    assert wanted(path) == ["a @ git+https://git.invalid/a.git@abc123#subdirectory=py", f"near @ {near}"]


def test_overrides_and_exclusions_hold_for_the_project_and_for_its_lock(pypi, plan):
    pypi.add(wheel("top", requires=["dep<2", "heavy"]), wheel("dep", "1"), wheel("dep", "2"), wheel("heavy"))
    path = project(["top"], "[tool.pdm.resolution]\nexcludes = ['Heavy']\noverrides = {dep = '2'}")
    for file in (path, lock(entry("top"), entry("dep", "2"))):
        assert versions(plan("none", "-r", file, *LINUX)) == {"top": "1.0", "dep": "2"}


def test_a_source_serves_what_it_includes_and_nothing_that_it_excludes(private, pypi, plan):
    pypi.add(wheel("top", "1", requires=["acme-core"]))
    private.add(wheel("top", "2"))
    path = project(["top"], source(private, "include_packages = ['acme-core']", "exclude_packages = ['*']"))
    assert versions(plan("none", "-r", path, *LINUX)) == {"top": "1", "acme-core": "1.0"}


def test_an_older_lock_leaves_out_what_only_an_excluded_package_needs():
    project(["top"], "[tool.pdm.resolution]\nexcludes = ['heavy']")
    needs = {"top": ["heavy"], "heavy": ["ballast"], "ballast": []}
    assert wanted(lock(*(entry(name, groups=(), dependencies=lines) for name, lines in needs.items()))) == ["top==1.0"]
