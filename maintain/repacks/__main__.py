"""Repacks sdists from PyPI, builds the same ones for real, and compares the two wheels of each.

    python -m maintain.repacks WORK                   # every release in sdists.txt
    python -m maintain.repacks WORK docrep==0.3.2

This runs the sdists' code, so use a machine that you can throw away. The folder WORK keeps one environment for all the
builds, and the wheels that they gave, so a second run builds nothing. The exit code is 1 if any pair differs.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from packaging.version import Version

from bundler.events import SILENT
from bundler.net.cache import Cache
from bundler.net.client import Client
from bundler.net.index import PYPI
from bundler.net.local_files import LocalFiles
from bundler.net.session import Network, Session
from maintain.repacks.comparison import Outcome, RealBuilds, compare


def listed_releases() -> list[str]:
    lines = Path(__file__).with_name("sdists.txt").read_text().splitlines()
    return " ".join(line.partition("#")[0] for line in lines).split()


def download(client: Client, release: str) -> tuple[Path, str]:
    """The path and the file name of the sdist of NAME==VERSION."""
    name, _, version = release.partition("==")
    for file in client.page(f"{PYPI}/{name}/"):
        stem = file.filename.removesuffix(".tar.gz").removesuffix(".zip")
        if stem.lower().endswith((f"-{version}", f"-{Version(version)}")):
            return client.downloader.verified(file.link).path, file.filename
    sys.exit(f"{release} has no sdist")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("releases", nargs="*", metavar="NAME==VERSION")
    arguments = parser.parse_args()

    builds = RealBuilds(arguments.work)
    counts: Counter[Outcome] = Counter()
    with closing(Client(Session(Network(), SILENT), Cache(None), LocalFiles([], warn=print))) as client:
        for release in arguments.releases or listed_releases():
            outcome, details = compare(*download(client, release), builds)
            counts[outcome] += 1
            print(f"{release}: {outcome.value}", *details, sep="\n  ", flush=True)
    print(", ".join(f"{counts[outcome]} {outcome.value}" for outcome in Outcome))
    return 1 if counts[Outcome.DIFFERENT] else 0


if __name__ == "__main__":
    sys.exit(main())
