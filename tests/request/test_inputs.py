"""Requirement files, specs and locks as people have them."""

import json
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundler.request.model import Request
from bundler.request.reading import read_requirements
from bundler.system import limits
from tests.fakes.archives import sdist, wheel
from tests.helpers import LINUX, manifest_of, notes, shell, snapshot, versions


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_case_19_every_encoding_parses_alike(encoding, newline):
    Path("sub").mkdir()
    files = {
        "r.txt": "# café\n-r sub/more.txt\na[x] >=1, \\\n  <2  # why\n",
        "sub/more.txt": "b ; os_name == 'nt'\n-c c.txt",
    }
    for name, content in {**files, "sub/c.txt": "c==3\xa0\n"}.items():
        Path(name).write_bytes(
            content.replace("\xa0", " " if encoding == "cp1252" else "\xa0").replace("\n", newline).encode(encoding)
        )
    inputs = read_requirements(Request(requirement_files="r.txt"))
    assert (list(map(str, inputs.requirements)), list(map(str, inputs.constraints))) == (
        ["b", "a[x]<2,>=1"],
        ["c==3"],
    )
    assert not inputs.problems


_PIECES = [
    "a",
    "==",
    "1.0",
    "-r ",
    "-e ",
    "-f ",
    "--hash=",
    "sha256:",
    "--pre",
    "\\",
    "\n",
    "#",
    ";",
    " ",
    "@",
    "[",
    "]",
]
_PIECES += ["${X}", "r.txt", "git+", "https://", "file:", "/", ".whl", "-", "~", '"', "\0", "--index-url", ":"]


@given(
    st.one_of(
        st.binary(max_size=60),
        st.lists(st.sampled_from(_PIECES), max_size=12).map(lambda words: "".join(words).encode()),
    )
)
def test_any_file_gives_requirements_or_located_problems(content):
    Path("r.txt").write_bytes(content)
    inputs = read_requirements(Request(requirement_files="r.txt", build_sdists=True))
    assert all(problem.text.startswith("r.txt:") for problem in inputs.problems)
    assert all(requirement.name or requirement.url for requirement in inputs.requirements)


def test_options_variables_constraints_and_located_wheels(pypi, plan, serve, monkeypatch):
    other, remote = serve(), wheel("remote")
    other.routes[f"/{remote.filename}"] = remote.data
    pypi.add(wheel("a", "1", ["b"]), wheel("a", "2rc1", ["b"]), wheel("b", "1"), wheel("b", "2"), wheel("unused"))
    wheel("loose").save(Path("project/links"))
    wheel("local").save(Path("project"))
    monkeypatch.setenv("WHERE", pypi.url)
    lines = ["--index-url=${WHERE}", "--pre", "-f links", "a", "loose", "./local-1.0-py3-none-any.whl"]
    Path("project/r.txt").write_text("\n".join([*lines, f"{other.url}/{remote.filename}", "no; os_name == 'x'"]))
    Path("c.txt").write_text("b<2\nunused==1.0")
    result = plan("none", "-r", "project/r.txt", "-c", "c.txt")
    assert versions(result) == {"a": "2rc1", "b": "1", "loose": "1.0", "local": "1.0", "remote": "1.0"}
    assert str(Path.cwd()) not in json.dumps(result)


def test_a_pyproject(pypi, plan, fetch):
    pypi.add(wheel("a"))
    Path("pyproject.toml").write_text('[project]\nname = "mine"\ndependencies = ["a>=1"]\n')
    assert versions(plan("none", "-r", "pyproject.toml")) == {"a": "1.0"}
    Path("pyproject.toml").write_text('[project]\nname = "mine"\ndynamic = ["dependencies"]\n')
    assert "does not list its dependencies" in fetch("none", "-r", "pyproject.toml", code=2).err


@pytest.mark.parametrize("hashed", [True, False])
def test_hashes_choose_the_file_and_refuse_any_other(pypi, fetch, hashed):
    wanted = pypi.add(wheel("a"), hashed=hashed)
    Path("r.txt").write_text(f"a==1.0 \\\n  --hash=sha256:{'0' * 64} \\\n  --hash=sha256:{wanted.sha256}")
    assert fetch("none", "-r", "r.txt").json["files"][0]["sha256"] == wanted.sha256
    Path("r.txt").write_text(f"a==1.0 --hash=sha256:{'0' * 64}")
    assert wanted.sha256 in fetch("none", "-r", "r.txt", code=5).err


def test_no_stated_hash_is_ignored(pypi, fetch):
    app = pypi.add(wheel("lib"), wheel("app", requires=["lib"]))
    assert "wrong hash" in fetch("none", f"app @ {app.save(Path.cwd()).as_uri()}#sha256={'0' * 64}", code=5).err
    Path("r.txt").write_text(f"--require-hashes\napp==1.0 --hash=sha256:{app.sha256}")
    assert "lib would be bundled with no --hash" in fetch("none", "-r", "r.txt", code=3).err


def test_an_empty_bundle_is_not_called_done(fetch):
    assert "none of the requirements applies" in fetch("none", "a; os_name == 'nt'", *LINUX, code=2).err


def test_a_placeholder_name_is_not_offered_a_build(pypi, fetch):
    pypi.add(sdist(wheel("sklearn")))
    error = fetch("none", "sklearn", code=3).err
    assert "is called scikit-learn" in error
    assert "--build-sdists" not in error


def test_case_20_a_freeze_gets_all_its_problems_at_once(pypi, fetch):
    pypi.add(wheel("pywin32", "306", tag="cp311-cp311-win_amd64"), wheel("fine"))
    lines = [
        "a @ file:///croot/a_1/work",
        "pywin32==306",
        "pkg-resources==0.0.0",
        "-e .",
        "fine==1.0",
        "numpy=1.2=py_0",
    ]
    Path("freeze.txt").write_text("\n".join(lines))
    error = fetch("none", "-r", "freeze.txt", *LINUX, code=2).err
    found = {line.split(":")[1]: line for line in error.splitlines() if line.startswith("  freeze.txt:")}
    fixes = {
        "1": "write a==VERSION",
        "2": "add a marker",
        "3": "remove it",
        "4": "--build-sdists",
        "6": "write numpy==1.2",
    }
    assert found.keys() == fixes.keys()
    assert all(fix in found[number] for number, fix in fixes.items())


@pytest.mark.parametrize(
    ("content", "torch"),
    [
        ("torch==2.0.1+cu117", "2.0.1+cu117"),
        ("--extra-index-url https://download.pytorch.org/whl/cu117\ntorch", "2.0.1"),
        ("--index-url https://download.pytorch.org/whl/cpu\ntorch", "2.0.1+cpu"),
        ("torch --index-url https://download.pytorch.org/whl/cpu", "2.0.1+cpu"),
        ("-f https://download.pytorch.org/whl/cpu\ntorch", "2.0.1+cpu"),
        ("-f https://download.pytorch.org/whl/torch_stable.html\ntorch==2.0.1+cu118", "2.0.1+cu118"),
        ("torch==2.0.1+cpu; os_name == 'posix'\ntorch==2.0.1+cu117; os_name == 'nt'", "2.0.1+cpu"),
    ],
)
def test_case_21_lines_from_pytorch_org_choose_the_backend(pypi, plan, torch_index, content, torch):
    pypi.add_cu117()
    for backend in ("cpu", "cu117", "cu118"):
        torch_index.add_build(backend, "2.0.1")
    del torch_index.pages.routes["/whl/cu118/torch/"]
    loose = "<a href='cu118/torch-2.0.1%2Bcu118-py3-none-any.whl'>cu118/torch-2.0.1%2Bcu118-py3-none-any.whl</a><br>"
    torch_index.pages.routes["/whl/torch_stable.html"] = loose.encode()
    Path("r.txt").write_text(content)
    assert versions(plan("-r", "r.txt", *LINUX))["torch"] == torch


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("torch==2.0.1+cu118", "r.txt:1 (torch==2.0.1+cu118) means cu118"),
        ("-f https://download.pytorch.org/whl/cpu/torch_stable.html", "r.txt:1 means cpu"),
        ("--extra-index-url https://download.pytorch.org/whl/cu117 ; sys_platform == 'linux'", "take no markers"),
        ("torch torchvision --index-url https://download.pytorch.org/whl/cu117", "a line of its own"),
        ("numpy; python_version ~= '3'", "not a requirement"),
        ("-r r.txt", "includes itself"),
        ("-r gone.txt", "cannot read"),
        ("--index-url ${UNSET}", "UNSET is not set"),
        ("git+https://example.invalid/a.git", "--build-sdists"),
    ],
)
def test_case_21_a_line_that_cannot_stand_is_explained(pypi, fetch, content, words):
    pypi.add_cu117()
    Path("r.txt").write_text(content)
    assert words in fetch("cu117", "-r", "r.txt", *LINUX, code=2).err


def test_nesting_has_a_limit_and_a_file_is_read_once(fetch):
    for depth in range(limits.REQUIREMENT_NESTING + 1):
        Path(f"{depth}.txt").write_text(f"-r {depth + 1}.txt\n" * 9)
    assert "nested more than" in fetch("none", "-r", "0.txt", code=2).err


def test_a_spec_is_a_request_that_flags_override(pypi, plan, fetch):
    pypi.add(wheel("a"), wheel("b"), wheel("c"))
    Path("team").mkdir()
    Path("team/r.txt").write_text("b")
    Path("team/s.toml").write_text(
        'backend = "none"\npython = 3.10\nrequirements = ["a"]\nrequirement-files = "r.txt"', "utf-16"
    )
    assert plan("--spec", "team/s.toml")["environments"][0]["target"]["python"] == "3.10"
    result = plan("--spec", "team/s.toml", "c", "--python", "3.12")
    assert (set(versions(result)), result["environments"][0]["target"]["python"]) == ({"a", "b", "c"}, "3.12")
    for content, words in (
        ('pyton = "3.11"', "did you mean python?"),
        ("pre = 1", "true or false"),
        ("timeout = 0", "cannot be 0"),
        ("a = ", "not valid TOML"),
    ):
        Path("bad.toml").write_text(content)
        assert words in fetch("--spec", "bad.toml", code=2).err


def test_case_6_a_lock_from_uv_is_taken_exactly(pypi, fetch):
    pypi.add(wheel("app", requires=["lib", "win; os_name == 'nt'"]), wheel("lib", "1"), wheel("win"))
    Path("in.txt").write_text("app")
    shell(
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        "in.txt",
        "--universal",
        "--python",
        sys.executable,
        "-i",
        pypi.url,
        "-o",
        "pylock.toml",
    )
    before = Path("pylock.toml").read_bytes()
    pypi.add(wheel("lib", "2"))
    pypi.server.seen.clear()
    result = fetch("--locked", "pylock.toml", "--platform", "linux").json
    assert versions(result) == {"app": "1.0", "lib": "1"}
    assert result["environments"][0]["packages"][1]["required_by"] == ["app"]
    assert not pypi.server.asked("/simple/")
    assert Path("pylock.toml").read_bytes() == before


def test_a_lock_that_lacks_a_package_is_not_called_done(pypi, fetch):
    app = pypi.add(wheel("app", requires=["lib"]))
    entry = f'wheels = [{{ url = "{pypi.server.url}/files/{app.filename}", hashes = {{ sha256 = "{app.sha256}" }} }}]'
    Path("pylock.toml").write_text(f'lock-version = "1.0"\ncreated-by = "x"\n[[packages]]\nname = "app"\n{entry}')
    assert "app 1.0 needs lib, and the bundle lacks it" in fetch("--locked", "pylock.toml", code=3).err


@pytest.mark.parametrize("lock", ["manifest.json", "pylock.toml"])
def test_a_bundles_own_lock_gives_the_same_bytes_later(pypi, fetch, lock):
    pypi.add_cu117()
    first = fetch("cu117", *LINUX).json
    Path(lock).write_bytes(Path("b", lock).read_bytes())
    pypi.add(wheel("numpy", "1.99"))
    again = fetch("--locked", lock, *LINUX, "--cache-dir", "empty", o="again").json
    assert again["id"] == first["id"]
    assert snapshot("again/wheels") == snapshot("b/wheels")


def test_a_locked_wheel_that_was_built_comes_from_the_old_bundle(pypi, fetch):
    pypi.add(sdist(wheel("lib")))
    fetch("none", "lib", "--build-sdists")
    assert fetch("--locked", "b", "--cache-dir", "empty", o="again").json["id"] == manifest_of("b")["id"]
    assert "built lib-1.0" in notes(manifest_of("again"))
