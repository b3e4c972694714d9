"""Seeded random histories of one environment, beside a model that knows only who asked for what.

HISTORIES=2000 runs that many, and FIRST_HISTORY=N starts at another seed.
"""

import os
import random
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from bundler.target import probe
from tests.fakes.archives import wheel
from tests.helpers import installed, snapshot
from tests.install.other_tools import install_as, uninstall

NAMES = [f"p{number}" for number in range(7)]
STEPS = 6
FIRST = int(os.environ.get("FIRST_HISTORY", 0))
this_machine = cache(probe.describe)


@dataclass
class Asked:
    """Each requirement has a number of its own, so that taking out one leaves another on the same package."""

    lines: dict = field(default_factory=dict)
    withdrawn: set = field(default_factory=set)

    def joined(self, other):
        withdrawn = self.withdrawn | other.withdrawn
        lines = {number: line for number, line in {**self.lines, **other.lines}.items() if number not in withdrawn}
        return Asked(lines, withdrawn)

    def names(self):
        return sorted({Requirement(line).name for line in self.lines.values()})

    def without(self, name):
        return self.joined(Asked({}, {number for number, line in self.lines.items() if Requirement(line).name == name}))


class History:
    def __init__(self, seed, bundle, fetch, pypi):
        self.random, self.bundle, self.fetch, self.pypi = random.Random(seed), bundle, fetch, pypi
        self.wheels = {}  # by name and version
        self.bundles = {}  # what each asks for, by its folder
        self.asked = Asked()
        self.earlier = []  # what was asked, and what was installed, before each install that can be undone
        self.given_to_pip = set()  # the user asked for these, so they may stay after an update has replaced them
        self.count = 0
        for name in NAMES * 2:
            self.release(name)

    def limited(self, name):
        return name + self.random.choice(["", "", "", "", ">=2", "<2", "<3", "==2"])

    def release(self, name):
        version = str(1 + sum(each == name for each, _ in self.wheels))
        later = NAMES[NAMES.index(name) + 1 :]
        requires = [self.limited(each) for each in later if self.random.random() < 0.25]
        self.wheels[name, version] = (wheel(name, version, requires), requires)
        self.pypi.add(self.wheels[name, version][0])

    def start(self):
        while True:
            lines = [self.limited(name) for name in self.random.sample(NAMES, 2)]
            if self.fetch("none", *lines, o="first", code=None).code == 0:
                break
        self.bundles["first"] = self.asked = Asked(dict(enumerate(lines, -2)))
        self.bundle("install", "first", "--venv", "v", "--no-check")

    def change_of(self, asked):
        """The words of an update, and the request that they leave."""
        self.count += 1
        sort = self.random.choice(["add", "add", "drop", "upgrade", "upgrade one"])
        if sort == "drop" and len(asked.names()) > 1:
            name = self.random.choice(asked.names())
            return ["--drop", name], asked.without(name)
        if sort.startswith("upgrade") and asked.lines:
            return ["--upgrade"] if sort == "upgrade" else ["-P", self.random.choice(asked.names())], asked
        name = self.random.choice([name for name in NAMES if name not in asked.names()] or NAMES)
        line = self.limited(name) if name not in asked.names() else f"{name}>=1"
        return [line], asked.without(name).joined(Asked({self.count: line}))

    def update(self, base=None):
        """From any earlier bundle, as a colleague's may be, or from a probe."""
        base = base or self.random.choice([*self.bundles][-3:])
        if base == "probe.json":
            self.bundle("probe", "--venv", "v", "-o", base)
        words, asked = self.change_of(self.bundles.get(base, self.asked))
        folder = f"update-{self.count}"
        fetched = self.fetch(*words, "--base", base, o=folder, code=None)
        assert fetched.code in (0, 3), fetched.err
        if fetched.code:
            return
        self.bundles[folder] = asked

        before, files = installed("v"), snapshot("v", state=False)
        result = self.bundle("install", folder, "--venv", "v", "--no-check", "--json", code=None)
        if result.code:
            assert result.code == 5 and base != "probe.json" and "probe --venv" in " ".join(result.err.split())
            assert snapshot("v", state=False) == files
            self.update("probe.json")
            return
        after = installed("v")
        for name in before.keys() & after.keys():
            assert int(after[name]) >= int(before[name]) or f"takes {name} back" in result.err
        # Only an install that changed files is a state of its own.
        self.earlier = [*self.earlier, (self.asked, before)][-2:] if before != after else []
        self.asked = self.asked.joined(asked)

    def pip(self):
        """pip adds a package of its own, or replaces one with another release that keeps the environment whole."""
        present = installed("v")
        if not present.keys() - {"own"}:
            return
        name = self.random.choice(sorted(present.keys() - {"own"}))
        others = [version for each, version in self.wheels if each == name and version != present[name]]
        version = self.random.choice(others)
        if "own" not in present and self.random.random() < 0.5:
            self.wheels["own", "1"] = (wheel("own", "1", [name]), [name])
            (install_as("pip", self.wheels["own", "1"][0]) / "REQUESTED").touch()
        elif self.needed({**present, name: version}) == present.keys():
            self.given_to_pip.add(name)
            uninstall(name)
            (install_as("pip", self.wheels[name, version][0]) / "REQUESTED").touch()
        else:
            return
        self.earlier = []

    def rollback(self):
        if self.earlier:
            self.asked, before = self.earlier.pop()
            self.bundle("rollback", "--venv", "v", *(["--force"] if self.pips() else []))
            assert installed("v") == before

    def pips(self):
        markers = Path("v").glob("lib/*/site-packages/*.dist-info/INSTALLER")
        return {path.parent.name.partition("-")[0] for path in markers if path.read_text() == "pip\n"}

    def needed(self, present, also=()):
        """By the request and by what pip has installed. None if a requirement is unmet."""
        names, waiting = set(), [*self.asked.lines.values(), *self.pips(), *also]
        while waiting:
            requirement = Requirement(waiting.pop())
            if requirement.name not in present or present[requirement.name] not in requirement.specifier:
                return None
            if requirement.name not in names:
                names.add(requirement.name)
                waiting += self.wheels[requirement.name, present[requirement.name]][1]
        return names

    def check(self):
        present = installed("v")
        assert self.needed(present, self.given_to_pip & present.keys()) == present.keys(), (
            self.asked,
            present,
            self.pips(),
        )
        status = self.bundle("status", "--venv", "v", "--json", code=5 if self.pips() else 0).json
        ours = {package["name"]: package["version"] for package in status["packages"]}
        assert {name: ours[name] for name in present.keys() - self.pips()}.items() <= present.items()
        assert ours.keys() <= present.keys()


@pytest.mark.parametrize("seed", range(FIRST, FIRST + int(os.environ.get("HISTORIES", 5))))
def test_the_environment_meets_its_whole_request_and_holds_nothing_else(bundle, fetch, pypi, monkeypatch, seed):
    monkeypatch.setattr(probe, "describe", lambda: deepcopy(this_machine()))
    history = History(seed, bundle, fetch, pypi)
    history.start()
    for _ in range(STEPS):
        history.release(history.random.choice(NAMES))
        step = history.random.choice(["update"] * 4 + ["probe", "pip", "rollback"])
        history.update("probe.json") if step == "probe" else getattr(history, step)()
        history.check()
