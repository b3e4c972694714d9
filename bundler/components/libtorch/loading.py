"""Simulates the dynamic loader in the folder that libtorch and lantern share, to list what it will not find."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bundler.components import elf
from bundler.components.elf import Library

_IN_TORCH = re.compile(r"_ZNK?(3c10|2at|5torch)")


@dataclass
class LoadResult:
    """Each of the last two maps a library's name to the first library that links to it."""

    loaded: dict[str, Library] = field(default_factory=dict)
    absent: dict[str, Library] = field(default_factory=dict)  # not in the folder, nor on every system
    off_run_path: dict[str, Library] = field(default_factory=dict)  # in the folder, where nothing says to look

    def undefined_symbols(self, name: str) -> list[str]:
        """The symbols of libtorch's that a loaded library uses, and that none defines."""
        used = set(filter(_IN_TORCH.match, self.loaded[name].imports))
        return sorted(used.difference(*(library.exports for library in self.loaded.values())))


def load(first_names: Sequence[str], folder: Mapping[str, Library | None]) -> LoadResult:
    """Breadth first, as the loader goes. *folder* has ``None`` for a link, or a file that could not be read."""
    result = LoadResult()
    # Each library goes with whether one that led to it passes its own folder on.
    queue = [(name, False) for name in first_names if name in folder]
    seen = {name for name, _ in queue}
    for name, inherits_folder in queue:
        library = folder[name]
        if not library:
            continue
        result.loaded[name] = library
        run_path = library.run_path
        ignores_inherited = bool(run_path.folders) and not run_path.is_inherited
        sees_folder = run_path.has_own_folder or (inherits_folder and not ignores_inherited)
        passes_folder_on = inherits_folder or (run_path.is_inherited and run_path.has_own_folder)

        for needed in library.needed:
            if needed in seen:
                continue
            seen.add(needed)
            if needed in folder:
                queue.append((needed, passes_folder_on))
            if not elf.is_everywhere(needed) and not (needed in folder and sees_folder):
                (result.off_run_path if needed in folder else result.absent)[needed] = library
    return result
