"""Chooses a model's files: all that are not weights, and one copy of the weights."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bundler.components.models.catalog import WeightsFormat, model_catalog
from bundler.errors import UsageError
from bundler.system import text

_SHARD = re.compile(r"[-_.][0-9]+-of-[0-9]+")
_INDEX = re.compile(r"(?P<stem>.+)(?P<suffix>\.[a-z0-9]+)\.index(?P<variant>\.\w+)?\.json")
_SUFFIX = re.compile(r"(\.onnx\.data|\.pth\.tar|\.[^./]+)$")


@dataclass(frozen=True)
class WeightsCopy:
    """One copy of some weights: a file, or shards with their index."""

    weights: str  # the same for every copy of them, such as "unet/diffusion_model"
    format: WeightsFormat
    variant: str  # such as "fp16"; empty for the copy that loaders take unasked


def copy_of(path: str) -> WeightsCopy | None:
    """The copy that a file belongs to, or None if it holds no weights."""
    name = path.lower()
    if index := _INDEX.fullmatch(name):
        name = index["stem"] + (index["variant"] or "") + index["suffix"]
    file_format = next((known for known in model_catalog().formats if _matches(name, known.patterns)), None)
    if not file_format:
        return None
    stem = _SHARD.sub("", _SUFFIX.sub("", name))
    variant = re.search(rf"[._-]({model_catalog().variants})$", stem)
    if variant:
        stem = stem[: variant.start()]
    # pytorch_model.bin is the pickled twin of model.safetensors.
    return WeightsCopy(stem.replace("pytorch_model", "model"), file_format, variant[1] if variant else "")


def copies_among(paths: Iterable[str]) -> dict[str, WeightsCopy]:
    copies = {path: copy_of(path) for path in paths}
    return {path: copy for path, copy in copies.items() if copy}


def is_index(path: str) -> bool:
    """Whether this is the list of a copy's shards."""
    return bool(_INDEX.fullmatch(path.lower()))


def _matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def matching(pattern: str, model: str, paths: Iterable[str]) -> set[str]:
    """The paths that a user's pattern names. It may name a folder, and ``ORG/NAME:`` confines it to one model."""
    scope, colon, glob = pattern.strip().rpartition(":")
    if colon and scope.lower() != model.lower():
        return set()
    glob = glob.replace("\\", "/").removeprefix("./").rstrip("/").lower()
    return {path for path in paths if path.lower() == glob or _matches(path.lower(), (glob, f"{glob}/*"))}


def matching_any(patterns: Iterable[str], model: str, paths: Collection[str]) -> set[str]:
    return set().union(*(matching(pattern, model, paths) for pattern in patterns))


def choose(model: str, paths: Sequence[str], include: Sequence[str], exclude: Sequence[str]) -> list[str]:
    """The paths to carry. What is excluded counts as absent, so another copy of the weights takes its place."""
    excluded = matching_any(exclude, model, paths)
    offered = [path for path in paths if path not in excluded]
    included = matching_any(include, model, offered)
    copies = copies_among(offered)
    # An index whose shards are all excluded would lead a loader astray.
    files = {path: copy for path, copy in copies.items() if not is_index(path)}

    included_copies = {copies[path] for path in included if path in files}
    wanted = set(included_copies)
    if candidates := _for_torch(files, paths):
        wanted |= _best_copies(model, candidates, included_copies)
    elif files and not included_copies:
        best_format = min((copy.format for copy in files.values()), key=model_catalog().formats.index)
        wanted |= _best_copies(model, {copy for copy in files.values() if copy.format == best_format}, ())
    return [path for path in offered if path not in copies or copies[path] in wanted]


def _for_torch(copies: dict[str, WeightsCopy], paths: Collection[str]) -> set[WeightsCopy]:
    """The copies that torch can load, less those that the repository's own library would never read."""
    for_torch = {path: copy for path, copy in copies.items() if copy.format.for_torch}
    needed = {
        path: copy for path, copy in for_torch.items() if not _matches(path.lower(), model_catalog().spare_weights)
    }
    in_folders = {copy for path, copy in needed.items() if "/" in path}
    if "model_index.json" in paths and in_folders:
        return in_folders  # the files beside a pipeline's folders hold it all again, for other programs
    if any(copy.weights in ("model", "adapter_model") for copy in needed.values()):
        return set(needed.values())
    return set(for_torch.values())


def _best_copies(model: str, candidates: Iterable[WeightsCopy], included: Collection[WeightsCopy]) -> set[WeightsCopy]:
    """One copy of each set of weights."""
    copies_by_weights = defaultdict(list)
    for copy in candidates:
        copies_by_weights[copy.weights].append(copy)

    best = set()
    for weights, copies in copies_by_weights.items():
        variants = sorted({copy.variant for copy in copies})
        if "" in variants:
            copies = [copy for copy in copies if not copy.variant]
        elif any(copy in included for copy in copies):
            continue
        elif len(variants) > 1:
            raise UsageError(
                f"{model} offers {weights} in several precisions, and none is the default",
                f"they are {text.listing(variants)}",
                hint=f"choose one, as with --model-include '*{variants[0]}*'",
            )
        best.add(min(copies, key=lambda copy: model_catalog().formats.index(copy.format)))
    return best
