"""Builds the targets of a request from presets, probe files and flags. Only here does the host supply defaults."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bundler.catalog import machines
from bundler.errors import MisfitError, UsageError
from bundler.format.components import Component
from bundler.request.model import Request
from bundler.request.spec import read_toml
from bundler.system import text
from bundler.target import probe
from bundler.target.model import PLATFORMS, PYTHON, Target

DEFAULT_GLIBC = "2.28"
DEFAULT_MACOS = {"macos-arm64": "14.0", "macos-x86_64": "13.0"}
_VERSIONS = {
    "glibc": (r"(2\.[0-9]{1,2})([.-].*)?", "2.28"),
    "glibcxx": (r"(?:GLIBCXX_)?(3\.4(\.[0-9]+)?)", "3.4.25"),
    "macos": (r"((10\.[0-9]+|1[1-9]|[2-9][0-9])(\.[0-9]+)*)", "14.0"),
    "driver": (r"R?([0-9]{3}(\.[0-9]+)*)", "525.60.13"),
    "r_version": (r"([3-9]\.[0-9]+(\.[0-9]+)?)", "4.4"),
}
_KEYS = ("platform", "python", "gpus", *_VERSIONS)
_IGNORED = ("pythons", "flags", "libc")


def _platform(word: str) -> str:
    plain = word.strip().lower().replace("_", "-")
    system = next(
        (
            name
            for name, pattern in (("linux", "linux"), ("macos", "mac|darwin|osx"), ("windows", "win"))
            if re.search(pattern, plain)
        ),
        "",
    )
    arm = re.search("arm64|aarch64", plain)
    cpu = ("aarch64" if system == "linux" else "arm64") if arm else "x86_64"
    known_cpu = arm or re.search("x86-64|amd64|x64|-64$|win64", plain) or plain in ("linux", "windows")
    if not known_cpu or re.search("musl|32bit", plain) or f"{system}-{cpu}" not in PLATFORMS:
        raise UsageError(
            f"torch is not built for the platform {word!r}", hint=f"give --platform {text.listing(PLATFORMS, 'or')}"
        )
    return f"{system}-{cpu}"


def _python(word: str) -> str:
    version = re.sub(r"^(python|py|cp) ?", "", word.strip().lower())
    version = re.sub(r"^3(?=[0-9]{1,2}t?$)", "3.", version)
    if not PYTHON.fullmatch(version):
        raise UsageError(f"{word!r} is not a Python version", hint="write it like 3.11, 3.11.7 or 3.13t")
    if text.numbers(version) < (3, 8):
        raise MisfitError(f"Python {version} is too old: the installer needs 3.8", hint="give --python 3.8 or later")
    return version


def _version(key: str, word: str) -> str:
    pattern, example = _VERSIONS[key]
    if match := re.fullmatch(pattern, word.strip(), re.IGNORECASE):
        return match[1]
    raise UsageError(f"{word!r} is not a version for {key.replace('_', '-')}", hint=f"write it like {example}")


def _gpus(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({machines.gpu_architecture(word) for word in words if word.strip().lower() != "none"}))


def _read_file(path: Path) -> dict[str, Any]:
    content = text.read_text(path)
    start = re.search(r"(?m)^\s*\{", content)
    if not start:
        return read_toml(path)
    try:
        # What was on the screen around the JSON may have been saved with it.
        return dict(json.JSONDecoder(parse_float=str).raw_decode(content, start.end() - 1)[0])
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON", str(error), hint="save it again from `bundle probe`") from None


def _described(name: str) -> dict[str, Any]:
    """A preset, or a file from `bundle probe` or from somebody's hand."""
    presets = {re.sub(r"[-_ ]", "", key): value for key, value in machines.presets().items()}
    if preset := presets.get(re.sub(r"[-_ ]", "", name.lower())):
        return dict(preset)
    if not Path(name).exists():
        raise UsageError(
            f"{name} is neither a preset nor a file", hint=f"the presets are {', '.join(machines.presets())}"
        )
    given = {key.strip().lower().replace("-", "_"): value for key, value in _read_file(Path(name)).items()}
    given = {"gpus" if key == "gpu" else key: value for key, value in given.items() if value not in (None, "")}
    if unknown := sorted(given.keys() - {*_KEYS, *_IGNORED}):
        raise UsageError(f"{name} has the unknown key {unknown[0]}", hint=f"the keys are {', '.join(_KEYS)}")
    if "platform" not in given:
        raise UsageError(f"{name} does not say which platform it describes", hint="save it again from `bundle probe`")
    if given.get("libc") == "other":
        raise MisfitError(
            f"{name} describes a Linux without glibc, for which there is no torch", hint="use a glibc container there"
        )
    if "gpus" in given:
        given["gpus"] = [str(gpu) for gpu in (given["gpus"] if isinstance(given["gpus"], list) else [given["gpus"]])]
    return {key: value if key == "gpus" else str(value) for key, value in given.items() if key in _KEYS}


def _each(words: Sequence[str]) -> list[str]:
    return [word for group in words for word in group.split(",") if word.strip()]


def host() -> Target:
    """This machine, as a target for tools that are to run on it."""
    return Target(_platform(probe.platform_name()), probe.python_version(), probe.glibc(), macos=probe.macos())


def with_host_gpus(target: Target) -> Target:
    gpus, driver = probe.gpus()
    return replace(target, gpus=_gpus(gpus), driver=target.driver or driver)


def targets_of(
    request: Request, components: Sequence[Component], inherited: Sequence[Target], say: Callable[[str], None]
) -> list[Target]:
    """Flags override a preset or file, which overrides *inherited*. *say* hears what was assumed."""
    starts = [_described(name) for name in request.target] or [asdict(target) for target in inherited] or [{}]
    flags = {key: getattr(request, key) for key in _VERSIONS if getattr(request, key)}
    flags |= {"gpus": _each(request.gpu)} if request.gpu else {}
    found = []
    for start in starts:
        for platform in _each(request.platform) or [start.get("platform", "")]:
            for python in _each(request.python) or [start.get("python", "")]:
                given = {**start, **flags, "platform": platform, "python": python}
                found.append(_complete(given, components, say))
    return list(dict.fromkeys(found))


def _complete(given: dict[str, Any], components: Sequence[Component], say: Callable[[str], None]) -> Target:
    platform = _platform(given["platform"] or probe.platform_name())
    versions = {key: _version(key, given[key]) for key in _VERSIONS if given.get(key)}
    assumed = [] if given["platform"] else [f"{platform}, as on this host (--platform)"]
    python = None
    if any(component.needs_python for component in components):
        python = _python(given["python"] or Target("", probe.python_version()).python_series)
        assumed += [] if given["python"] else [f"Python {python}, as on this host (--python)"]
    linux, mac = platform.startswith("linux"), platform.startswith("macos")
    if linux and "glibc" not in versions:
        own = None if given["platform"] else probe.glibc()
        versions["glibc"] = min(DEFAULT_GLIBC, own or DEFAULT_GLIBC, key=text.numbers)
        assumed.append(f"glibc {versions['glibc']} or later (--glibc)")
    if mac and "macos" not in versions:
        versions["macos"] = DEFAULT_MACOS[platform]
        assumed.append(f"macOS {versions['macos']} or later (--macos)")
    if assumed:
        say(f"assumed {'; '.join(assumed)}")
    return Target(
        platform,
        python,
        versions.get("glibc") if linux else None,
        versions.get("glibcxx") if linux else None,
        versions.get("macos") if mac else None,
        None if given.get("gpus") is None else _gpus(given["gpus"]),
        versions.get("driver"),
        versions.get("r_version") if any(component.needs_r for component in components) else None,
    )
