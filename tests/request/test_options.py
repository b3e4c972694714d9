"""Every option is used or refused, under every kind. The tests follow the declarations, so a new option fails here
until it has a sample."""

import json
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest
import trustme

from bundler.cli.connected import fetch as fetch_command
from bundler.errors import UsageError
from bundler.fetch import opening
from bundler.format.components import KINDS
from bundler.request.model import Request
from bundler.request.option import options_of
from tests.fakes import git
from tests.fakes.archives import Archive, r_package, sdist, wheel
from tests.fakes.indexes import Index

OPTIONS = options_of(Request)

# The words of a plain fetch of each kind.
PLAIN = {
    "wheels": "cu117 app",
    "libtorch": "cu117 --kind libtorch",
    "r": "cu117 --kind r --cran-url {cran}",
    "source": "cu117 app --kind source --git tree",
}
# For each option: words that should change the outcome, and then what else must be given for them to.
SAMPLES = {
    "requirements": ["other"],
    "requirement_files": ["-r other.txt"],
    "constraint_files": ["-c older.txt"],
    "override_files": ["--override older.txt"],
    "from_env": ["--from-env absent"],
    "extra": ["--extra more", "-r pyproject.toml"],
    "group": ["--group more", "-r pyproject.toml"],
    "locked": ["--locked absent.json"],
    "channel": ["--channel nightly", "torch"],
    "exclude_newer": ["--exclude-newer 2020-06-01"],
    "pre": ["--pre"],
    "base": ["--base absent"],
    "upgrade": ["--upgrade"],
    "upgrade_package": ["--upgrade-package app"],
    "drop": ["--drop app"],
    "no_installer": ["--no-installer"],
    "with_": ["--with python --conda-channel {channel}"],
    "conda_channel": ["--conda-channel {channel}/absent", "--with python --conda-channel {channel}"],
    "model": ["--model not-a/valid/name"],
    "dataset": ["--dataset not-a/valid/name"],
    "env": ["--env A=1"],
    "no_record": ["--no-record"],
    "model_include": ["--model-include *.onnx"],
    "model_exclude": ["--model-exclude *.onnx"],
    "checkpoint": ["--checkpoint weights.pth"],
    "add": ["--add weights.pth"],
    "platform": ["--platform windows"],
    "python": ["--python 3.9"],
    "glibc": ["--glibc 2.31"],
    "glibcxx": ["--glibcxx 3.4.29"],
    "macos": ["--macos 15.0"],
    "gpu": ["--gpu A100"],
    "driver": ["--driver 535.104"],
    "r_version": ["--r-version 4.4"],
    "target": ["--target ubuntu22.04"],
    "abi": ["--abi pre-cxx11"],
    "force": ["--force", "--gpu H100 torch"],
    "rehearse": ["--rehearse"],
    "rehearse_script": ["--rehearse-script job.py"],
    "rehearse_command": ["--rehearse-command 'python job.py'"],
    "rehearse_timeout": ["--rehearse-timeout 9"],
    "no_twin": ["--no-twin", "--build-sdists needs-app-to-build"],
    "build_sdists": ["--build-sdists", "unbuilt"],
    "build_constraint": ["--build-constraint older.txt", "needs-app-to-build --build-sdists"],
    "build_tools": ["--build-tools", "-r pyproject.toml"],
    "source": ["--source pytorch", "torch"],
    "index_url": ["--index-url {index}"],
    "extra_index_url": ["--extra-index-url {index}"],
    "no_index": ["--no-index"],
    "torch_index_url": ["--torch-index-url {index}", "torch"],
    "find_links": ["--find-links links"],
    "mirror": ["--mirror https://example.invalid={index}"],
    "cert": ["--cert ca.pem"],
    "client_cert": ["--client-cert client.pem"],
    "no_strict_x509": ["--no-strict-x509"],
    "cache_dir": ["--cache-dir elsewhere"],
    "timeout": ["--timeout 9"],
    "retries": ["--retries 1"],
    "libtorch": ["--libtorch absent.zip"],
    "lantern": ["--lantern absent.zip"],
    "r_packages": ["--r-packages none"],
    "cran_url": ["--cran-url {cran}/absent"],
    "git": ["--git second-tree"],
}
PYPROJECT = """
[project]
name = "mine"
version = "1"
dependencies = ["app"]
optional-dependencies.more = ["other"]
[dependency-groups]
more = ["other"]
[build-system]
requires = ["other"]
"""


@pytest.fixture
def outcome(bundle, pypi, torch_index, r_world, channel, serve, installer_libraries, library_wheels, monkeypatch):
    """Makes a dry run, and gives all that came of it."""
    pypi.add_cu117()
    pypi.add(wheel("app", "1.0"), wheel("other"), **{"upload-time": "2020-01-01T00:00:00Z"})
    pypi.add(wheel("app", "2.0"), wheel("app", "3.0rc1"), **{"upload-time": "2021-01-01T00:00:00Z"})
    pypi.add(sdist(wheel("unbuilt")))
    pypi.add(sdist(wheel("needs-app-to-build"), ["app>=2"]))
    torch_index.add_build("cu117", "2.0.1", "0.15.2", "2.0.2")
    second_index = Index(serve())
    second_index.add(wheel("app", "4.0"), *library_wheels.values())
    r_world.add_libtorch("2.0.1", "cu117")
    r_world.add_release("0.13.0", "cu117")
    r_world.cran.add(r_package("torch", "0.13.0"), r_package("other"))
    wheel("app", "5.0").save(Path("links"))
    for path, data in r_world.server.routes.items():
        if path.endswith(".zip"):
            Archive(unquote(path.rpartition("/")[2]), data).save(Path("links"))
    for tree in ("tree", "second-tree"):
        git.commit(Path(tree), {"README": tree})
    files = {"other.txt": "other", "older.txt": "app<2", "pyproject.toml": PYPROJECT, "job.py": "", "weights.pth": "x"}
    for name, content in files.items():
        Path(name).write_text(content)
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("user.invalid").private_key_and_cert_chain_pem.write_to_path("client.pem")

    monkeypatch.delenv("BUNDLE_NO_TWIN")
    handed_on = []
    for name in ("Session", "Cache"):
        monkeypatch.setattr(opening, name, remembering(getattr(opening, name), handed_on))
    addresses = {"cran": r_world.cran.url, "channel": channel.url, "index": second_index.url}

    def run(kind, *words):
        handed_on.clear()
        mirrors = r_world.flags[r_world.flags.index("--mirror") :]
        if "wheels" in KINDS[kind]:
            mirrors = ["--mirror", f"https://download.pytorch.org={torch_index.pages.url}"]
        arguments = shlex.split(" ".join(words).format(**addresses))
        result = bundle("fetch", *arguments, *mirrors, "--dry-run", "--json", code=None)
        manifest = json.loads(result.out) if result.code == 0 else {}
        plan = [manifest.get(key) for key in ("environments", "files", "installer")]
        said = sorted(line for line in result.err.splitlines() if not line.startswith("Checking out"))
        return {"code": result.code, "plan": plan, "said": said, "settings": list(handed_on), "json": result.out}

    return run


def remembering(make, first_arguments):
    def remember_and_make(first, *others):
        first_arguments.append(first)
        return make(first, *others)

    return remember_and_make


def differ(one, other):
    return any(one[key] != other[key] for key in ("code", "plan", "said", "settings"))


def is_refused(result, option):
    return result["code"] == 2 and any(option.flag in line or option.key in line for line in result["said"])


def test_every_option_has_a_sample():
    assert set(OPTIONS) - {"backend", "kind"} == set(SAMPLES)


@pytest.mark.parametrize("kind", KINDS)
def test_an_option_changes_the_outcome_or_is_refused_by_name(outcome, kind):
    outcome(kind, PLAIN[kind])  # fills the cache
    plain = outcome(kind, PLAIN[kind])
    assert plain["code"] == 0 and not differ(plain, outcome(kind, PLAIN[kind]))
    ignored = []
    for name, (words, *context) in SAMPLES.items():
        if kind not in OPTIONS[name].kinds:
            assert is_refused(outcome(kind, PLAIN[kind], words), OPTIONS[name]), name
            continue
        without = outcome(kind, PLAIN[kind], *context) if context else plain
        if not differ(outcome(kind, PLAIN[kind], *context, words), without):
            ignored.append(name)
    assert not ignored


@pytest.mark.parametrize("kind", KINDS)
def test_an_option_that_steers_resolving_is_refused_beside_a_lock(outcome, kind):
    Path("lock.json").write_text(outcome(kind, PLAIN[kind])["json"])
    assert outcome(kind, "--locked lock.json")["code"] == 0
    for name in (name for name, option in OPTIONS.items() if option.for_resolving):
        assert is_refused(outcome(kind, "--locked lock.json", SAMPLES[name][0]), OPTIONS[name]), name
    assert outcome(kind, "--locked lock.json --extra more")["code"] == 2


@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        ("--rehearse-timeout 5", "--rehearse-timeout means nothing without --rehearse"),
        ("--r-version 4.4", "--r-version does not apply to a bundle with no R"),
        ("--platform windows --glibc 2.17", "--glibc does not apply to windows-x86_64"),
        ("--source pypi --torch-index-url http://127.0.0.1:1", "means nothing with `--source pypi`"),
    ],
)
def test_an_option_that_the_others_leave_no_use_for_is_refused(fetch, words, refusal):
    assert refusal in fetch("none", "app", *words.split(), code=2).err


def test_the_flags_that_the_probe_prints_suit_every_kind(outcome):
    for kind, words in PLAIN.items():
        result = outcome(kind, words, "--platform linux-x86_64 --python 3.11.7 --glibc 2.36 --r-version 4.2.2")
        assert result["code"] == 0 and any("is not needed" in line for line in result["said"])


VALUES = ["1", "0", "-1", "2.5", "0.5", "1e3", " 7 ", "nan", "many", "3.10"]
# A spec's paths differ from a flag's on purpose: they start from the spec's folder.
TAKING_WORDS = [
    each for each in OPTIONS.values() if each.help and each.type in (str, int, float) and not each.is_location
]


@pytest.mark.parametrize("option", TAKING_WORDS, ids=lambda each: each.key)
def test_a_flag_and_its_spec_key_take_the_same_values(bundle, monkeypatch, option):
    requests = []

    def stop(request, *arguments, **options):
        requests.append(request)
        raise UsageError("read", hint="nothing")

    monkeypatch.setattr(fetch_command, "plan", stop)

    def request_of(*words):
        requests.clear()
        bundle("fetch", *words, "--dry-run", code=2)
        return list(requests)

    values = ["3.10", *option.choices, *map(str.upper, option.choices)] if option.type is str else VALUES
    for value in values:
        spellings = [json.dumps(value), *([value] if value in ("1", "0", "-1", "2.5", "3.10") else [])]
        for spelling in spellings:
            Path("spec.toml").write_text(f"{option.key} = {spelling}")
            assert request_of("--spec", "spec.toml") == request_of(f"--{option.key}={value}"), spelling
