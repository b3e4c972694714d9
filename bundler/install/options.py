"""The options of an install, its result, and the notices through which it talks to the user."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional, Sequence

from bundler.errors import BundleError
from bundler.events import Listener, Note
from bundler.format.bundle import Bundle
from bundler.python_env import venvs
from bundler.python_env.check import Step
from bundler.python_env.interpreter import Interpreter
from bundler.system import text

MOST_LISTED = 5  # reasons in one error


@dataclass(frozen=True)
class InstallOptions:
    venv: Path | None = None
    interpreter: str | None = None  # a Python; for an R bundle, an Rscript
    prefix: Path | None = None
    r_library: Path | None = None
    backend: str | None = None  # or the name of an environment
    bases: Sequence[Bundle] = ()
    compile: bool = False
    check: bool = True
    force: bool = False
    reinstall: bool = False
    dry_run: bool = False
    only: Sequence[str] = ()
    exact: bool = False
    flush: bool = False
    keep: int | None = None  # how many states to keep for rollback, from now on
    layer_on: Path | None = None  # the environment whose packages the venv is to see behind its own

    @property
    def names_rscript(self) -> bool:
        return "rscript" in Path(self.interpreter or "").name.lower()

    def find_python(self) -> Interpreter | None:
        """The existing Python environment that these name or default to, unless they name another sort of folder."""
        is_for_others = self.prefix or self.r_library or self.names_rscript
        return None if is_for_others and not self.venv else venvs.find(self.venv, self.interpreter)


@dataclass(frozen=True)
class Change:
    name: str
    action: str  # install, replace, repair, remove or keep
    version: Optional[str] = None
    previous: Optional[str] = None


@dataclass
class InstallResult:
    environment: str
    destination: Path
    changes: list[Change] = field(default_factory=list)
    check: list[Step] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    created: bool = False  # whether a venv was made or mended
    rollback_size: int = 0  # the room that the kept states hold, until they are discarded

    @property
    def changed(self) -> bool:
        return self.created or any(change.action != "keep" for change in self.changes)

    @property
    def ok(self) -> bool:
        return all(step.status != "failed" for step in self.check)


@dataclass(frozen=True)
class Notices:
    """How an install tells the user things, and how it refuses what --force can override."""

    listener: Listener
    force: bool

    def step(self, text: str) -> None:
        self.listener.step(text)

    def tell(self, subject: str, text: str) -> None:
        self.listener.note(Note(subject, text))

    def warn(self, subject: str, text: str) -> None:
        self.listener.note(Note(subject, text, warning=True))

    def refuse_unless_forced(self, error: BundleError) -> None:
        if not self.force:
            raise error
        self.warn("force", f"going on because of --force, although {'; '.join(error.why) or error.what}")


def probe_advice(root: Path | None) -> str:
    """How to get an update that fits an environment, whatever has happened to it."""
    command = f"bundle probe --venv {text.quoted(root) if root else 'DIR'} -o probe.json"
    return f"run `{command}` here, and fetch the update again with `--base probe.json`"
