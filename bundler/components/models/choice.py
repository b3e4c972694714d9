"""Chooses a model's files: all that are not weights, and one copy of the weights."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bundler.components.models.knowledge import Format, knowledge
from bundler.errors import UsageError
from bundler.system import text

_SHARD = re.compile(r"[-_.][0-9]+-of-[0-9]+")
_INDEX = re.compile(r"(?P<stem>.+)(?P<suffix>\.[a-z0-9]+)\.index(?P<variant>\.\w+)?\.json")
_SUFFIX = re.compile(r"(\.onnx\.data|\.pth\.tar|\.[^./]+)$")


@dataclass(frozen=True)
class Copy:
    """One copy of some weights: a file, or shards with their index."""

    weights: str  # the same for every copy of them, such as "unet/diffusion_model"
    format: Format
    variant: str  # such as "fp16"; empty for the copy that loaders take unasked


def copy_of(path: str) -> Copy | None:
    """The copy that a file belongs to, or None if it holds no weights."""
    name = path.lower()
    if index := _INDEX.fullmatch(name):
        name = index["stem"] + (index["variant"] or "") + index["suffix"]
    file_format = next((known for known in knowledge().formats if _matches(name, known.patterns)), None)
    if not file_format:
        return None
    stem = _SHARD.sub("", _SUFFIX.sub("", name))
    variant = re.search(rf"[._-]({knowledge().variants})$", stem)
    if variant:
        stem = stem[: variant.start()]
    # pytorch_model.bin is the pickled twin of model.safetensors.
    return Copy(stem.replace("pytorch_model", "model"), file_format, variant[1] if variant else "")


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
    glob = glob.replace("\\", "/").removeprefix("./").rstrip("/")
    glob = glob.lower()
    return {path for path in paths if path.lower() == glob or _matches(path.lower(), (glob, f"{glob}/*"))}


def choose(model: str, paths: Sequence[str], include: Sequence[str], exclude: Sequence[str]) -> list[str]:
    """The paths to carry. What is excluded counts as absent, so another copy of the weights takes its place."""
    excluded = {path for pattern in exclude for path in matching(pattern, model, paths)}
    offered = [path for path in paths if path not in excluded]
    included = {path for pattern in include for path in matching(pattern, model, offered)}
    copies = {path: copy for path in offered if (copy := copy_of(path))}
    # An index whose shards are all excluded would lead a loader astray.
    files = {path: copy for path, copy in copies.items() if not is_index(path)}

    included_copies = {copies[path] for path in included if path in files}
    wanted = set(included_copies)
    if candidates := _for_torch(files, paths):
        wanted |= _best_copies(model, candidates, included_copies)
    elif files and not included_copies:
        best_format = min((copy.format for copy in files.values()), key=knowledge().formats.index)
        wanted |= _best_copies(model, {copy for copy in files.values() if copy.format == best_format}, ())
    return [path for path in offered if path not in copies or copies[path] in wanted]


def _for_torch(copies: dict[str, Copy], paths: Collection[str]) -> set[Copy]:
    """The copies that torch can load, less those that the repository's own library would never read."""
    for_torch = {path: copy for path, copy in copies.items() if copy.format.for_torch}
    needed = {path: copy for path, copy in for_torch.items() if not _matches(path.lower(), knowledge().spare_weights)}
    in_folders = {copy for path, copy in needed.items() if "/" in path}
    if "model_index.json" in paths and in_folders:
        return in_folders  # the files beside a pipeline's folders hold it all again, for other programs
    if any(copy.weights in ("model", "adapter_model") for copy in needed.values()):
        return set(needed.values())
    return set(for_torch.values())


def _best_copies(model: str, candidates: Iterable[Copy], included: Collection[Copy]) -> set[Copy]:
    """One copy of each set of weights."""
    rivals_by_weights = defaultdict(list)
    for copy in candidates:
        rivals_by_weights[copy.weights].append(copy)

    best = set()
    for weights, rivals in rivals_by_weights.items():
        variants = sorted({copy.variant for copy in rivals})
        if "" in variants:
            rivals = [copy for copy in rivals if not copy.variant]
        elif any(copy in included for copy in rivals):
            continue
        elif len(variants) > 1:
            raise UsageError(
                f"{model} offers {weights} in several precisions, and none is the default",
                f"they are {text.listing(variants)}",
                hint=f"choose one, as with --model-include '*{variants[0]}*'",
            )
        best.add(min(rivals, key=lambda copy: knowledge().formats.index(copy.format)))
    return best
