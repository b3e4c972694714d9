"""A twin of one target: its root as it is now, and how that grows after a failure."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bundler.components.twin import contents, hardware, layout
from bundler.components.twin.contents import TwinContents
from bundler.components.twin.root import NoTwinError, Root, find_bubblewrap
from bundler.components.twin.stand_ins import StandIns, stand_ins_for
from bundler.components.twin.store import PYTHON, TwinStore
from bundler.errors import BundleError, IntegrityError, UsageError
from bundler.events import Note
from bundler.request.model import Request
from bundler.request.services import Notes, Services
from bundler.system import text
from bundler.target import probe
from bundler.target.model import SystemParts, Target


class Twin:
    """Run a command in `root`. If it fails, call `grow`; and if that adds something, run the command again."""

    def __init__(self, target: Target, first: TwinContents, store: TwinStore, bubblewrap: Path, folder: Path) -> None:
        """*folder* is empty, and is for its own files."""
        self._target = target
        self._store = store
        self._bubblewrap = bubblewrap
        self._folder = folder
        self._calls = folder / "calls"
        self._calls.touch()
        self._why_the_hosts = "conda-forge has no glibc or libstdc++ that is as new as these files need"
        self._take(first)

    @property
    def contents(self) -> TwinContents:
        return self._contents

    def root(self, python: Path | None) -> Root:
        """*python* is the store's folder of the Python that stands in for the target's own."""
        root = self._root.with_writable({layout.CALLS: self._calls})
        root = replace(root, variables=hardware.cpu_variables(self._target))
        if not python:
            return root
        root = root.with_mounts({PYTHON: python})
        if self._contents.stood_in.python_headers or (self._target.has_python_headers and not self._contents.runtime):
            return root
        (self._folder / "empty").mkdir(exist_ok=True)
        return root.with_mounts({f"{PYTHON}/include": self._folder / "empty"})

    def forget_calls(self) -> None:
        self._calls.write_bytes(b"")

    def called(self) -> list[str]:
        """Those of the target's programs that were run since `forget_calls`."""
        names = set(text.decode(self._calls.read_bytes()).splitlines())
        return sorted(names.intersection(self._target.system.programs))

    def grow(self, errors: str) -> bool:
        """Add what the failed run wanted and the target has. *errors* ends with the one that ended the run."""
        wanted = contents.contents_after(self._contents, self._target, self.called(), errors)
        before = self._state()
        if wanted != self._contents:
            self._take(wanted)
        if self._state() != before:
            return True

        on_the_host = self._only_on_the_host(errors)
        if on_the_host:
            self._why_the_hosts = f"conda-forge has nothing to stand in for {text.listing(on_the_host)}"
            self._take(replace(self._contents, runtime=None))
        return bool(on_the_host)

    def _state(self) -> tuple[object, ...]:
        return self._contents.runtime, self._stand_ins, self._contents.stood_in.python_headers

    def _only_on_the_host(self, errors: str) -> list[str]:
        """What the run failed for want of, where the target and this host have it, and conda-forge does not."""
        if not self._contents.runtime:
            return []
        programs = [name for name in self.called() if name not in self._stand_ins.commands and shutil.which(name)]
        libraries = [name for name in self._contents.stood_in.libraries if name not in self._stand_ins.libraries]
        return [name for name in (*programs, *set(libraries).intersection(probe.libraries())) if name in errors]

    def _take(self, wanted: TwinContents) -> None:
        folder, seen = Path(tempfile.mkdtemp(dir=self._folder)), self._target.system.programs
        stand_ins = StandIns()
        if wanted.runtime:
            # Any package that the twin's glibc runs will do.
            stand_ins = stand_ins_for(wanted.stood_in, replace(self._target, glibc=wanted.runtime.glibc), self._store)
            parts = layout.Parts(self._store.system(wanted.runtime), self._store.base(), stand_ins)
            self._root = layout.twin_root(self._bubblewrap, parts, seen, folder)
        else:
            self._root = layout.host_root(self._bubblewrap, seen, folder)
        self._contents, self._stand_ins = wanted, stand_ins

    def used(self) -> SystemParts:
        """What the last run had of the target's own. A program that it did without, such as lscpu, is not counted."""
        stood_in = self._contents.stood_in
        if not self._contents.runtime:
            return stood_in
        return replace(stood_in, programs=tuple(name for name in self.called() if name in self._stand_ins.commands))

    def differences(self) -> Iterator[str]:
        """What a run here leaves open. Each completes "not proved: "."""
        if self._target.platform != probe.platform_name():
            return
        yield from contents.differences(self._contents, self._target)
        yield from hardware.differences(self._target)
        if not self._contents.runtime:
            yield f"that it does without this host's libraries: {self._why_the_hosts}"


class TwinMaker:
    """Makes the twins of one fetch."""

    def __init__(self, store: TwinStore, notes: Notes, declined_by: str | None) -> None:
        """*declined_by* is the flag or the variable with which the user has asked for none."""
        self.store = store
        self._notes = notes
        self._declined_by = declined_by

    @classmethod
    def of(cls, request: Request, services: Services) -> TwinMaker:
        store = TwinStore(request.conda_channel, services.client, services.notes.listener)
        variable = "BUNDLE_NO_TWIN" if os.environ.get("BUNDLE_NO_TWIN", "0") not in ("", "0") else None
        return cls(store, services.notes, "--no-twin" if request.no_twin else variable)

    def make(self, target: Target, first: TwinContents, scratch: Path, pythons: Sequence[str]) -> Twin:
        """Raises NoTwinError. The store then has each series of *pythons*. The twin's files go in *scratch*."""
        if self._declined_by:
            raise NoTwinError(self._declined_by)
        try:
            bubblewrap = find_bubblewrap(self.store.bubblewrap)
            for series in pythons:
                self.store.python(series)
            return Twin(target, first, self.store, bubblewrap, Path(tempfile.mkdtemp(prefix="twin", dir=scratch)))
        except (NoTwinError, IntegrityError, UsageError):
            raise
        except BundleError as error:
            hint = "have conda-forge opened to this host, or name a mirror of it with --conda-channel"
            raise NoTwinError("conda-forge's packages could not be had", error.what, hint=hint) from error

    def tell_of(self, error: NoTwinError, consequence: str) -> None:
        """Warn that there is no twin, unless the user wants none. The manifest does not keep this."""
        if not self._declined_by:
            cause = f"{error.what} ({'; '.join(error.why)})" if error.why else error.what
            words = f"there is no twin of the target, as {cause}. So {consequence}. To get one, {error.hint}"
            self._notes.listener.note(Note("twin", self.store.client.session.redact(words), warning=True))
