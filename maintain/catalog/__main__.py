"""Compares manifests/torch.toml with the PyTorch index and PyPI, and prints the rows to change.

    python -m maintain.catalog            exit 1 if there are any
    python -m maintain.catalog --write    change them

docs/developing.md says more.
"""

from __future__ import annotations

import argparse
import difflib
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from bundler.catalog import data
from bundler.catalog.packages import packages
from bundler.errors import BundleError
from bundler.events import SILENT
from bundler.net.cache import Cache
from bundler.net.client import Client
from bundler.net.index import PYPI
from bundler.net.local_files import LocalFiles
from bundler.net.session import Network, Session
from maintain.catalog import compare, table
from maintain.catalog.pages import LivePages, SavedPages
from maintain.catalog.published import OnIndex, OnPypi

TABLE = data.FOLDER / "torch.toml"


def _changes(old: str, new: str) -> Iterator[str]:
    """The lines that go and come, under the name of their series."""

    def by_series(content: str) -> dict[str, list[str]]:
        every_series = table.read_table(content)
        return {series.releases[0]["torch"]: table.rewritten("", [series]).split("\n") for series in every_series}

    before = by_series(old)
    for version, lines in by_series(new).items():
        changed = [line for line in difflib.ndiff(before.get(version, [""]), lines) if line[0] in "+-" and line[2:]]
        if changed:
            yield f"the series of torch {version}:"
            yield from changed
            yield ""


def _run(arguments: argparse.Namespace) -> int:
    old = TABLE.read_text("utf-8")
    with closing(Client(Session(Network(), SILENT), Cache(None), LocalFiles([], warn=print))) as client:
        index = OnIndex(SavedPages(arguments.lists) if arguments.lists else LivePages(client, arguments.index))
        catalog = compare.corrected(table.read_table(old), index, OnPypi(client, arguments.pypi))
        remarks = [f"by hand: {words}" for words in compare.left_to_do(catalog, index)]
    remarks += [f"not compared: {words}" for words in compare.not_compared(catalog, index)]

    new = table.rewritten(old, catalog)
    changes = list(_changes(old, new))
    print(*changes, *remarks, sep="\n")
    if not changes:
        print(f"{TABLE.name} agrees with what is published")
    elif arguments.write:
        TABLE.write_text(new, "utf-8")
        print(f"wrote {TABLE}")
    return 1 if changes and not arguments.write else 0


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--index", metavar="URL", default=packages().torch_index, help="the PyTorch index, or a copy")
    source.add_argument("--lists", metavar="FILE", type=Path, help="saved lists of its files, in its place")
    parser.add_argument("--pypi", metavar="URL", default=PYPI, help="PyPI, or a copy that gives dates")
    parser.add_argument("--write", action="store_true", help="change the rows")
    try:
        return _run(parser.parse_args(words))
    except BundleError as error:
        print(f"error: {error}\nhint: {error.hint}", file=sys.stderr)
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
