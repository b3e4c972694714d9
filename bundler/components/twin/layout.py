"""Writes the small files of a twin, and says where in it the store's folders lie."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.catalog.twin import twin_packages
from bundler.components.twin import hardware
from bundler.components.twin.root import USER, USER_ID, NoTwinError, Root
from bundler.components.twin.stand_ins import StandIns
from bundler.components.twin.store import BASE, STAND_INS
from bundler.system import disk, process

CALLS = "/run/calls"  # each program that the probe saw adds its name to this file when it is called
_SYSTEM = "/opt/twin/system"
_HOST_PROGRAMS = "/opt/twin/bin"
_HOST_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache")
_ETC = {
    "passwd": f"root:x:0:0::/root:/bin/sh\n{USER}:x:{USER_ID}:{USER_ID}::/home/{USER}:/bin/sh\n",
    "group": f"root:x:0:\n{USER}:x:{USER_ID}:\n",
    "hosts": "127.0.0.1 localhost twin\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\nprotocols: files\n",
    "protocols": "ip 0 IP\nicmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\n",
    "os-release": 'NAME="Linux"\nID=linux\nPRETTY_NAME="A twin of the target"\n',
}


@dataclass(frozen=True)
class Parts:
    """The store's folders that a twin is made of."""

    system: Path
    base: Path
    stand_ins: StandIns


def twin_root(bubblewrap: Path, parts: Parts, seen: Iterable[str], folder: Path) -> Root:
    """*seen* are the programs that the probe saw. One with no stand-in yet is there too, and fails when run."""
    usr, etc = folder / "usr", folder / "etc"
    for library in parts.system.glob("lib*/*"):
        _link_into(usr / library.parent.name, library, parts)
    _link_into(usr / "lib64", parts.base / "lib" / "libz.so.1", parts)
    for name in twin_packages().base.programs:
        found = [path for path in (parts.system / "bin" / name, parts.base / "bin" / name) if os.path.lexists(path)]
        if found:
            _link_into(usr / "bin", found[0], parts)
    (usr / "bin" / "sh").symlink_to("bash")
    (usr / "sbin").symlink_to("bin")
    _link_into(usr / "share", parts.base / "share" / "zoneinfo", parts)
    for name in set(seen).difference(twin_packages().base.programs):
        _write_program(usr / "bin" / name, parts.stand_ins.commands.get(name))

    mounts = {"/usr": usr, _SYSTEM: parts.system, BASE: parts.base, **parts.stand_ins.prefixes}
    links = {f"/{name}": f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")}
    root = _with_hardware(Root(bubblewrap, mounts, links=links))

    _write_etc(etc)
    searched = ["/usr/lib64", f"{hardware.DRIVER}/lib", *([f"{STAND_INS}/lib"] if parts.stand_ins.libraries else [])]
    (etc / "ld.so.conf").write_text("\n".join(searched) + "\n")
    # The loader's cache is also where ctypes and Triton look for libraries.
    indexing = process.run(root.with_writable({"/etc": etc}).command(["/sbin/ldconfig", "-X"], "/"), environment={})
    if not indexing.ok:
        why = indexing.last_errors(3)
        raise NoTwinError("the twin does not start", *why, hint="`bundle cache clean` has it downloaded again")
    return root.with_mounts({"/etc": etc})


def host_root(bubblewrap: Path, seen: Iterable[str], folder: Path) -> Root:
    """The host's own system, and still no file of the user's."""
    link_host_programs(folder / "bin", seen)
    mounts = {path: Path(path) for path in _HOST_FOLDERS if os.path.exists(path)}
    mounts[_HOST_PROGRAMS] = folder / "bin"
    mounts |= {f"/etc/{path.name}": path for path in _write_etc(folder / "etc")}
    return _with_hardware(Root(bubblewrap, mounts, search_path=_HOST_PROGRAMS))


def link_host_programs(folder: Path, seen: Iterable[str]) -> None:
    """Fill a folder for PATH with the host's copies of what the target has: a base system, and what the probe saw."""
    folder.mkdir(parents=True, exist_ok=True)
    search_path = os.pathsep.join([os.defpath, "/sbin", *os.get_exec_path()])
    for name in {*twin_packages().base.programs, *seen}:
        path = shutil.which(name, path=search_path)
        if path and not os.path.lexists(folder / name):
            (folder / name).symlink_to(os.path.abspath(path))


def _link_into(folder: Path, path: Path, parts: Parts) -> None:
    outside, inside = (parts.base, BASE) if path.is_relative_to(parts.base) else (parts.system, _SYSTEM)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / path.name).symlink_to(inside / path.relative_to(outside))


def _write_program(path: Path, command: str | None) -> None:
    name = shlex.quote(path.name)
    action = f'{command} "$@"' if command else f"echo {name}: the twin has no stand-in for this program >&2; exit 127"
    path.write_text(f"#!/bin/sh\necho {name} >>{CALLS}\n{action}\n")
    disk.make_executable(path)


def _write_etc(folder: Path) -> list[Path]:
    folder.mkdir(parents=True)
    for name, content in _ETC.items():
        (folder / name).write_text(content)
    return [folder / name for name in _ETC]


def _with_hardware(root: Root) -> Root:
    devices = hardware.gpu_devices()
    root = root.with_mounts(hardware.mounts(has_gpu=bool(devices)))
    return replace(root, devices=devices, search_path=f"{root.search_path}:{hardware.DRIVER}/bin")
