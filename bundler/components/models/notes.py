"""The notes and warnings on a model's files: what was left out, and what can run code."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator

from bundler.components.models.choice import copy_of
from bundler.components.models.model import Model
from bundler.events import HELD_BACK, Note
from bundler.format.manifest_reader import MODEL_NAME
from bundler.system import text

_MOST_NAMED = 6
# Without one of these a model often loads all the same, with defaults in its place.
_SETTINGS_SUFFIXES = (".json", ".txt", ".model", ".jinja")


def notes_on(model: Model, carried_models: Collection[str], *, is_named: bool = True) -> Iterator[Note]:
    """A model that is not named is carried for the job, whose rehearsal shows whether it needs any other."""
    name, repository = model.name, model.repository
    if repository.current_name != name:
        yield Note(name, f"{name} will load only by that name: the hub also knows it as {repository.current_name}")
    if left_out := _left_out(model):
        cure = "--model-include and --model-exclude choose otherwise"
        cure = cure if is_named else f"the job does not read them, and `--model {name}` chooses for any use"
        yield Note(name, f"{left_out}; {cure}", topic=HELD_BACK)
    others = _other_models(model, carried_models) if is_named else ()
    for warning in (*_gaps(model), *_dangers(model), *others):
        yield Note(name, warning, warning=True)


def _left_out(model: Model) -> str | None:
    sizes = {path: link.size or 0 for path, link in model.repository.files.items() if path not in model.files}
    if not sizes:
        return None
    largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
    which = text.some([f"{path} ({text.size(sizes[path])})" for path in largest_first], _MOST_NAMED)
    amount = f"{text.plural(len(sizes), 'file')} of {model.name}, {text.size(sum(sizes.values()))}"
    return f"left out {amount}: {which}"


def _gaps(model: Model) -> Iterator[str]:
    left_out = [path for path in model.repository.files if path not in model.files]
    if not model.weights and any(map(copy_of, left_out)):
        yield f"{model.name} travels without any of its weights"
    if settings := [path for path in left_out if path.endswith(_SETTINGS_SUFFIXES) and not copy_of(path)]:
        named = text.some(settings, _MOST_NAMED)
        yield f"{model.name} travels without {named}: it may load all the same, and give wrong results"

    for index in model.configs:
        shards = model.setting(index, "weight_map")
        names = {str(shard) for shard in shards.values()} if isinstance(shards, dict) else set()
        paths = {posixpath.join(posixpath.dirname(index), name) for name in names}
        if missing := sorted(paths.difference(model.files)):
            named = text.some(missing, _MOST_NAMED)
            yield f"{model.name} will not load: its {index} lists {named}, which the bundle lacks"

    copies = model.weights.values()
    by_default = {copy.weights for copy in copies if not copy.variant}
    variants = {copy.variant for copy in copies if copy.format.for_torch and copy.weights not in by_default}
    for variant in sorted(variants):
        yield f'{model.name} has some weights only as {variant}: load it with variant="{variant}"'


def _dangers(model: Model) -> Iterator[str]:
    if model.pickles:
        named = text.some(model.pickles, _MOST_NAMED)
        yield f"{model.name} has pickled weights, which can run code when they are loaded: {named}"
    if code := [path for path in model.files if path.endswith(".py")]:
        if _code_references(model):
            consequence = "it runs when the model is loaded with trust_remote_code=True, and may import other packages"
        else:
            consequence = "the model's config does not ask for it to be run"
        yield f"{model.name} holds code, {text.some(code, _MOST_NAMED)}: {consequence}"


def _code_references(model: Model) -> list[str]:
    """Each is ``module.Class``, after ``ORG/NAME--`` if the module lies in another repository."""
    references = []
    for config in ("config.json", "tokenizer_config.json"):
        auto_map = model.setting(config, "auto_map")
        for classes in auto_map.values() if isinstance(auto_map, dict) else ():
            references += classes if isinstance(classes, list) else [classes]
    return [reference for reference in references if isinstance(reference, str)]


def _other_models(model: Model, carried_models: Collection[str]) -> Iterator[str]:
    others = [reference.partition("--")[0] for reference in _code_references(model) if "--" in reference]
    for other in dict.fromkeys(others):
        if other not in carried_models and MODEL_NAME.fullmatch(other):
            yield f"{model.name} takes its code from {other}, which the bundle lacks: add --model {other}"
