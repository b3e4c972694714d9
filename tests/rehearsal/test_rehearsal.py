"""`fetch --rehearse`, with tiny packages whose code really runs."""

import os
import sys
from pathlib import Path

import pytest

from bundler.checks.modules import main_modules, module_at
from tests.fakes.archives import wheel
from tests.helpers import notes, versions

runs_code = pytest.mark.system


def package(name, version, code, requires=(), **options):
    return wheel(name, version, requires, files={f"{name}/__init__.py": code}, **options)


def script(code):
    Path("job.py").write_text(code)
    return ["--rehearse-script", "job.py"]


@pytest.mark.parametrize(
    ("name", "paths", "expected"),
    [
        ("pillow", ["PIL/__init__.py", "PIL/Image.py", "pillow.libs/libz-1.so"], ["PIL"]),
        ("pyannote-audio", ["pyannote/audio/__init__.py", "pyannote/audio/core/io.py"], ["pyannote.audio"]),
        ("protobuf", ["google/protobuf/__init__.py", "google/_upb/_message.abi3.so"], ["google.protobuf"]),
        ("pyyaml", ["yaml/__init__.py", "_yaml/__init__.py", "tests/__init__.py", "data/sample/run.py"], ["yaml"]),
        ("six", ["six.py"], ["six"]),
        ("fast", ["quick.cpython-311-x86_64-linux-gnu.so"], ["quick"]),
        ("meta", ["meta-1.0.dist-info/RECORD"], []),
    ],
)
def test_what_is_imported_for_a_package(name, paths, expected):
    assert main_modules(name, set(filter(None, map(module_at, paths)))) == expected


def test_a_dependency_that_moved_on_is_held_back_and_a_lock_repeats_that(pypi, fetch):
    pypi.add(package("app", "1.0", "def start():\n    from hub import download\nstart()", ["hub"]))
    pypi.add(package("hub", "1.0", "download = 1"), package("hub", "2.0", "download = 2"), package("hub", "3.0", ""))

    manifest = fetch("none", "app", "--rehearse").json

    assert versions(manifest) == {"app": "1.0", "hub": "2.0"}
    error = "ImportError: cannot import name 'download' from 'hub' (hub/__init__.py)"
    assert f"took hub 2.0, not 3.0: `import app` fails in the rehearsal ({error})" in notes(manifest)
    (record,) = manifest["rehearsals"]
    assert (record["passed"], record["stand_in"]) == (["import app"], False)
    assert record["changes"] == [f"hub<=2.0: `import app` fails in the rehearsal ({error})"]
    repeated = fetch("--locked", "b", o="again").json
    assert (repeated["id"], repeated["rehearsals"]) == (manifest["id"], manifest["rehearsals"])


def test_no_code_runs_unless_a_rehearsal_is_asked_for(pypi, fetch, tmp_path):
    pypi.add(package("app", "1.0", f"open({str(tmp_path / 'ran')!r}, 'w')"))

    assert fetch("none", "app").json["rehearsals"] == []
    assert "; the rehearsal" in fetch("none", "app", "--rehearse", "--dry-run").err
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["none", "app", "--rehearse-script", "absent.py"], "absent.py is not a file"),
        (["none", "app", "--rehearse-script", "job.ipynb"], "job.ipynb is not a Python notebook"),
        (["none", "app", "--rehearse-command", "python 'a"], "no closing quotation"),
        (["none", "app", "--rehearse-command", " "], "is empty"),
        (["cpu", "--kind", "libtorch", "--rehearse"], "--rehearse does not apply to a bundle of kind libtorch"),
        (["none", "app", "--rehearse", "--rehearse-timeout", "0"], "--rehearse-timeout cannot be 0"),
    ],
)
def test_a_rehearsal_that_cannot_be_made_is_refused_before_any_download(fetch, arguments, complaint):
    Path("job.ipynb").write_text("{}")
    assert complaint in fetch(*arguments, code=2).err


@runs_code
def test_the_script_travels_with_its_data_and_check_runs_it_inside(pypi, fetch, bundle):
    pypi.add(package("app", "1.0", "def train(rows): pass"), package("app", "2.0", "def train(): pass"))
    Path("rows.txt").write_text("1 2")

    job = script("import app\napp.train(open('rows.txt').read())\nopen('rows.txt', 'w')\n")
    manifest = fetch("none", "app", *job, "--add", "rows.txt").json

    assert versions(manifest) == {"app": "1.0"}
    assert manifest["rehearsals"][0]["passed"] == ["import app", "run job.py"]
    assert manifest["rehearsals"][0]["script"] == "files/job.py"
    assert Path("b/files/rows.txt").read_text() == "1 2"
    assert "--job" in bundle("install", "b", "--venv", "env").out
    for _ in range(2):  # it empties its own copy of the data
        assert bundle("check", "--venv", "env", "--job").out.split()[-3:] == ["ok", "run", "job.py"]
    bundle("status", "--venv", "env")


@runs_code
def test_an_undeclared_dependency_is_added_only_if_it_was_once_declared(pypi, fetch):
    pypi.add(package("app", "1.0", "import sidekick", ["sidekick"]), package("app", "2.0", "import sidekick"))
    pypi.add(package("loner", "1.0", "import sidekick"), package("sidekick", "1.0", ""))

    manifest = fetch("none", "app", "--rehearse").json

    assert versions(manifest) == {"app": "2.0", "sidekick": "1.0"}
    assert "carried sidekick: app imports sidekick and does not ask for it" in notes(manifest)
    error = fetch("none", "loner", "--rehearse", o="other", code=3).err
    assert "no package is known to provide the module sidekick" in error


@runs_code
def test_the_catalog_names_the_package_of_a_well_known_module(pypi, fetch):
    pypi.add(package("app", "1.0", "import yaml"), wheel("pyyaml", files={"yaml/__init__.py": ""}))
    assert "pyyaml" in versions(fetch("none", "app", "--rehearse").json)


@runs_code
def test_a_users_pin_is_never_loosened_and_no_bundle_is_written(pypi, fetch):
    pypi.add(package("app", "1.0", ""), package("app", "2.0", "\nraise RuntimeError('too new')"))

    error = fetch("none", "app==2.0", "--rehearse", code=3).err

    assert "`import app` fails in the rehearsal\n  in app/__init__.py, line 2\n  RuntimeError: too new" in error
    assert not Path("b").exists()


@runs_code
def test_a_crash_is_traced_to_its_package(pypi, fetch):
    pypi.add(package("app", "1.0", ""), package("app", "2.0", "import os\nos.abort()"))
    manifest = fetch("none", "app", "--rehearse").json
    assert "took app 1.0, not 2.0: `import app` fails in the rehearsal (Crash: Python ended" in notes(manifest)


@runs_code
def test_the_code_gets_no_credentials_an_empty_home_and_loopback_alone(pypi, fetch, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    hook = "import os; assert 'HF_TOKEN' not in os.environ or os._exit(9)\n"
    pypi.add(wheel("app", files={"app.pth": hook}))
    job = script(
        "import os, socket\n"
        f"assert os.path.expanduser('~') != {os.path.expanduser('~')!r} and not os.listdir(os.path.expanduser('~'))\n"
        "server = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(server.getsockname())\n"
        f"assert socket.socket().connect_ex(('127.0.0.1', {pypi.url.split(':')[2].split('/')[0]}))\n"
    )
    assert "network" not in " ".join(fetch("none", "app", *job).json["rehearsals"][0]["not_proved"])


@runs_code
@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("import app; raise ImportError('libGL.so.1: cannot open shared object file')", "add `--with libgl`"),
        ("import subprocess; subprocess.run(['no-such-tool'])", "it runs the program no-such-tool"),
        ("import elsewhere", "add the package that provides elsewhere"),
        ("prnt(1)", "look for the fault in job.py"),
        ("raise SystemExit(4)", "SystemExit: 4"),
        ("import time; time.sleep(600)", "give --rehearse-timeout more seconds"),
    ],
)
def test_a_job_that_no_release_can_mend_gets_its_own_cure(pypi, fetch, code, hint):
    pypi.add(wheel("app", "1.0"), wheel("app", "2.0"))
    limit = ["--rehearse-timeout", "1"] if "sleep" in code else []

    error = fetch("none", "app", *script(code), *limit, code=3).err

    assert hint in error
    assert "Trying" not in error


HUB = """
class LocalEntryNotFoundError(Exception): pass
def hf_hub_download(repo_id, revision=None, repo_type=None): raise LocalEntryNotFoundError("offline")
"""
TORCH_HUB = """
from urllib.request import urlopen
def load_state_dict_from_url(url): urlopen(url)
"""


@runs_code
def test_an_import_that_downloads_is_told_what_to_carry(pypi, fetch):
    needs = "import huggingface_hub as hub; hub.hf_hub_download('org/name', 'v2')"
    tries = "import torch.hub\ntry: torch.hub.load_state_dict_from_url('http://a.invalid/r.pth')\nexcept OSError: pass"
    pypi.add(wheel("needs", files={"needs/__init__.py": needs, "huggingface_hub/__init__.py": HUB}))
    pypi.add(wheel("tries", files={"tries/__init__.py": tries, "torch/__init__.py": "", "torch/hub.py": TORCH_HUB}))

    assert "add `--model org/name@v2`" in fetch("none", "needs", "--rehearse", code=3).err
    warnings = notes(fetch("none", "tries", "--rehearse").json, warning=True)
    assert "went on without it: it downloads a checkpoint: add `--checkpoint http://a.invalid/r.pth`" in warnings


@runs_code
def test_another_platform_is_rehearsed_by_a_stand_in_and_mended_through_it(pypi, fetch):
    for version, code in (("1.0", ""), ("2.0", "raise RuntimeError('broken')")):
        needs = ["only-windows; sys_platform == 'win32'"]
        pypi.add(package("app", version, "raise SystemExit('foreign')", needs, tag="py3-none-win_amd64"))
        pypi.add(package("app", version, code, needs, tag="py3-none-manylinux2014_x86_64"))
    pypi.add(wheel("only-windows", tag="py3-none-win_amd64"))
    python = f"{sys.version_info.major}.{sys.version_info.minor}"

    manifest = fetch("none", "app", "--rehearse", "--platform", "windows-x86_64", "--python", python).json

    assert versions(manifest) == {"app": "1.0", "only-windows": "1.0"}
    assert all(path.name.endswith("win_amd64.whl") for path in Path("b/wheels").iterdir())
    (record,) = manifest["rehearsals"]
    assert record["stand_in"]
    assert record["not_proved"][0] == "the files for windows-x86_64: this host cannot run them"
    assert "cannot be rehearsed on this host" in fetch("only-windows", "--base", "b", "--rehearse", o="u", code=3).err
