"""Swaps safetensors for their pickled twins, where the planned release of a library cannot read safetensors."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.version import Version

from bundler.components.models.catalog import SafetensorsReader, model_catalog
from bundler.components.models.choice import WeightsCopy, copies_among
from bundler.components.models.repository import HubRepository
from bundler.request.services import Notes


def with_readable_weights(
    repository: HubRepository,
    chosen: Sequence[str],
    offered: Sequence[str],
    included: Collection[str],
    versions: Mapping[str, Version],
    notes: Notes,
) -> list[str]:
    """The paths to carry beside wheels of these *versions*. *offered* are all that the user did not exclude.

    Safetensors stay too if the user *included* them, or if another planned library reads them.
    """
    copies = copies_among(offered)
    safetensors = {path: copies[path] for path in chosen if path.endswith(".safetensors")}
    pickles: set[WeightsCopy] = set()
    unreadable: set[WeightsCopy] = set()
    readable = {safetensors[path] for path in safetensors.keys() & included}

    for reader in _readers_of(repository, versions):
        version = versions[reader.package]
        its_copies = {copy for path, copy in safetensors.items() if fnmatchcase(path.lower(), reader.weights)}
        is_too_old = version < Version(reader.version)
        if not its_copies or (not is_too_old and "safetensors" in versions):
            readable |= its_copies
            continue
        twins = {copy: _pickled_twin(copy) for copy in its_copies}
        if set(twins.values()) <= set(copies.values()):
            pickles.update(twins.values())
            unreadable |= its_copies
            why = "reads no safetensors" if is_too_old else "reads safetensors only beside the package of that name"
            notes.tell(repository.name, f"carried the pickles of {repository.name}: {reader.package} {version} {why}")
        elif is_too_old:
            notes.warn(
                repository.name,
                f"{reader.package} {version} cannot load {repository.name}: it reads only pickles, and there are none "
                f"to carry; ask for '{reader.package}>={reader.version}'",
            )

    needless = unreadable - readable
    kept = {path for path in chosen if copies.get(path) not in needless}
    return [path for path in offered if path in kept or copies.get(path) in pickles]


def _readers_of(repository: HubRepository, planned: Collection[str]) -> Iterator[SafetensorsReader]:
    library = repository.facts.library or "transformers"  # as the hub took models before it asked for a library
    for reader in model_catalog().safetensors_readers:
        if reader.package in planned and (library in reader.libraries or not reader.libraries):
            yield reader


def _pickled_twin(copy: WeightsCopy) -> WeightsCopy:
    return replace(copy, format=next(known for known in model_catalog().formats if known.is_pickle))
