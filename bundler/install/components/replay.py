"""Installs recorded responses, the variables of `--env`, and the hook through which Python finds all that."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Iterator, Mapping, Sequence

from bundler import replay
from bundler.format.manifest import Environment, InnerFile, Package, ResponseFacts
from bundler.format.recorded_request import VARIABLE
from bundler.install.components.models import CHECKPOINT, DATASET, MODEL
from bundler.install.components.plain_files import FilesPlan, Placement, PlainFiles
from bundler.install.components.small_files import SmallFiles
from bundler.install.installer import Entries, Finish, Installer, having
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import ReceiptEntry, key, split_key
from bundler.install.staging import Staging
from bundler.python_env.activation import Additions
from bundler.python_env.check import Step
from bundler.python_env.store import Store
from bundler.replay import addresses
from bundler.replay.store import BODY, RESPONSE
from bundler.system import text

ROLE = "response"
# torch-bundler 0.2 kept its hook under this key, so that one gives way to this.
_HOOK_KEY = key("environment", "model-defaults")
_READ_BEFORE_THE_HOOK = ("PYTHON", "LD_", "DYLD_", "MALLOC_", "LC_", "LANG")


@dataclass(frozen=True)
class ReplayPlan(FilesPlan):
    small_files: Sequence[SmallFiles] = ()  # those to write
    needs_hook: bool = False


class ReplayInstaller(Installer[ReplayPlan]):
    component = "replay"

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        """An added file belongs to no environment, and is replayed in any that has a Python."""
        return any(component.needs_python for component in environment.components)

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        python = options.find_python()
        return Store(python).check() if python else []

    def plan(self, packages: Sequence[Package], entries: Entries) -> ReplayPlan:
        root = self.python.root
        installed = entries[root]
        responses = having(packages, ROLE)
        added = [] if self.options.only else list(self._added_responses(installed))
        recorded_urls = {response.name for response in responses}
        responses += [package for package in added if package.name not in recorded_urls]
        files = PlainFiles(self, root, editable=False).plan(list(map(self._place, responses)), installed)

        variables = list(self._variables())
        self._set_on_activation()
        to_write = [each for each in variables if not each.are_current(installed)]
        changes = [*files.changes, *(_change_for(each, installed) for each in to_write)]
        needs_hook = bool(responses or variables or having(packages, MODEL, DATASET, CHECKPOINT))
        hook = SmallFiles(_HOOK_KEY, root, Store(self.python).hook_files() if needs_hook else {}, essential=True)
        if needs_hook and not hook.are_current(installed):
            to_write.append(hook)
            changes += [Change("replay-hook", "repair")] if _HOOK_KEY in installed else []
        spared = [*(key(ROLE, package.name) for package in added), *(each.key for each in variables)]
        files = replace(files, changes=changes, spared=spared)
        return ReplayPlan(**vars(files), small_files=to_write, needs_hook=needs_hook)

    def _added_responses(self, installed: Mapping[str, ReceiptEntry]) -> Iterator[Package]:
        """The files of `--add URL`, but for those that an update leaves to a base that is not here."""
        for file in self.source.added:
            if file.url and file.replay_key:
                name = addresses.name_of(file.url, file.replay_key)
                facts = ResponseFacts(file.replay_key)
                contents = (InnerFile(BODY, file.path),)
                package = Package(name, file.sha256[:8], file.path, role=ROLE, contents=contents, response=facts)
                if self.source.has(package) or key(ROLE, name) in installed:
                    yield package

    def _place(self, package: Package) -> Placement:
        facts, body = package.response, self.source.file(package)
        assert facts, "the manifest's reader has checked it"
        response = {"status": facts.status, "headers": facts.headers, "size": body.size, "sha256": body.sha256}
        extras = {RESPONSE: json.dumps({"url": package.name, **response}, sort_keys=True).encode()}
        return Placement(package, Store(self.python).responses / facts.key, extras=extras)

    def _variables(self) -> Iterator[SmallFiles]:
        for name, value in self.environment.variables.items():
            contents = {Store(self.python).variables / name: value.encode()}
            yield SmallFiles(key(VARIABLE, name), self.python.root, contents, version=ascii(value)[1:-1])

    def _set_on_activation(self) -> None:
        """Have activation set the variables that the hook sets too late: the bundle's, and earlier ones that stay."""
        earlier = _early(replay.variables_in(str(Store(self.python).folder)))
        own = _early(self.environment.variables)
        staying = {name: value for name, value in earlier.items() if self._stays(key(VARIABLE, name))}
        if earlier or own:
            self.provided.activation[self.component] = Additions(dict(sorted({**staying, **own}.items())))
        if own:
            words = f"a program reads {text.listing(own)} as it starts, so activate the environment first"
            self.notices.warn("variables", words)

    def _stays(self, entry_key: str) -> bool:
        merge = self.provided.merge
        if self.options.exact and self.environment.having("wheel"):
            return entry_key in merge.unlisted
        return entry_key not in merge.leaving

    def stage(self, plan: ReplayPlan, staging: Staging, entries: Entries) -> None:
        root = self.python.root
        PlainFiles(self, root, editable=False).stage(plan, staging, entries[root])
        for files in plan.small_files:
            files.stage(staging, entries[root], None if files.essential else self.source.bundle_id)

    def finish(self, plan: ReplayPlan) -> Finish:
        next_steps = []
        if plan.packages:
            count = text.plural(len(plan.packages), "URL")
            next_steps.append(f"Python here answers {count} with no network; `status` lists them")
        return Finish(Store(self.python).check() if plan.needs_hook and self.options.check else [], next_steps)


def _early(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name.startswith(_READ_BEFORE_THE_HOOK)}


def _change_for(variable: SmallFiles, installed: Mapping[str, ReceiptEntry]) -> Change:
    name, earlier = split_key(variable.key)[1], installed.get(variable.key)
    if not earlier:
        return Change(name, "install", variable.version)
    return Change(
        name, "repair" if earlier.version == variable.version else "replace", variable.version, earlier.version
    )
