"""Packages held in memory, for tests that solve thousands of times, and an exhaustive search to check the answers."""

from dataclasses import dataclass, field
from functools import cache

from packaging.requirements import Requirement as Pep508Requirement

from bundler.events import SILENT
from bundler.net.link import Link
from bundler.net.prefetch import Prefetcher
from bundler.repack.declined import DeclinedError
from bundler.request.requirement import Requirement
from bundler.request.services import Notes, Services
from bundler.request.sources import Sources
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.finder import Finder
from bundler.solver.problem import Problem
from bundler.system.threads import Stop
from bundler.target.model import Target

TARGET = Target("linux-x86_64", "3.11", glibc="2.28")
parsed = cache(Pep508Requirement)


@dataclass
class Release:
    needs: list[str] = field(default_factory=list)
    extra_needs: list[str] = field(default_factory=list)  # with the extra "x"
    fault: str | None = None  # "source", "windows", "python" or "yanked"

    @property
    def has_wheel(self):
        return self.fault in (None, "yanked")


@dataclass(eq=False)
class _Entry:
    filename: str
    requires_python: str | None
    yanked: str | None
    uploaded = None

    @property
    def link(self):
        url = f"https://index.invalid/{self.filename}"
        return Link(self.filename, url, requires_python=self.requires_python, yanked=self.yanked)


class _NoGuesses(Prefetcher):
    def soon(self, work):
        pass


class World:
    """It stands in for the network client. `packages` gives each name's releases, by version."""

    def __init__(self, packages):
        self.packages = packages
        self.wheels = self.session = self.repacker = self
        self.wheels_read = set()

    def graph(self, roots, constraints=(), caps=(), *, guessing=False, listener=SILENT):
        self.prefetcher = Prefetcher(Stop()) if guessing else _NoGuesses(Stop())
        services = Services(self, Notes(listener, str), dry_run=True)
        finder = Finder(services, Sources(indexes=["https://index.invalid"]), TARGET)
        problem = Problem(
            roots=[Requirement.of(parsed(line), "in.txt") for line in roots],
            constraints=[Requirement.of(parsed(line), "limits.txt") for line in constraints],
            caps=caps,
        )
        return DependencyGraph(finder, problem)

    def project_page(self, index, name, requested_names):
        if name not in self.packages:
            return None
        endings = {"source": ".tar.gz", "windows": "-py3-none-win_amd64.whl"}
        return [
            _Entry(
                filename=f"{name}-{version}{endings.get(release.fault, '-py3-none-any.whl')}",
                requires_python=">=3.12" if release.fault == "python" else None,
                yanked="" if release.fault == "yanked" else None,
            )
            for version, release in self.packages[name].items()
        ]

    def locate(self, link):
        return link

    def wheel_of(self, sdist):
        raise DeclinedError("it has code to compile")

    def redact(self, text):
        return text

    def read(self, link, may_download):
        self.wheels_read.add(link.filename)
        name, version = link.filename.split("-")[:2]
        release = self.packages[name][version]
        lines = [f"Name: {name}", f"Version: {version}", "Provides-Extra: x"]
        lines += [f"Requires-Dist: {line}" for line in release.needs]
        lines += [f"Requires-Dist: {line}; extra == 'x'" for line in release.extra_needs]
        return "\n".join(lines).encode()


@cache
def meets(version, line):
    return parsed(line).specifier.contains(version, prereleases=True)


def every_solution(packages, roots, constraints=(), caps=(), *, any_pin=False):
    """Each is a version for every package that is needed. This tries them all, and learns nothing from a failure.

    A yanked release must be pinned by the user, or with *any_pin* by anyone.
    """

    def lines_in_force(chosen):
        lines, waiting = set(), list(roots)
        while waiting:
            line = waiting.pop()
            name = parsed(line).name
            if line not in lines and name in chosen:
                release = packages[name][chosen[name]]
                waiting += release.needs + release.extra_needs if parsed(line).extras else release.needs
            lines.add(line)
        return lines

    def extend(chosen):
        lines = lines_in_force(chosen)
        options = {}
        for name in sorted({parsed(line).name for line in lines}):
            limits = [line for line in (*lines, *constraints) if parsed(line).name == name]
            usable = [version for version, release in packages.get(name, {}).items() if release.has_wheel]
            offered = [chosen[name]] if name in chosen else usable
            options[name] = [version for version in offered if all(meets(version, limit) for limit in limits)]
        if not (all(options.values()) and _keeps_caps(chosen, caps)):
            return
        if undecided := [name for name in options if name not in chosen]:
            name = min(undecided, key=lambda name: len(options[name]))
            for version in options[name]:
                yield from extend({**chosen, name: version})
        elif _yanked_are_pinned(packages, chosen, [*(lines if any_pin else roots), *constraints]):
            yield chosen

    return extend({})


def _keeps_caps(chosen, caps):
    for cap in caps:
        holds = all(
            requirement.name in chosen and meets(_final(chosen[requirement.name]), str(requirement))
            for requirement in cap.beside
        )
        if holds and cap.requirement.name in chosen and not meets(chosen[cap.requirement.name], str(cap.requirement)):
            return False
    return True


def _final(version):
    return version.partition("rc")[0]


def _yanked_are_pinned(packages, chosen, lines):
    pinned = {parsed(line).name for line in lines if "==" in line}
    return all(name in pinned for name, version in chosen.items() if packages[name][version].fault == "yanked")
