"""Takes this host's folders out of text that is to travel, such as a note in the manifest.

Notes quote paths from many sources: the user's files, the files that those include, and other programs' errors. So
paths are not tracked, but found in the text. The disk tells where a path's folders end, spaces and all.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from bundler.events import Note
from bundler.format.manifest import RehearsalRecord

# Not after a word, and not after the scheme of a web address.
_PATH_START = re.compile(r"file://(?=/)|(?<![\w.:/\\~}*+)\]-])(?:(?:~|\.\.|[A-Za-z]:)(?=[/\\])|(?=/[^/\s]|\\\\\w))")
_NEXT_FOLDER = re.compile(r"[/\\]+[^/\\\n]+(?=[/\\])")
# These are alike on every machine, and a note that names one usually speaks of the target.
_SYSTEM_FOLDERS = re.compile(r"/(usr|lib|lib64|bin|sbin|etc|dev|proc|sys|opt/(rocm|cuda|intel)[\d.-]*)/")


def hide(words: str) -> str:
    """*words* with each path of this host cut down to its last name: ``/home/ann/app/uv.toml`` becomes ``uv.toml``.

    The home folder itself becomes ``~``, and the working folder ``.``, since their own names tell of the user.
    """
    kept, position = [], 0
    while start := _PATH_START.search(words, position):
        replacement, end = _shorten(words, start)
        kept += [words[position : start.start()], replacement]
        position = end
    return "".join(kept) + words[position:]


def _shorten(words: str, start: re.Match[str]) -> tuple[str, int]:
    """What to put in place of the path that begins at *start*, and where the text that this replaces ends."""
    is_url = start[0].startswith("file:")
    begin = start.end() if is_url else start.start()
    own_folders = {Path.cwd(): ".", Path(os.path.expanduser("~")): "~"}
    is_own = False
    for folder, stand_in in own_folders.items():
        spelling = folder.as_uri() if is_url else str(folder)
        if folder.name and words.startswith(spelling, start.start()):
            is_own, end = True, start.start() + len(spelling)
            if not re.match(r"[/\\]?[\w-]|[/\\]\.|\.\w", words[end:]):
                return stand_in, end

    end = start.end()
    if is_own or not _SYSTEM_FOLDERS.match(words, begin):
        while (step := _NEXT_FOLDER.match(words, end)) and _is_folder(words[begin : step.end()], is_url):
            end = step.end()
    if end == start.end():
        return words[start.start() : end + 1], end + 1
    return "", end + 1


def _is_folder(spelling: str, is_url: bool) -> bool:
    if spelling.startswith("\\\\"):
        # To look at a Windows share would contact its server, so go by the spelling alone.
        return os.name == "nt" and " " not in spelling
    if is_url:
        spelling = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(spelling))
    return os.path.isdir(os.path.expanduser(spelling))


def hide_in_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    return tuple(dict.fromkeys(replace(note, subject=hide(note.subject), text=hide(note.text)) for note in notes))


def hide_in_rehearsal(record: RehearsalRecord) -> RehearsalRecord:
    """Its sentences quote the job's command and errors."""
    return replace(
        record,
        passed=tuple(map(hide, record.passed)),
        not_proved=tuple(map(hide, record.not_proved)),
        changes=tuple(map(hide, record.changes)),
    )
