"""The manual's commands, typed in the order of their page, in a small world on loopback. Its links lead somewhere."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.fakes import git
from tests.fakes.archives import family_wheel, project_files, r_package, sdist, wheel
from tests.fakes.torch import TORCH
from tests.helpers import ROOT, shell
from tests.models.conftest import hub, no_settings_of_this_machine  # noqa: F401

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
# tests/real/test_walkthrough.py types the first against the real services. The others' commands are maintainers'.
NOT_FOR_THIS_WORLD = ("walkthrough.md", "developing.md", "measured.md", "speed.md")
CANNOT_RUN_HERE = {
    r"python3 -m venv": "it needs PyPI; .ci/run types it",
    r"pip-audit|osv-scanner": "they ask a service on the internet",
    r"nexus\.example": "that host does not exist",
    r"Rscript|r-torch|r-base|~/libtorch": "they need real libraries, with which tests/with_programs runs them",
    r"--with nvcc|-m ipykernel|pip install --no-index": "they need real packages",
}
PACKAGES = ("transformers", "lightning", "timm", "einops", "urllib3", "seaborn", "fastai", "ipykernel", "ninja", "pip")
VISION = """
from types import SimpleNamespace as Names
__version__, ops = "0.23.0", Names(nms=lambda *_: Names(tolist=lambda: [0, 2]))
"""
PROJECT = """
[project]
name = "app"
version = "1.0"
dependencies = ["einops"]
optional-dependencies = { train = [] }
[dependency-groups]
dev = []
"""


def commands_in(page):
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))
    lines = "".join(block for language, block in blocks if language == "sh").splitlines()
    return list(filter(None, (re.sub(r"(^| +)# .*", "", line) for line in lines)))


@pytest.fixture
def world(pypi, torch_index, channel, r_world, hub, installer_libraries, ssh_key, monkeypatch):  # noqa: F811
    """Gives the flags that lead fetch to it."""
    computing = {"torch/__init__.py": TORCH}
    pypi.add(family_wheel("torch", "2.0.1", "cu117", files=computing), wheel("numpy", "1.26.4"), *map(wheel, PACKAGES))
    pypi.add(wheel("datasets", "3.0"), wheel("sentence-transformers"), sdist(wheel("basicsr", "1.4.2")))
    pypi.add(wheel("setuptools", "69.0"), wheel("wheel"))
    for backend in ("cu126", "cpu"):
        torch_index.add(backend, family_wheel("torch", f"2.8.0+{backend}", backend, files=computing))
    torch_index.add(
        "cu126", family_wheel("torchvision", "0.23.0+cu126", "cu126", files={"torchvision/__init__.py": VISION})
    )
    channel.add("ffmpeg", "7.0")
    for name in ("timm/resnet18.a1_in1k", "sentence-transformers/all-MiniLM-L6-v2"):
        hub.publish(name, {"config.json": {}, "model.safetensors": b"weights"})
    torch_index.pages.routes["/models/resnet18-f37072fd.pth"] = b"PK weights"
    r_world.add_libtorch("2.6.0", "cu124")
    for release, backend in (("0.13.0", "cu117"), ("0.17.0", "cu128")):
        r_world.add_release(release, backend)
        r_world.cran.archive(r_package("torch", release))
    r_world.cran.add(r_package("luz"))
    git.commit(Path("pytorch"), {"README": ""})
    shell("git", "-C", "pytorch", "tag", "v2.9.0")

    files = {
        **project_files(wheel("app", files={"app/train.py": ""})),
        "app/train.py": "",
        "requirements.txt": "einops",
    }
    files["pyproject.toml"] += PROJECT
    files["environment.yml"] = "dependencies:\n- pytorch=2.0.1\n- pytorch-cuda=11.7\n"
    for name, content in {**files, "my-project/main.py": "", ".gitignore": "*\n!app*\n!*.py\n!*.toml\n"}.items():
        Path("work", name).parent.mkdir(parents=True, exist_ok=True)
        Path("work", name).write_bytes(content if isinstance(content, bytes) else content.encode())
    for folder in (".ssh", "Downloads"):
        Path(folder).mkdir()
    shutil.copy(ssh_key(".ssh/release")[1], "work")
    monkeypatch.setenv("HOME", os.getcwd())
    monkeypatch.chdir("work")
    shell(sys.executable, "-m", "uv", "lock", "--default-index", pypi.url)

    def flags_for(command):
        if re.search("--kind (r|libtorch)", command):
            mirrors = r_world.flags[r_world.flags.index("--mirror") :]
            return mirrors + (["--cran-url", r_world.cran.url] if "--kind r" in command else [])
        return ["--mirror", f"https://download.pytorch.org={torch_index.pages.url}", "--conda-channel", channel.url]

    return flags_for


def as_typed_here(command, newest_bundle):
    """With this machine's folders for those of the page, and a bundle for each placeholder."""
    home = os.environ["HOME"]
    replacements = {
        r"\b(BUNDLE|FOLDER|OLD)\b": "old",
        r"(?<= )(install\.(pyz|sh))": rf"{newest_bundle}/\1",
        r"(?<![\w/])(/media/|/apps/|~/)": f"{home}/",
        r"^srun --gpus 1 |^umask .*": "",
        r"^python3(\.11)? ": f"{sys.executable} ",
        r"^(pip|uv) ": rf"VIRTUAL_ENV={home}/torch-env PIP_PYTHON={home}/torch-env/bin/python \1 ",
        r"https://github.com/pytorch/pytorch": f"file://{home}/pytorch",
        r"7K20-D4M": "manifest.json",
    }
    for pattern, replacement in replacements.items():
        command = re.sub(pattern, replacement, command)
    return command


@pytest.mark.system
@pytest.mark.parametrize(
    "name", [name for name in PAGES if name not in NOT_FOR_THIS_WORLD and commands_in(PAGES[name])]
)
def test_every_command_of_a_page_works(name, world, bundle, monkeypatch):
    monkeypatch.setenv("BUNDLE_PASSWORD", "correct-horse-battery-staple-42")
    bundle("fetch", "cu117", "seaborn", "urllib3", "--with", "python", *world(""), "-o", "old")
    if name == "updates.md":
        bundle("install", "old", "--venv", Path.home() / "torch-env")
    newest_bundle = "old"

    for printed in commands_in(PAGES[name]):
        if any(re.search(pattern, printed) for pattern in CANNOT_RUN_HERE):
            continue
        command = as_typed_here(printed, newest_bundle)
        if not command.startswith("bundle "):
            shell("sh", "-c", command)
            continue
        words, _, output = command.partition(" > ")
        arguments = shlex.split(words)[1:]
        is_fetch = arguments[0] == "fetch"
        result = bundle(*arguments, *([*world(command), "--json"] if is_fetch else []))
        if output:
            Path(output).write_text(result.out)
        elif is_fetch and "--base" not in arguments:
            newest_bundle = json.loads(result.out).get("path", newest_bundle)


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(name):
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name].read_text("utf-8")):
        path = PAGES[name].parent / target if target else PAGES[name]
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")) if anchor and path.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not path.exists() or (anchor and anchor not in anchors):
            broken.append(f"{target}#{anchor}")
    assert broken == []
