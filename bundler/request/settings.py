"""Reads this host's environment variables and pip's configuration, and finds uv's configuration files."""

from __future__ import annotations

import configparser
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from bundler.catalog import backends
from bundler.errors import UsageError
from bundler.request.inputs import Stated
from bundler.system import text

PIP_CONFIGURATION = "pip's configuration"
_PINS = {"torch": "PIP_TORCH_VERSION", "torchvision": "PIP_TORCHVISION_VERSION", "torchaudio": "PIP_TORCHAUDIO_VERSION"}


def variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def is_true(words: str) -> bool:
    return words.lower() in ("1", "true", "yes", "on", "y", "t")


def is_on(name: str) -> bool:
    return is_true(variable(name) or "")


def uv_files() -> list[Path]:
    """Where the user's uv.toml may be, and then the system's."""
    if os.name == "nt":
        folders = [variable("APPDATA"), variable("PROGRAMDATA")]
    else:
        users = variable("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        folders = [users, *(variable("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    return [Path(folder, "uv", "uv.toml") for folder in folders if folder]


def _pip_files() -> Iterator[Path]:
    """In pip's own order, the weakest first."""
    named, basename = variable("PIP_CONFIG_FILE"), "pip.ini" if os.name == "nt" else "pip.conf"
    if named == os.devnull:
        return
    shared = platformdirs.site_config_dir("pip", False, multipath=True).split(os.pathsep)
    yield from (Path(folder, basename) for folder in [*shared, "/etc"])
    if not (named and os.path.exists(named)):
        yield Path.home() / ("pip" if os.name == "nt" else ".pip") / basename
        yield Path.home() / ".config" / "pip" / basename
        yield platformdirs.user_config_path("pip", False, roaming=True) / basename
    yield Path(sys.prefix, basename)
    if named:
        yield Path(named)


def pip_setting(key: str) -> Stated | None:
    name = f"PIP_{key.upper().replace('-', '_')}"
    if value := variable(name):
        return Stated(value, name)
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        if not os.access(path, os.R_OK):
            continue
        try:
            parser.read_string(text.read_text(path))
        except configparser.Error as error:
            # It may be all that names a private index.
            hint = f"mend it, or set PIP_CONFIG_FILE={os.devnull} to do without"
            raise UsageError(
                f"pip's configuration in {path} cannot be read", type(error).__name__, hint=hint
            ) from error
    for section in ("download", "install", "global"):
        for spelling in (key, key.replace("-", "_")):
            if value := parser.get(section, spelling, fallback="").strip():
                return Stated(value, PIP_CONFIGURATION)
    return None


def backend_from_variables() -> tuple[str, str] | None:
    """The backend that install scripts have set, and the setting that says so."""
    for name in ("UV_TORCH_BACKEND", "ROCM_VERSION", "TRITON_CPU_BACKEND", "CUDA_VERSION"):
        value = variable(name) or ""
        words = _as_backend(name, value)
        if not words:
            continue
        backend = backends.parse(words)
        if not backend:
            raise UsageError(f"{name}={value} names no backend", hint="unset it, or name one: `bundle fetch cu126`")
        return backend, f"{name}={value}"
    return None


def _as_backend(name: str, value: str) -> str:
    if name == "TRITON_CPU_BACKEND":
        return "cpu" if value == "1" else ""
    if name == "ROCM_VERSION" and value:
        return "rocm" + value.lower().removeprefix("rocm")
    return value


def pins_from_variables() -> Iterator[tuple[str, str, str]]:
    """Each package pinned by a variable: its name, the requirement, and the variable. A bare version is a pin."""
    for package, name in _PINS.items():
        if value := variable(name):
            versions = value.removeprefix(package).strip()
            operator = "==" if versions[:1].isdigit() else ""
            yield package, f"{package}{operator}{versions}", name
