"""Records the options of a request, and gives an update those of its base. Each option's declaration says how."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bundler.components.models import choice
from bundler.format.manifest import AnyManifest, Package, packages_of
from bundler.net import urls
from bundler.net.redaction import tokens_in_path
from bundler.request import host_paths
from bundler.request.model import Request
from bundler.request.option import Inherit, Option, options_of
from bundler.system import disk, text

Recorded = Mapping[str, tuple[str, ...]]  # values, by the option's key
_SET = "true"  # the value of a flag that takes none


def declared(*ways: Inherit) -> Iterator[Option]:
    """The options that are inherited in one of these ways."""
    for group in Request.__bases__:
        for option in options_of(group).values():
            is_of_host = option.type is Path or option.is_location
            usual = vars(group).get("inherit", Inherit.NEVER if is_of_host or option.role else Inherit.ALWAYS)
            if (option.inherit or usual) in ways:
                yield option


def recorded_options(
    request: Request, inherited: Recorded, manifest: AnyManifest, redact: Callable[[str], str]
) -> dict[str, tuple[str, ...]]:
    """*inherited* are those of the base. They stay on record, also where this fetch had no use for them."""
    recorded = dict(inherited)
    given = request.given_options()
    for option in declared(Inherit.ALWAYS, Inherit.WITH_FILES, Inherit.WITH_REHEARSAL):
        if option in given:
            recorded[option.key] = tuple(map(redact, _travelling_values(option, getattr(request, option.name))))
    for option in declared(Inherit.WITH_MODEL):
        patterns = (*recorded.get(option.key, ()), *_for_each_model(getattr(request, option.name), request, manifest))
        recorded[option.key] = tuple(dict.fromkeys(patterns))
    return {key: values for key, values in recorded.items() if values}


def _travelling_values(option: Option, value: Any) -> Iterator[str]:
    for item in value if option.repeats else [value]:
        if option.type is bool:
            yield _SET
        elif option.type is Path:
            yield item.name  # the job's script, which travels under that name
        elif not option.is_location:
            yield host_paths.hide(f"{item:g}" if option.type is float else str(item))
        elif urls.is_remote(item) and not tokens_in_path(item):
            yield item


def _for_each_model(patterns: Sequence[str], request: Request, manifest: AnyManifest) -> Iterator[str]:
    """Patterns hold for the models that were named with them, so each is recorded as ``ORG/NAME:PATTERN``."""
    for pattern in patterns:
        if ":" in pattern:
            yield pattern
        else:
            yield from (f"{model.name}:{pattern}" for model in _models_named(request, manifest))


def _models_named(request: Request, manifest: AnyManifest) -> list[Package]:
    named = [f"/{value.strip().partition('@')[0].rpartition(':')[2]}/" for value in request.model]
    models = {package.name: package for package in packages_of(manifest.environments) if package.role == "model"}
    found = []
    for name, model in models.items():
        if any(f"/{name}/" in value for value in named):
            found.append(model)
    return found


def surviving_options(base: AnyManifest, request: Request) -> dict[str, tuple[str, ...]]:
    """The base's options, less the values that --drop names, and the patterns of models that get others."""
    options = dict(base.recorded_request.options)
    dropped = set(request.drop)
    losing_patterns = list(dropped)
    if request.model_include or request.model_exclude:
        losing_patterns += [model.name for model in _models_named(request, base)]
    starts = tuple(f"{name}:" for name in losing_patterns)
    for option in declared(Inherit.WITH_MODEL):
        options[option.key] = tuple(value for value in options.get(option.key, ()) if not value.startswith(starts))
    for key, values in options.items():
        options[key] = tuple(value for value in values if value not in dropped)
    return options


def with_base_options(
    request: Request, base: AnyManifest, options: Recorded, origins: Collection[str]
) -> tuple[Request, list[str]]:
    """The request with those of *options* that it has no value for, and remarks on them.

    *origins* are the names of the files that the base was fetched with.
    """
    ways = [Inherit.ALWAYS]
    file_names = tuple(path.name for path in request.requirement_files)
    if any(origin.startswith(file_names) for origin in origins):
        ways.append(Inherit.WITH_FILES)
    if request.wants_rehearsal:
        ways.append(Inherit.WITH_REHEARSAL)

    given = request.given_options()
    values: dict[str, Any] = {}
    flags, remarks = [], []
    for option in declared(*ways):
        recorded = options.get(option.key)
        if option in given or not recorded or base.kind not in option.kinds:
            continue
        if option.type is not Path:
            values[option.name] = True if option.type is bool else recorded if option.repeats else recorded[0]
        elif script := _in_base_folder(recorded[0], base, request.base):
            values[option.name] = script
        else:
            remarks.append(f"did not run {recorded[0]}, for want of the base's folder: give it to {option.flag}")
            continue
        flags += [option.flag if option.type is bool else f"{option.flag} {text.quoted(value)}" for value in recorded]
    if flags:
        remarks.append(f"using the base's {' '.join(flags)}")
    return replace(request, **values), remarks


def with_model_patterns(request: Request, base: AnyManifest, options: Recorded) -> Request:
    """A model that is asked for again gets the same choice of files as before."""
    named = {model.name: model for model in _models_named(request, base)}
    carried = {package.name for package in packages_of(base.environments)}
    include, exclude = list(request.model_include), list(request.model_exclude)
    for pattern in options.get("model-include", ()):
        model = named.get(pattern.partition(":")[0])
        if model and choice.matching(pattern, model.name, [inner.name for inner in model.contents]):
            include.append(pattern)
    for pattern in options.get("model-exclude", ()) if named else ():
        # One for a model that is not carried is what keeps an adapter from bringing it.
        name = pattern.partition(":")[0]
        if name in named or name not in carried:
            exclude.append(pattern)
    return replace(request, model_include=include, model_exclude=exclude)


def _in_base_folder(name: str, base: AnyManifest, location: Path | None) -> Path | None:
    for file in base.added if location else ():
        assert location
        path = (location if location.is_dir() else location.parent) / file.path
        if file.name == name and path.is_file() and disk.sha256_of(path) == file.sha256:
            return path
    return None
