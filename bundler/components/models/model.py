"""`Model`: the files of a repository that travel, with its parsed config files."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bundler.components import plain_files
from bundler.components.models.choice import WeightsCopy, copies_among, is_index
from bundler.components.models.repository import HubRepository, Reference
from bundler.components.planned import PackagePart
from bundler.format.manifest import InnerFile, Package
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.net.verified import VerifiedFile
from bundler.replay.hub import DEFAULT_REVISION
from bundler.system import limits, text, threads

# The files that say what it takes to load a model.
_CONFIGS = ("config.json", "adapter_config.json", "tokenizer_config.json", "modules.json", "model_index.json")


@dataclass(frozen=True)
class Model:
    repository: HubRepository
    files: Mapping[str, Link]  # those that travel, by their path in it
    configs: Mapping[str, Any]  # by path; whatever their JSON holds

    @property
    def name(self) -> str:
        return self.repository.name

    @property
    def weights(self) -> dict[str, WeightsCopy]:
        """By path, and without the indexes of shards."""
        return copies_among(path for path in self.files if not is_index(path))

    @property
    def pickles(self) -> list[str]:
        return [path for path, copy in self.weights.items() if copy.format.is_pickle]

    @property
    def base_model(self) -> Reference | None:
        """For an adapter, the model that it adapts. The name may be that of a folder on its author's machine."""
        name = self.setting("adapter_config.json", "base_model_name_or_path")
        revision = self.setting("adapter_config.json", "revision")
        if not (name and isinstance(name, str)):
            return None
        return Reference(name, revision if revision and isinstance(revision, str) else DEFAULT_REVISION)

    def parts(self, required_by: Sequence[str], *, requested: bool) -> list[PackagePart]:
        repository = self.repository
        package = Package(
            repository.name,
            repository.commit,
            role=repository.kind,
            required_by=tuple(required_by),
            requested=requested,
            license=repository.license,
            model=repository.facts,
        )
        return plain_files.parts_of(package, {InnerFile(path): link for path, link in self.files.items()})

    def setting(self, path: str, *keys: str) -> Any:
        """A value from one of its JSON files, or None. Anybody can publish a model, so it may be of any type."""
        value = self.configs.get(path)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value


def with_small_files(repository: HubRepository, chosen: list[str], client: Client) -> Model:
    """Download the chosen files that the hub keeps in git, for which it publishes no SHA-256.

    That gives the plan every hash, so an update knows what its base has and a dry run's output is a whole lock.
    """
    files = {path: repository.files[path] for path in chosen}
    small = [
        path
        for path, link in files.items()
        if (link.other_hashes or _is_config(path)) and (link.size or 0) <= limits.TEXT_FILE_BYTES
    ]
    downloads = threads.run_all(lambda path: download_file(files[path], client), small, CONNECTIONS, patience=0)
    configs = {}
    for path, download in zip(small, downloads, strict=True):
        files[path] = replace(files[path], sha256=download.sha256)
        if _is_config(path):
            configs[path] = _parse(download)
    return Model(repository, {path: client.locate(link) for path, link in files.items()}, configs)


def _is_config(path: str) -> bool:
    return path in _CONFIGS or is_index(path)


def download_file(link: Link, client: Client) -> VerifiedFile:
    """The cache files by SHA-256, so it is told which one goes with each id that was checked."""
    if not link.other_hashes:
        return client.downloader.verified(link)
    fact = " ".join(link.other_hashes[0])
    if known_sha256 := client.cache.recall(fact):
        return client.downloader.verified(replace(link, sha256=known_sha256.decode()))
    download = client.downloader.verified(link)
    client.cache.remember(fact, download.sha256.encode())
    return download


def _parse(file: VerifiedFile) -> Any:
    try:
        return json.loads(text.decode(file.read_bytes()))
    except (ValueError, RecursionError):
        return None  # it travels all the same, and nothing can be told from it
