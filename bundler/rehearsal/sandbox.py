"""Runs code that was downloaded: with no network, no credentials, an empty home and a time limit.

It keeps honest code from leaning on this host. It is no defence against hostile code, which can still read every file
that the user can.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bundler.system import disk, process, text

_UNSHARE = ("unshare", "--map-root-user", "--net")
# What a program needs of the environment just to start.
_KEPT_VARIABLES = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROCESSOR_ARCHITECTURE")
_HOME_VARIABLES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
_OUTPUT_BYTES = 16_000


@dataclass(frozen=True)
class Exit:
    status: int | None  # None if the time ran out
    output: str  # the end of it


@cache
def has_network_namespaces() -> bool:
    try:
        return process.run([*_UNSHARE, "true"]).ok
    except OSError:
        return False


@dataclass(frozen=True)
class Sandbox:
    folder: Path
    seconds: float

    def run(self, command: Sequence[str | Path], cwd: Path, variables: Mapping[str, str]) -> Exit:
        # Made anew, so that nothing passes on the strength of what an earlier attempt left there.
        home = self.folder / "home"
        disk.remove_tree(home)
        home.mkdir(parents=True)
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        environment |= dict.fromkeys(_HOME_VARIABLES, str(home))
        environment |= {"PATH": os.defpath, "USER": "rehearsal", "USERNAME": "rehearsal", "LANG": "C.UTF-8"}
        environment |= variables
        prefix = _UNSHARE if has_network_namespaces() else ()

        # A file, since a pipe would stay open for as long as any process that the job left behind.
        with (self.folder / "output").open("w+b") as output:
            child = subprocess.Popen(
                [*prefix, *map(str, command)],
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = child.wait(self.seconds)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                _end_with_children(child)
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            return Exit(status, text.decode(output.read()))


def _end_with_children(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.run(["taskkill", "/F", "/T", "/PID", str(child.pid)])
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
