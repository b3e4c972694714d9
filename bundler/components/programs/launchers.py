"""Fills in install.sh and install.cmd, which start the installer on a machine that has no Python.

A script names each file that it runs, with its hash. So whoever has checked the script has checked those too.
"""

from __future__ import annotations

import pkgutil
import re

from bundler.errors import IntegrityError
from bundler.format.manifest import Environment, Manifest
from bundler.format.programs import PYTHON, SHELL_LAUNCHER, STARTER, WINDOWS_LAUNCHER, needed_to_start, program_named
from bundler.system import text

# A channel names its own files, and a script has no quoting that both cmd and sh take for every character.
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_.+/-]+")
# Python depends on these, and the installer loads none of them. They are two thirds of the files.
_NOT_FOR_THE_INSTALLER = re.compile(r"tk|ncurses|readline|libsqlite|icu|tzdata|ca-certificates|ld_impl_.*|libgomp|pip")


def scripts_for(manifest: Manifest, installer_sha256: str) -> dict[str, bytes]:
    environments = _one_for_each_platform(manifest)
    windows = [environment for environment in environments if environment.target.os == "windows"]
    others = [environment for environment in environments if environment not in windows]
    scripts = {}
    if others:
        values = {
            "INSTALLER_SHA256": installer_sha256,
            "PLATFORMS": text.listing(environment.target.platform for environment in others),
            "FILES": "\n".join(_shell_case(environment, manifest) for environment in others),
        }
        scripts[SHELL_LAUNCHER] = _filled_in(SHELL_LAUNCHER, values).encode()
    if windows:
        values = {"INSTALLER_SHA256": installer_sha256, "FILES": "\n".join(_cmd_lines(windows[0], manifest))}
        scripts[WINDOWS_LAUNCHER] = _filled_in(WINDOWS_LAUNCHER, values).replace("\n", "\r\n").encode()
    return scripts


def _one_for_each_platform(manifest: Manifest) -> list[Environment]:
    """Any Python will do to run the installer, so it is the one that was chosen for the oldest system."""
    with_python = [environment for environment in manifest.environments if program_named(PYTHON, environment)]
    by_platform: dict[str, Environment] = {}
    for environment in sorted(with_python, key=_system_version):
        by_platform.setdefault(environment.target.platform, environment)
    return [by_platform[platform] for platform in sorted(by_platform)]


def _system_version(environment: Environment) -> tuple[int, ...]:
    return text.numbers(environment.target.glibc or environment.target.macos or "0")


def _files(environment: Environment, manifest: Manifest) -> list[tuple[str, str, str]]:
    """The script's routine for each file, with the file's hash and its path."""
    files = []
    for package in needed_to_start(environment):
        if _NOT_FOR_THE_INSTALLER.fullmatch(package.name):
            continue
        file = manifest.by_path[package.file]
        if not _PLAIN_PATH.fullmatch(file.path):
            raise IntegrityError(f"a script cannot safely name the file {file.name!r}", hint="check --conda-channel")
        files.append(("take_tool" if package.role == STARTER else "take_package", file.sha256, file.path))
    return files


def _shell_case(environment: Environment, manifest: Manifest) -> str:
    target = environment.target
    system = f"glibc {target.glibc}" if target.os == "linux" else f"macOS {target.macos}"
    calls = [f"        {routine} {sha256} {path}" for routine, sha256, path in _files(environment, manifest)]
    return "\n".join([f"    {target.platform})", f"        fetched_for='{system}'", *calls, "        ;;"])


def _cmd_lines(environment: Environment, manifest: Manifest) -> list[str]:
    lines = []
    for routine, sha256, path in _files(environment, manifest):
        windows_path = path.replace("/", "\\")
        lines += [f"call :{routine} {sha256} {windows_path} %*", "if errorlevel 1 goto end"]
    return lines


def _filled_in(name: str, values: dict[str, str]) -> str:
    """In the template, a comment line that holds only @FILES@ stands for a block of lines."""
    template = (pkgutil.get_data(__package__, name) or b"").decode().replace("\r\n", "\n")
    template = re.sub(r"(?m)^ *(?:#|rem) (@FILES@)$", r"\1", template)
    return re.sub(r"@([A-Z0-9_]+)@", lambda match: values[match[1]], template)
