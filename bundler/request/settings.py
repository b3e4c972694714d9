"""What this host's variables and pip's configuration add to a request. Flags and requirement files come first."""

from __future__ import annotations

import configparser
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from bundler.catalog import backends
from bundler.errors import UsageError
from bundler.system import text

_PINS = {"torch": "PIP_TORCH_VERSION", "torchvision": "PIP_TORCHVISION_VERSION", "torchaudio": "PIP_TORCHAUDIO_VERSION"}


def variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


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
    yield from [Path(named)] if named else []


def pip_setting(key: str, *other_variables: str) -> tuple[str, str] | None:
    """A setting of pip's, and where it is set."""
    for name in (f"PIP_{key.upper().replace('-', '_')}", *other_variables):
        if value := variable(name):
            return value, name
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        with suppress(UsageError, configparser.Error):
            parser.read_string(text.read_text(path))
    for section in ("download", "install", "global"):
        for spelling in (key, key.replace("-", "_")):
            if value := parser.get(section, spelling, fallback="").strip():
                return value, "pip's configuration"
    return None


def backend_from_variables() -> tuple[str, str] | None:
    """The backend that install scripts have set, and the setting that says so."""
    for name, prefix in (
        ("UV_TORCH_BACKEND", ""),
        ("ROCM_VERSION", "rocm"),
        ("TRITON_CPU_BACKEND", ""),
        ("CUDA_VERSION", ""),
    ):
        value = variable(name)
        if not value or (name == "TRITON_CPU_BACKEND" and value != "1"):
            continue
        backend = "cpu" if name == "TRITON_CPU_BACKEND" else backends.parse(prefix + value.lower().removeprefix(prefix))
        if not backend:
            raise UsageError(f"{name}={value} names no backend", hint="unset it, or name one: `bundle fetch cu126`")
        return backend, f"{name}={value}"
    return None


def pins_from_variables() -> Iterator[tuple[str, str, str]]:
    """Each package pinned by a variable: its name, the requirement, and the variable. A bare version is a pin."""
    for package, name in _PINS.items():
        if value := variable(name):
            yield package, package + re.sub(r"^(?=[0-9])", "==", value.removeprefix(package).strip()), name
