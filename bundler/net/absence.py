"""Whether an index that gives no files for a name really lacks it, so that the next index may be asked.

A 404 is plain. But a bucket behind a static index answers 403 for every name that it lacks, and so does a private
index whose login has expired. Some servers answer every name with an empty page, and others only a name that they have
reserved or emptied. To go on in the second case of either pair would fetch a stranger's package in place of the private
one. A name that nobody has shows how an index says "not here".
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from packaging.utils import canonicalize_name

from bundler.net.failures import AbsentError
from bundler.net.index import IndexFile

_MADE_UP_NAME = "torch-bundler-no-such-project"


class Absence:
    def __init__(self, read_page: Callable[[str], list[IndexFile]], read_projects: Callable[[str], list[str]]) -> None:
        self._read_page, self._read_projects = read_page, read_projects

    def explains_refusal(self, index: str, name: str, requested_names: Iterable[str]) -> bool:
        """Whether *index*, which answered 403 for *name*, shows that it merely lacks it.

        It must also show that we have access. Only the names that the user asked for are tried for that, so that the
        verdict does not depend on which pages happen to have arrived.
        """
        if self._status_for_unknown_name(index) != 403:
            return False
        if self._read_projects(index):
            return not self._lists(index, name)
        return any(self._serves(index, requested) for requested in sorted(requested_names))

    def explains_empty_page(self, index: str, name: str) -> bool:
        """Whether *index*, whose page for *name* has no files, gives such a page for whatever it lacks."""
        return self._status_for_unknown_name(index) == 200 and not self._lists(index, name)

    def _status_for_unknown_name(self, index: str) -> int:
        try:
            self._read_page(f"{index}/{_MADE_UP_NAME}/")
        except AbsentError as error:
            return error.status
        return 200

    def _lists(self, index: str, name: str) -> bool:
        return any(canonicalize_name(project) == name for project in self._read_projects(index))

    def _serves(self, index: str, name: str) -> bool:
        try:
            return bool(self._read_page(f"{index}/{name}/"))
        except AbsentError:
            return False
