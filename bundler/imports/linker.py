"""Follows the imports that are certain to run, in the order that Python would, and finds what they lack."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bundler.catalog.imports import is_described
from bundler.catalog.modules import requirement_providing
from bundler.imports.distribution import ParsedDistribution, parents
from bundler.imports.namespaces import Namespaces
from bundler.imports.site import Site
from bundler.imports.steps import AttributeUse, Import
from bundler.imports.summary import Summary


@dataclass(frozen=True)
class SourceLine:
    distribution: str
    file: str
    line: int


@dataclass(frozen=True)
class Fault:
    missing: str  # a module, or a module's attribute, with its dots
    is_module: bool
    lacking: str | None  # the distribution that has the module above it; None if that is no wheel's, or there is none
    is_standard: bool  # whether the standard library of another Python, or of another system, has it
    trail: tuple[SourceLine, ...]  # the imports that lead to it, and last the line that fails
    wanted: str = ""  # for a module, all that the line names: google.protobuf, where even google is missing


class Linker:
    """Stands for one Python process, which imports each module once. A module that has failed fails again."""

    def __init__(self, site: Site, own_code: ParsedDistribution | None = None) -> None:
        """*own_code* is the user's, and is in *site* too."""
        self._site = site
        self._own_code = own_code
        self._namespaces = Namespaces(site)
        self._outcomes: dict[str, Fault | None] = {}
        # What the modules that have been reached so far may have done to the process.
        self._patches: dict[str, set[str]] = {}  # the distributions that set each attribute
        self._registered: set[str] = {"__main__"}
        self._with_finder: set[str | None] = set()  # distributions, by name
        self._on_path: set[ParsedDistribution] = set()

    def fault_in(self, module: str) -> Fault | None:
        """What ``import module`` would fail with. The module must exist."""
        return next(filter(None, map(self._load, [*parents(module), module])), None)

    def has_imported(self, module: str) -> bool:
        return module in self._outcomes

    def _load(self, module: str) -> Fault | None:
        """Depth first, with a stack of its own, since imports can nest deeper than Python's recursion allows us to."""
        running: list[tuple[str, Iterator[tuple[SourceLine, str | Fault]]]] = []
        places: list[SourceLine] = []  # where each running module, but the last, waits

        def start(name: str) -> None:
            self._outcomes[name] = None  # as in Python, a circular import finds the module there
            running.append((name, self._run(name)))

        if module not in self._outcomes:
            start(module)
        while running:
            event = next(running[-1][1], None)
            del places[len(running) - 1 :]
            if not event:
                running.pop()
                continue
            place, reached = event
            places.append(place)
            if isinstance(reached, str) and reached not in self._outcomes:
                start(reached)
                continue
            fault = self._outcomes[reached] if isinstance(reached, str) else reached
            if fault and (isinstance(reached, str) or not self._is_excused(fault, [name for name, _ in running])):
                for depth, (name, _) in enumerate(running):
                    self._outcomes[name] = replace(fault, trail=(*places[depth:], *fault.trail))
                break
        return self._outcomes[module]

    def _run(self, module: str) -> Iterator[tuple[SourceLine, str | Fault]]:
        """Each module that this one imports, and each thing that it lacks, with the line."""
        self._note_effects(module)
        for step in self._site.summary(module).steps:
            (owner,) = self._site.owners(module)
            place = SourceLine(owner.name, owner.files[module], step.line)
            for reached in self._import(step) if isinstance(step, Import) else self._use(step, module):
                yield place, reached

    def _import(self, step: Import) -> Iterator[str | Fault]:
        for module in [*parents(step.module), step.module]:
            if module in self._registered:
                return
            if not self._site.has(module):
                if not self._may_be_made(module):
                    yield replace(self._fault(module, is_module=True), wanted=step.module)
                return
            yield module
        for name in step.names:
            summary = self._site.summary(step.module)
            submodule = f"{step.module}.{name}"
            if not self._namespaces.may_have(step.module, name):
                yield self._fault(submodule, is_module=False)
            elif self._site.owners(submodule) and not self._may_hide_submodule(summary, step.module, name):
                yield submodule

    def _may_hide_submodule(self, summary: Summary, package: str, name: str) -> bool:
        """``from package import name`` imports the submodule only if the package has no such attribute."""
        return bool(summary.stars or summary.is_open or name in summary.defined or name in summary.imported) and (
            self._namespaces.module_named(package, name) != f"{package}.{name}"
        )

    def _use(self, step: AttributeUse, user: str) -> Iterator[Fault]:
        first, *attributes = step.chain.split(".")
        module = self._namespaces.module_named(user, first)
        for attribute in attributes:
            if not module or module in self._registered:
                return
            if not self._namespaces.may_have(module, attribute):
                yield self._fault(f"{module}.{attribute}", is_module=False)
                return
            module = self._namespaces.module_named(module, attribute)

    def _may_be_made(self, module: str) -> bool:
        """Whether a package above it may supply a module that has no file."""
        if self._site.is_standard(module):
            return False
        parent, _, name = module.rpartition(".")
        if is_described(parent):
            return self._namespaces.is_declared(parent, name) is not False
        return any(self._site.summary(above).makes_modules for above in parents(module) if not is_described(above))

    def _fault(self, missing: str, *, is_module: bool) -> Fault:
        owners = self._site.owners(missing.rpartition(".")[0])
        return Fault(missing, is_module, owners[0].name if owners else None, self._site.stdlib.lacks(missing), trail=())

    def _note_effects(self, module: str) -> None:
        summary = self._site.summary(module)
        self._registered.update(summary.registers)
        for owner in self._site.owners(module):
            for patch in summary.patches:
                self._patches.setdefault(patch, set()).add(owner.name)
            # Those that the catalog describes vendor nothing. They change the path only to load their users' code.
            if summary.changes_path and not is_described(module.partition(".")[0]):
                self._on_path.add(owner)
            if summary.has_finder:
                self._with_finder.add(owner.name)

    def _is_excused(self, fault: Fault, running: list[str]) -> bool:
        """Whether what seems to be missing may be there after all. *running* ends with the module that wants it."""
        (importer,) = self._site.owners(running[-1])
        # Its publisher has imported it, so a wheel that seems to lack a part of itself makes that part somehow.
        if fault.lacking == importer.name:
            return True
        for module in running:
            for guarded in self._site.summary(module).guarded:
                if importer in self._site.owners(guarded):
                    self._note_effects(guarded)
        if fault.missing in self._registered:
            return True
        parent, _, name = fault.missing.rpartition(".")
        if not fault.is_module:
            return self._is_patched(parent, name, fault.lacking) or self._namespaces.is_in_stub(parent, name)
        if fault.lacking in self._with_finder:
            return True
        may_have_any_name = importer.name in self._with_finder or not self._site.stdlib.is_known
        if may_have_any_name and not parent and not requirement_providing(fault.wanted):
            return True
        if self._site.summary(running[-1]).makes_modules or (importer is self._own_code and importer in self._on_path):
            return True
        if any(_places_inside(distribution, fault.missing) for distribution in self._on_path):
            return True
        # setuptools has a .pth file, but what it vendors is found only once it has been imported.
        with_pth = [distribution for distribution in self._site.distributions if distribution.has_pth_file]
        for distribution in with_pth:
            if any("._vendor." not in place for place in _places_inside(distribution, fault.missing)):
                return True
        return False

    def _is_patched(self, module: str, name: str, owner: str | None) -> bool:
        self._note_effects(module)
        last = module.rpartition(".")[2]
        may_set_any = self._patches.get(f"{last}.*", set())
        if is_described(module):
            may_set_any = may_set_any - {owner}
        return bool(may_set_any) or f"{last}.{name}" in self._patches


def _places_inside(distribution: ParsedDistribution, module: str) -> list[str]:
    """Where the module lies deeper in the distribution, as a vendored package does, or setuptools' _distutils."""
    endings = (f".{module}", f"._{module}")
    return [name for name in [*distribution.files, *distribution.folders] if name.endswith(endings)]
