"""Follows the recipe for a new component in docs/developing.md, on a copy of the source, and uses the result."""

import json
import re
import shutil
from pathlib import Path

import jsonschema

from tests.helpers import BUNDLE, ROOT, shell

PROVIDER = """
from bundler.components import plain_files
from bundler.components.planned import PackagePart
from bundler.components.provider import Provider
from bundler.format.manifest import Package


class FontsProvider(Provider):
    name = "fonts"

    @classmethod
    def is_asked_for(cls, request):
        return bool(request.font)

    def plan(self, planned):
        links = [plain_files.link_to(location, self._services.client) for location in self._settled.request.font]
        return planned.adding(PackagePart(Package(link.filename, "1", role="font"), link) for link in links)

    def folder_for(self, part, target):
        return "fonts"
"""
INSTALLER = """
from bundler.install.installer import Installer, InstallPlan, having
from bundler.install.receipt import key
from bundler.install.stamps import Stamp


class FontsInstaller(Installer):
    component = "fonts"
    flags = ("prefix",)

    def destinations(self):
        return [self.options.prefix.resolve()] if self.options.prefix else []

    def plan(self, packages, entries):
        [root] = self.destinations()
        fonts = having(packages, "font")
        changes = [self.change_for(font, entries[root].get(key("font", font.name)), root) for font in fonts]
        return InstallPlan(changes, {root: fonts})

    def stage(self, plan, staging, entries):
        [root] = self.destinations()
        for font in plan.arriving_packages:
            copy = self.source.copy(font, staging.scratch(root), lambda count: None)
            stamps = {font.name: Stamp.of(copy.read_bytes())}
            entries[root][key("font", font.name)] = self.source.entry(font, root, root, stamps)
            staging.add(copy, root / font.name)
"""
NEW_FILES = {"bundler/components/fonts.py": PROVIDER, "bundler/install/components/fonts.py": INSTALLER}
# Each file, a pattern for a place in it, and what goes after that place.
INSERTIONS = [
    ("bundler/format/components.py", r"for role in \(\n", 'Role("font", "font"),'),
    ("bundler/format/components.py", r"for component in \(\n", 'Component("fonts", ("font",)),'),
    ("bundler/components/registry.py", r"import annotations\n", "from bundler.components.fonts import *\n"),
    ("bundler/components/registry.py", r"PROVIDERS: .*\(\n", "FontsProvider,"),
    ("bundler/install/components/__init__.py", r"import annotations\n", "from .fonts import *\n"),
    ("bundler/install/components/__init__.py", r"INSTALLERS: .*\(\n", "FontsInstaller,"),
    ("bundler/request/model.py", r"class ExtraOptions:\n", '    font: Sequence[str] = option((), "Carry a font.")\n'),
    ("manifests/manifest.schema.json", r'"role": \{\s*"enum": \[', '"font",'),
]


def test_the_recipe_names_every_place_that_a_new_component_touches():
    manual = (ROOT / "docs" / "developing.md").read_text()
    recipe = manual.partition("**A component")[2].partition("\n\n**")[0]
    places = {path for path, _, _ in INSERTIONS} | {path.removesuffix("fonts.py") for path in NEW_FILES}

    for place in places:
        assert f"`{place.removeprefix('bundler/').removesuffix('__init__.py')}`" in recipe


def test_a_component_added_by_the_recipe_is_fetched_installed_and_watched_by_status():
    for folder in ("bundler", "manifests"):
        shutil.copytree(ROOT / folder, folder)  # `python -m` takes the one in the working folder
    for path, source in NEW_FILES.items():
        Path(path).write_text(source)
    for path, place, addition in INSERTIONS:
        source = Path(path).read_text()
        end = re.search(place, source).end()
        Path(path).write_text(source[:end] + addition + source[end:])
    Path("serif.ttf").write_text("glyphs")

    fetched = shell(*BUNDLE, "fetch", "none", "--font", "serif.ttf", "--no-index", "--no-installer", "-ob", "--json")
    shell(*BUNDLE, "install", "b", "--venv", "env", "--prefix", "share", "--no-check")

    jsonschema.validate(fetched.json, json.loads(Path("manifests/manifest.schema.json").read_text()))
    assert [file["path"] for file in fetched.json["files"]] == ["fonts/serif.ttf"]
    assert Path("share/serif.ttf").read_text() == "glyphs"
    Path("share/serif.ttf").unlink()
    assert "serif.ttf" in shell(*BUNDLE, "status", "--prefix", "share", code=None).out
