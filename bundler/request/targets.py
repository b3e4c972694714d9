"""Builds the targets of a request from presets, probe files and flags. Only here does the host supply defaults."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bundler.catalog import machines
from bundler.errors import MisfitError, UsageError
from bundler.format import probe_file, programs
from bundler.format.components import Component
from bundler.request.model import Request
from bundler.request.option import split_at_commas
from bundler.request.programs import pinned_python, program_specs
from bundler.request.readers.table import load_toml
from bundler.system import records, text
from bundler.target import probe
from bundler.target.model import PLATFORMS, PYTHON, ProbedSystem, Target

DEFAULT_GLIBC = "2.28"
DEFAULT_MACOS = {"macos-arm64": "14.0", "macos-x86_64": "13.0"}
_VERSIONS = {
    "glibc": (r"(2\.[0-9]{1,2})([.-].*)?", "2.28"),
    "glibcxx": (r"(?:GLIBCXX_)?(3\.4(\.[0-9]+)?)", "3.4.25"),
    "macos": (r"((10\.[0-9]+|1[1-9]|[2-9][0-9])(\.[0-9]+)*)", "14.0"),
    "driver": (r"R?([0-9]{3}(\.[0-9]+)*)", "525.60.13"),
    "r_version": (r"([3-9]\.[0-9]+(\.[0-9]+)?)", "4.4"),
}
_OLDEST_PYTHON = (3, 8)
_SYSTEMS = {"linux": "linux", "macos": "mac|darwin|osx", "windows": "win"}  # in this order: darwin holds win
_KEYS = ("platform", "python", "gpus", *_VERSIONS, "system")
_IGNORED = ("pythons", "flags", "libc", probe_file.KEY)


def _platform(word: str) -> str:
    plain = word.strip().lower().replace("_", "-")
    system = next((name for name, pattern in _SYSTEMS.items() if re.search(pattern, plain)), "")
    if re.search("arm64|aarch64", plain):
        cpu = "aarch64" if system == "linux" else "arm64"
    elif re.search("x86-64|amd64|x64|-64$|win64", plain) or plain in ("linux", "windows"):
        cpu = "x86_64"
    else:
        cpu = ""
    if f"{system}-{cpu}" not in PLATFORMS or re.search("musl|32bit", plain):
        hint = f"give --platform {text.listing(PLATFORMS, 'or')}"
        raise UsageError(f"torch is not built for the platform {word!r}", hint=hint)
    return f"{system}-{cpu}"


def _python(word: str) -> str:
    version = re.sub(r"^(python|py|cp) ?", "", word.strip().lower())
    version = re.sub(r"^3(?=[0-9]{1,2}t?$)", "3.", version)
    if not PYTHON.fullmatch(version):
        raise UsageError(f"{word!r} is not a Python version", hint="write it like 3.11, 3.11.7 or 3.13t")
    if text.numbers(version) < _OLDEST_PYTHON:
        hint = "add `--with python` to carry a newer one, or give --python 3.8 or later if the target has that too"
        raise MisfitError(f"Python {version} is too old: the installer needs 3.8", hint=hint)
    return version


def _version(key: str, word: str) -> str:
    pattern, example = _VERSIONS[key]
    if match := re.fullmatch(pattern, word.strip(), re.IGNORECASE):
        return match[1]
    raise UsageError(f"{word!r} is not a version for {key.replace('_', '-')}", hint=f"write it like {example}")


def _gpus(words: Sequence[str]) -> tuple[str, ...]:
    cards = machines.for_computing([word for word in words if word.strip().lower() != "none"])
    return tuple(sorted({machines.gpu_architecture(card) for card in cards}))


def _read_file(path: Path) -> dict[str, Any]:
    try:
        document = text.json_object_in(text.read_text(path))
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON", str(error), hint="save it again from `bundle probe`") from error
    return load_toml(path).data if document is None else document


def _preset(name: str) -> dict[str, str] | None:
    def spelling(words: str) -> str:
        return re.sub(r"[-_ ]", "", words.lower())

    return next((preset for key, preset in machines.presets().items() if spelling(key) == spelling(name)), None)


def _described(name: str) -> dict[str, Any]:
    """A preset, or a file from `bundle probe` or from somebody's hand."""
    if preset := _preset(name):
        return dict(preset)
    if not Path(name).exists():
        hint = f"the presets are {', '.join(machines.presets())}"
        raise UsageError(f"{name} is neither a preset nor a file", hint=hint)

    given = {key.strip().lower().replace("-", "_"): value for key, value in _read_file(Path(name)).items()}
    given = {"gpus" if key == "gpu" else key: value for key, value in given.items() if value not in (None, "")}
    if unknown := sorted(given.keys() - {*_KEYS, *_IGNORED}):
        raise UsageError(f"{name} has the unknown key {unknown[0]}", hint=f"the keys are {', '.join(_KEYS)}")
    if "platform" not in given:
        raise UsageError(f"{name} does not say which platform it describes", hint="save it again from `bundle probe`")
    if given.get("libc") == "other":
        hint = "use a glibc container there"
        raise MisfitError(f"{name} describes a Linux without glibc, for which there is no torch", hint=hint)

    description: dict[str, Any] = {key: str(value) for key, value in given.items() if key in _KEYS}
    if "gpus" in given:
        cards = given["gpus"] if isinstance(given["gpus"], list) else [given["gpus"]]
        description["gpus"] = [str(card) for card in cards]
    description["system"] = _system(given.get("system", {}), name)
    return description


def _system(table: object, name: str) -> ProbedSystem:
    what, hint = f"{name} does not describe a system", "save it again from `bundle probe`"
    try:
        system = records.load(ProbedSystem, table, strict=True)
    except records.RecordError as error:
        raise UsageError(what, f"system: {error}", hint=hint) from error
    if odd := system.odd_names():
        raise UsageError(
            what, f"{odd[0]!r} is not the name of a program or a library", hint="give names, and not paths"
        )
    return system


def host() -> Target:
    """This machine, as a target for tools that are to run on it."""
    return Target(_platform(probe.platform_name()), probe.python_version(), probe.glibc(), macos=probe.macos())


def with_host_gpus(target: Target) -> Target:
    cards, driver = probe.gpus()
    return replace(target, gpus=_gpus(cards), driver=target.driver or driver)


def targets_of(
    request: Request, components: Sequence[Component], inherited: Sequence[Target], say: Callable[[str], None]
) -> list[Target]:
    """Flags override a preset or file, which overrides *inherited*. *say* hears what was assumed."""
    starts = [_described(name) for name in request.target] or [dict(vars(target)) for target in inherited] or [{}]
    flags = {key: getattr(request, key) for key in _VERSIONS if getattr(request, key)}
    if request.gpu:
        flags["gpus"] = split_at_commas(request.gpu)

    needs_python = any(component.needs_python for component in components)
    needs_r = any(component.needs_r for component in components)
    carries_r = any(spec.name == programs.R for spec in program_specs(request))
    has_r = needs_r or (carries_r and bool(request.r_version))

    targets = []
    for start in starts:
        pythons = _pythons(request, start, say) if needs_python else [""]
        for platform in split_at_commas(request.platform) or [start.get("platform", "")]:
            for python in pythons:
                given = {**start, **flags, "platform": platform, "python": python}
                if start and _platform(platform) != _platform(start["platform"]):
                    given.pop("system", None)  # it was seen on another machine
                targets.append(_complete(given, say, has_python=needs_python, has_r=has_r))
    _require_facts_apply(request, targets, say)
    return list(dict.fromkeys(targets))


def _require_facts_apply(request: Request, targets: Sequence[Target], say: Callable[[str], None]) -> None:
    """Refuse a flag that describes something which none of the targets has."""
    systems = {target.os for target in targets}
    for key, system in (("glibc", "linux"), ("glibcxx", "linux"), ("macos", "macos")):
        if getattr(request, key) and system not in systems:
            platforms = text.listing(list(dict.fromkeys(target.platform for target in targets)))
            raise UsageError(f"--{key} does not apply to {platforms}", hint="check --platform, or leave it out")

    unused = []
    if request.python and not any(target.python for target in targets):
        unused.append(("--python", "Python packages", "carry a Python with `--with python=VERSION`"))
    if request.r_version and not any(target.r_version for target in targets):
        unused.append(("--r-version", "R", f"add `--kind r` or `--with {programs.R}`"))
    for flag, what, cure in unused:
        # `bundle probe` prints one line of flags, which begins with --platform, for every kind of bundle.
        if not request.platform:
            raise UsageError(f"{flag} does not apply to a bundle with no {what}", hint=f"leave it out, or else {cure}")
        say(f"{flag} is not needed for a bundle with no {what}")


def _pythons(request: Request, description: dict[str, Any], say: Callable[[str], None]) -> list[str]:
    """The Pythons to fetch for on one machine. An empty word stands for the host's."""
    if named := split_at_commas(request.python):
        return named
    if pinned := pinned_python(request):
        return [pinned]
    python = description.get("python") or ""
    # Any --with brings a Python along, so the machine's own does not matter.
    if request.with_:
        return [python if text.numbers(python) >= _OLDEST_PYTHON else ""]
    if own_python := description.get("own_python"):
        facts = f"this system comes with Python {own_python}, and {python} is an add-on"
        say(f"{facts}: if it may be missing, add `--with python`")
    return [python]


def _complete(given: dict[str, Any], say: Callable[[str], None], *, has_python: bool, has_r: bool) -> Target:
    """The target that *given* describes, with the host's values or the usual ones for what it leaves out."""
    assumed = []
    target = Target(_platform(given["platform"] or probe.platform_name()))
    if not given["platform"]:
        assumed.append(f"{target.platform}, as on this host (--platform)")
    versions = {key: _version(key, given[key]) for key in _VERSIONS if given.get(key)}

    if has_python:
        target = replace(target, python=_python(given["python"] or Target("", probe.python_version()).python_series))
        if not given["python"]:
            assumed.append(f"Python {target.python}, as on this host (--python)")
    if has_r:
        target = replace(target, r_version=versions.get("r_version"))

    if target.os == "linux":
        if "glibc" not in versions:
            hosts_glibc = None if given["platform"] else probe.glibc()
            versions["glibc"] = min(DEFAULT_GLIBC, hosts_glibc or DEFAULT_GLIBC, key=text.numbers)
            assumed.append(f"glibc {versions['glibc']} or later (--glibc)")
        target = replace(target, glibc=versions["glibc"], glibcxx=versions.get("glibcxx"))
    if target.os == "macos":
        if "macos" not in versions:
            versions["macos"] = DEFAULT_MACOS[target.platform]
            assumed.append(f"macOS {versions['macos']} or later (--macos)")
        target = replace(target, macos=versions["macos"])

    if assumed:
        say(f"assumed {'; '.join(assumed)}")
    cards = None if given.get("gpus") is None else _gpus(given["gpus"])
    return replace(target, gpus=cards, driver=versions.get("driver"), system=given.get("system", ProbedSystem()))
