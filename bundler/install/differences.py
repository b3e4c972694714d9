"""How the files of a destination differ from what its receipt says."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Collection, Mapping, Sequence

from bundler.events import Advance, Listener, Note
from bundler.format.programs import FOLDER as PROGRAMS_FOLDER
from bundler.install import receipt as receipts
from bundler.install.receipt import Receipt, ReceiptEntry, split_key, written_at
from bundler.install.stamps import Stamp, crc_of, has_content, has_size, touched_at
from bundler.system import text, threads

_MISSTATED = "misstated"
_MOST_FILES_NAMED = 20  # of a folder that was added; beyond that, the folder is named
_LARGE_BYTES = 2**20


@dataclass(frozen=True)
class Difference:
    path: Path
    kind: str  # changed, removed, added or unreadable
    package: str | None = None


def altered_files(root: Path, entries: Mapping[str, ReceiptEntry], listener: Listener, since: int) -> list[Difference]:
    """Read the files of these entries that were touched from the time *since* on."""
    stamps = defaultdict(list)  # two packages may own one path, and then either's content will do
    owners = {}
    for entry_key, entry in entries.items():
        for path, stamp in entry.stamps(root).items():
            if not since or touched_at(path) >= since:
                stamps[path].append(stamp)
                _, owners[path] = split_key(entry_key)

    verdicts = _judge_all(stamps, written_at(root), listener) if stamps else {}
    if misstated := sorted(path for path, verdict in verdicts.items() if verdict == _MISSTATED):
        words = (
            f"{text.listing(sorted({owners[path] for path in misstated}))} stated a wrong SHA-256 for "
            f"{text.plural(len(misstated), 'file')}, such as {misstated[0]}: only size and CRC-32 vouch for those"
        )
        listener.note(Note("record", words, warning=True))
    return [
        Difference(Path(path), verdict, owners[path])
        for path, verdict in sorted(verdicts.items())
        if verdict and verdict != _MISSTATED
    ]


def _judge_all(stamps: Mapping[str, Sequence[Stamp]], installed_at: int, listener: Listener) -> dict[str, str | None]:
    """Large files are shared out among the cores. Small ones hold the GIL, so one thread takes them all."""
    sizes = {path: stated[0].size for path, stated in stamps.items()}
    small = [path for path, size in sizes.items() if size < _LARGE_BYTES]
    large = sorted(sizes.keys() - small, key=lambda path: -sizes[path])
    verdicts = {}
    stop = threads.Stop()

    with listener.progress("Reading the installed files", sum(sizes.values())) as advance:
        guarded = stop.guarding(advance)

        def judge_batch(paths: Sequence[str]) -> None:
            for path in paths:
                verdicts[path] = _judge(path, stamps[path], installed_at, guarded)

        threads.run_all(judge_batch, [small, *([path] for path in large)], threads.cores(), stop)
    return verdicts


def _judge(path: str, stamps: Sequence[Stamp], installed_at: int, advance: Advance) -> str | None:
    """The kind of difference, if there is one."""
    try:
        modified_at = os.lstat(path).st_mtime_ns
        if any(has_content(path, stamp, advance) for stamp in stamps):
            return None
        # A wheel's hashes are taken on its word, and some were edited after their RECORD was written. A CRC can be
        # forged, so it vouches only for a file that has not been written since.
        crcs = [stamp.crc for stamp in stamps if stamp.sha256 and has_size(path, stamp)]
        if crcs and modified_at <= installed_at and crc_of(path) in crcs:
            return _MISSTATED
    except (FileNotFoundError, NotADirectoryError):
        return "removed"
    except OSError:
        return "unreadable"
    return "changed"


def added_files(root: Path, receipt: Receipt, claimed: Collection[str], since: int) -> list[Difference]:
    """What has appeared in the folders that installs wrote to, less the paths that other tools have *claimed*."""
    owned = receipts.owned_paths(receipt.packages.values(), root)
    folders = receipts.watched_folders(owned, root)
    known = owned | folders | {os.path.normpath(root / name) for name in receipt.neighbours}
    # Carried programs keep their caches here, as fontconfig does.
    scratch = os.path.join(root, PROGRAMS_FOLDER, "var", "")
    differences = []
    for top in receipts.unowned_in(folders, known):
        unclaimed = (path for path in receipts.files_of(top) if path not in claimed and not path.startswith(scratch))
        recent = (path for path in unclaimed if touched_at(path) >= since)
        paths = sorted(islice(recent, _MOST_FILES_NAMED + 1))
        if len(paths) > _MOST_FILES_NAMED:
            paths = [top]
        differences += [Difference(Path(path), "added") for path in paths]
    return differences
