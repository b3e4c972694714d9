"""Refreshes manifests/conda-published.txt, the map from conda-forge's names of Python packages to PyPI's.

    python -m maintain.conda_names            print the lines to change, and exit 1 if there are any
    python -m maintain.conda_names --write    change them

conda-forge's bot derives the map from the recipes, and each release of conda-pypi holds a copy. docs/developing.md says
more.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name, parse_wheel_filename

from bundler.catalog import conda_names, data

TABLE = data.FOLDER / conda_names.PUBLISHED
_MEMBER = "conda_pypi/grayskull_pypi_mapping.json"
_HEADER = """\
# conda-forge's packages that are built from a project on PyPI. A second word is that project's name, where it differs.
# From the map that conda-forge's bot publishes (regro/cf-graph-countyfair), as conda-pypi {version} holds it.
# `python -m maintain.conda_names --write` writes this file. Corrections go in conda-names.toml.
"""
# The bot takes a name from the address of a recipe's source, and gets a piece of a hash from some forms of address.
_HASH = re.compile(r"[0-9a-f]{40,}")


def table_from(wheel: Path) -> str:
    with zipfile.ZipFile(wheel) as archive:
        entries = json.loads(archive.read(_MEMBER)).values()
    projects: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        name = entry["conda_name"].lower()
        projects[name].add(canonicalize_name(name if _HASH.fullmatch(entry["pypi_name"]) else entry["pypi_name"]))
    lines = [name if canonicalize_name(name) in its else f"{name} {min(its)}" for name, its in sorted(projects.items())]
    return _HEADER.format(version=parse_wheel_filename(wheel.name)[1]) + "".join(f"{line}\n" for line in lines)


def _newest_table() -> str:
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder, "conda-pypi"]
        if subprocess.run([sys.executable, "-m", "pip", *download]).returncode:
            sys.exit("error: pip could not download conda-pypi\nhint: give its wheel to --wheel")
        return table_from(next(Path(folder).glob("*.whl")))


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--wheel", metavar="FILE", type=Path, help="a wheel of conda-pypi, in place of the newest")
    parser.add_argument("--write", action="store_true", help="change the lines")
    arguments = parser.parse_args(words)

    table = table_from(arguments.wheel) if arguments.wheel else _newest_table()
    old, new = set(TABLE.read_text("utf-8").splitlines()), set(table.splitlines())
    for line in sorted(old ^ new):
        print("+" if line in new else "-", line)
    if arguments.write:
        TABLE.write_text(table, "utf-8")
    return 1 if old != new and not arguments.write else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
