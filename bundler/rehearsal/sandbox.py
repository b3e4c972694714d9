"""Runs code that was downloaded: with no network, no credentials, an empty home and a time limit.

In a twin's root, the code sees one folder of the host's. With no root it can read every file that the user can, and
the sandbox only keeps honest code from leaning on this host.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bundler.components.twin.root import USER, Root, has_network_namespaces
from bundler.system import disk, process, text

# What a program needs of the environment just to start.
_KEPT_VARIABLES = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROCESSOR_ARCHITECTURE")
_HOME_VARIABLES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
_OUTPUT_BYTES = 16_000


@dataclass(frozen=True)
class Exit:
    status: int | None  # None if the time ran out
    output: str  # the end of it


@dataclass(frozen=True)
class Sandbox:
    folder: Path  # the code can write here, and sees it under the same path
    seconds: float
    root: Root | None = None
    host_programs: Sequence[Path] = ()  # with no root: the folders of PATH that take the place of the system's

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def search_path(self) -> str:
        """The part of PATH that has the system's own programs."""
        return self.root.search_path if self.root else os.pathsep.join(map(str, self.host_programs))

    @property
    def has_loopback_down(self) -> bool:
        """Whether the code must bring it up itself."""
        return not self.root and has_network_namespaces()

    @property
    def cuts_the_network(self) -> bool:
        return bool(self.root) or has_network_namespaces()

    def run(
        self,
        command: Sequence[str | Path],
        cwd: Path,
        variables: Mapping[str, str],
        extra_seconds: Callable[[], float] = float,
    ) -> Exit:
        """Whenever the time runs out, *extra_seconds* is asked how much more to allow."""
        # Made anew, so that nothing passes on the strength of what an earlier attempt left there.
        temporary = self.folder / "tmp"
        for folder in (self.home, temporary):
            disk.remove_tree(folder)
            folder.mkdir(parents=True)
        if self.root:
            root = self.root.with_writable({"/tmp": temporary, "/var/tmp": temporary, str(self.folder): self.folder})
            arguments = root.command(command, cwd)
        else:
            prefix = [shutil.which("unshare") or "", "--map-root-user", "--net"] if self.has_loopback_down else []
            arguments = [*prefix, *map(str, command)]

        # A file, since a pipe would stay open for as long as any process that the job left behind.
        with tempfile.TemporaryFile(dir=self.folder) as output:
            child = subprocess.Popen(
                arguments,
                cwd=cwd,
                env=self._environment(variables),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = _wait(child, self.seconds, extra_seconds)
            finally:
                _end_with_children(child)
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            return Exit(status, text.decode(output.read()))

    def _environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        environment |= dict.fromkeys(_HOME_VARIABLES, str(self.home))
        environment |= {"USER": USER, "USERNAME": USER, "LANG": "C.UTF-8", "PATH": self.search_path}
        environment |= self.root.variables if self.root else {}
        return environment | dict(variables)


def _wait(child: subprocess.Popen[bytes], seconds: float, extra_seconds: Callable[[], float]) -> int | None:
    while seconds > 0:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(seconds)
        seconds = extra_seconds()
    return None


def _end_with_children(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.run(["taskkill", "/F", "/T", "/PID", str(child.pid)])
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
