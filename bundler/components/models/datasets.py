"""Chooses the files of a dataset: all of them, unless patterns or the job's own reading narrow that."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from bundler.components.added_folder import MOST_FILES
from bundler.components.models import choice
from bundler.components.models.repository import HubRepository
from bundler.errors import UsageError
from bundler.events import HELD_BACK, Note
from bundler.system import text

ROLE = "dataset"
_MOST_LISTED = 100_000  # each is named in the manifest, whose size is bounded
_MOST_BYTES_UNREAD = 2**30
# What says how to load the rest.
_DESCRIPTIONS = ("README.md", "LICENSE*", "*.py", "dataset_infos.json", ".huggingface.yaml")


def by_patterns(
    repository: HubRepository, include: Sequence[str], exclude: Sequence[str]
) -> tuple[HubRepository, list[str]]:
    """The repository without what is excluded, and the paths to carry. An include that matches narrows them."""
    excluded = choice.matching_any(exclude, repository.name, repository.files)
    offered = replace(repository, files={path: link for path, link in repository.files.items() if path not in excluded})
    included = choice.matching_any(include, offered.name, offered.files)
    return _carrying(offered, included or offered.files)


def by_use(repository: HubRepository, read: Collection[str]) -> tuple[HubRepository, list[str]]:
    """A short job may read only the first shard, so the files beside those that it *read* travel too, if few."""
    folders = {posixpath.dirname(path) for path in read if not _is_description(path)}
    beside = {path for path in repository.files if posixpath.dirname(path) in folders}.difference(read)
    are_few = (
        sum(repository.files[path].size or 0 for path in beside) <= _MOST_BYTES_UNREAD and len(beside) < MOST_FILES / 2
    )
    return _carrying(repository, {*read, *beside} if are_few else read)


def _is_description(path: str) -> bool:
    return bool(choice.matching_any(_DESCRIPTIONS, "", [path]))


def _carrying(repository: HubRepository, data: Collection[str]) -> tuple[HubRepository, list[str]]:
    """The other files stay in its listing. Code that needs one then fails, and is not given a smaller dataset."""
    chosen = [path for path in repository.files if path in data or _is_description(path)]
    if len(chosen) > MOST_FILES or len(repository.files) > _MOST_LISTED:
        raise UsageError(
            f"{repository.name} has too many files: {len(chosen)} to carry, of {len(repository.files)}",
            f"a dataset can carry {MOST_FILES}, and list {_MOST_LISTED}",
            hint="name it with --dataset, and choose among them with --model-include and --model-exclude",
        )
    left_out = {path: repository.files[path].size or 0 for path in sorted(repository.files.keys() - set(chosen))}
    return replace(repository, facts=replace(repository.facts, left_out=left_out)), chosen


def notes_on(repository: HubRepository, chosen: Collection[str]) -> Iterator[Note]:
    name, left_out = repository.name, repository.facts.left_out
    if left_out:
        amount = f"{text.plural(len(left_out), 'file')} of the dataset {name}, {text.size(sum(left_out.values()))}"
        folders = {posixpath.dirname(path) for path in chosen if not _is_description(path)}
        is_cut_short = any(posixpath.dirname(path) in folders for path in left_out)
        words = f"left out {amount}: {text.some(list(left_out))}; `--dataset {name}` with no pattern carries them"
        yield Note(name, words, warning=is_cut_short, topic="" if is_cut_short else HELD_BACK)
    if scripts := [path for path in chosen if path.endswith(".py")]:
        words = f"the dataset {name} holds code, {text.some(scripts)}: only a rehearsed job carries what that downloads"
        yield Note(name, words, warning=True)
