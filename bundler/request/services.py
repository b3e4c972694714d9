"""What one fetch has open while it runs: the network, and the notes taken so far."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from bundler.errors import MisfitError
from bundler.events import Listener, Note
from bundler.net.client import Client
from bundler.net.failures import UnreachableError


class Notes:
    """Passes each note to the listener once, without credentials, and keeps it for the manifest."""

    def __init__(self, listener: Listener, redact: Callable[[str], str], *, force: bool = False) -> None:
        self.listener = listener
        self.force = force
        self.taken: list[Note] = []
        self._redact = redact
        self._lock = threading.Lock()

    def add(self, note: Note) -> None:
        note = replace(note, text=self._redact(note.text))
        with self._lock:
            if note not in self.taken:
                self.taken.append(note)
                self.listener.note(note)

    def tell(self, subject: str, text: str, topic: str = "") -> None:
        self.add(Note(subject, text, topic=topic))

    def warn(self, subject: str, text: str) -> None:
        self.add(Note(subject, text, warning=True))

    def refuse_unless_forced(self, error: MisfitError) -> None:
        if not self.force:
            raise error
        self.warn("force", f"going on because of --force, although {error.what}: {'; '.join(error.why)}")


@dataclass(frozen=True)
class Services:
    client: Client
    notes: Notes
    dry_run: bool

    def go_on_despite(self, error: UnreachableError, consequence: str) -> None:
        """Raise *error*, unless this is a dry run, which is how people learn which hosts to have opened."""
        if not self.dry_run:
            raise error
        self.notes.warn("network", f"{error.what}, so {consequence}")
