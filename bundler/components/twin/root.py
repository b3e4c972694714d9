"""Runs a command under bubblewrap, in a root that is put together from folders of the host."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from bundler.errors import BundleError
from bundler.system import process

USER, USER_ID = "rehearsal", 1000
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", str(USER_ID), "--gid", str(USER_ID), "--hostname", "twin"),
    *("--cap-drop", "ALL", "--die-with-parent", "--new-session"),
    *("--proc", "/proc", "--dev", "/dev"),
)
_TO_ALLOW_NAMESPACES = (
    "run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` on Ubuntu, start a container with --privileged, "
    "or fetch in a virtual machine"
)


class NoTwinError(BundleError):
    """This host cannot make a twin. Whoever asked for one goes on without it, and says so."""


@dataclass(frozen=True)
class Root:
    """A file system, which is empty but for what is named here. The mappings are by the path inside."""

    bubblewrap: Path
    mounts: Mapping[str, Path]  # read-only
    writable: Mapping[str, Path] = field(default_factory=dict)
    devices: Sequence[Path] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    search_path: str = "/usr/bin"
    variables: Mapping[str, str] = field(default_factory=dict)

    def with_mounts(self, mounts: Mapping[str, Path]) -> Root:
        return replace(self, mounts={**self.mounts, **mounts})

    def with_writable(self, folders: Mapping[str, Path]) -> Root:
        return replace(self, writable={**self.writable, **folders})

    def command(self, command: Sequence[str | Path], cwd: Path | str) -> list[str]:
        """What to run on the host, for *command* to run inside. All that it starts ends with it."""
        binds = [(inside, "--ro-bind", outside) for inside, outside in self.mounts.items()]
        binds += [(inside, "--bind", outside) for inside, outside in self.writable.items()]
        arguments = [str(self.bubblewrap), *_ISOLATION]
        # In order of their paths, so that no folder covers one that lies in it.
        for inside, flag, outside in sorted(binds):
            arguments += [flag, str(outside), inside]
        for device in self.devices:
            arguments += ["--dev-bind", str(device), str(device)]
        for inside, destination in self.links.items():
            arguments += ["--symlink", destination, inside]
        return [*arguments, "--chdir", str(cwd), "--", *map(str, command)]


def find_bubblewrap(download: Callable[[], Path]) -> Path:
    """The system's own comes first, since a distribution that forbids namespaces may allow them to that one."""
    if sys.platform != "linux":
        raise NoTwinError("a twin needs a Linux host", hint="fetch on Linux, or under WSL 2")
    installed = shutil.which("bwrap")
    if installed and not _refusal(Path(installed)):
        return Path(installed)
    if not has_network_namespaces():
        raise NoTwinError("this host does not allow user namespaces", hint=_TO_ALLOW_NAMESPACES)
    downloaded = download()
    if refusal := _refusal(downloaded):
        raise NoTwinError("this host does not allow a twin's namespaces", refusal, hint=_TO_ALLOW_NAMESPACES)
    return downloaded


@cache
def _refusal(bubblewrap: Path) -> str:
    """What bubblewrap says when it is asked for all that a twin needs. Empty if that works."""
    try:
        trial = process.run([bubblewrap, "--ro-bind", "/", "/", *_ISOLATION, "--", bubblewrap, "--version"])
    except OSError as error:
        return f"bubblewrap does not start: {error.strerror}"
    return "" if trial.ok else " ".join(trial.last_errors(1)) or f"bubblewrap ends with status {trial.exit_code}"


@cache
def has_network_namespaces() -> bool:
    try:
        return process.run(["unshare", "--map-root-user", "--net", "true"]).ok
    except OSError:
        return False
