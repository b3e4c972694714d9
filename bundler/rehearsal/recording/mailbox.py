"""Carries the job's requests out of the sandbox and the answers back in, as files in a folder that both sides see.

Files work alike on every system, in any sandbox, and from any of the job's processes and threads. observer.py is the
other end.
"""

from __future__ import annotations

import json
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bundler.net.session import CONNECTIONS
from bundler.rehearsal.observer import ANSWERS, REQUESTS, SHORTEST_PAUSE, longer
from bundler.replay.messages import Answer
from bundler.system import disk


class Mailbox:
    """While it is entered, each request is answered on a thread of its own."""

    def __init__(self, folder: Path, answer: Callable[[dict[str, Any]], Answer | None]) -> None:
        self._requests, self._answers = folder / REQUESTS, folder / ANSWERS
        self._answer = answer
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._is_closed = threading.Event()
        self._slots = threading.Semaphore(CONNECTIONS)
        self._workers: list[threading.Thread] = []
        self._busy_seconds = 0.0
        self._surprise: Exception | None = None

    def __enter__(self) -> Mailbox:
        for folder in (self._requests, self._answers):
            disk.remove_tree(folder)
            folder.mkdir()
        self._watcher.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """A download that the job did not wait for is not waited for here either."""
        self._is_closed.set()
        self._watcher.join()
        for folder in (self._requests, self._answers):
            shutil.rmtree(folder, ignore_errors=True)
        if self._surprise and not kind:
            raise self._surprise

    def take_busy_seconds(self) -> float:
        """How long downloads have run since this was last asked. That time is not the job's."""
        seconds, self._busy_seconds = self._busy_seconds, 0.0
        return seconds

    def _watch(self) -> None:
        seen_at, pause = time.monotonic(), SHORTEST_PAUSE
        while not self._is_closed.wait(pause):
            pause = longer(pause)
            self._workers = [worker for worker in self._workers if worker.is_alive()]
            seen_at, before = time.monotonic(), seen_at
            self._busy_seconds += seen_at - before if self._workers else 0
            for path in self._requests.glob("*.json"):
                content = path.read_bytes()
                path.unlink()
                pause = SHORTEST_PAUSE
                self._workers.append(threading.Thread(target=self._serve, args=(path.name, content), daemon=True))
                self._workers[-1].start()

    def _serve(self, name: str, content: bytes) -> None:
        answer = None
        try:
            with self._slots:
                answer = self._answer(json.loads(content))
            if answer and answer.path:
                answer = answer._replace(path=str(self._share(Path(answer.path))))
        except Exception as error:
            answer, self._surprise = None, error
        with suppress(FileNotFoundError):  # the job has ended
            disk.write_whole(self._answers / name, json.dumps(answer).encode(), durable=False)

    def _share(self, cached: Path) -> Path:
        """The sandbox does not see the cache. Each file is hashed again on its way into a bundle, so a link is safe."""
        shared = self._answers / cached.name
        try:
            os.link(cached, shared)
        except FileExistsError:
            pass
        except OSError:  # a disk without links
            shared = Path(shutil.copyfile(cached, f"{shared}.{threading.get_ident()}"))
        return shared
