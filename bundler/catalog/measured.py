"""What popular packages did when their first job was rehearsed beside a torch release.

`python -m maintain.measure` writes the files, one for each series of torch.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import tomli

from bundler.catalog import data
from bundler.system import records, text

FOLDER = data.FOLDER / "measured"

WORKS = "works"
REFUSED = "refused"  # by the solver or a check of the files, so a fetch needs no row to know it
FAILS = "fails"  # with every release that could be tried
UNSETTLED = "unsettled"  # it fails as planned, and the search for other releases was cut short


@dataclass(frozen=True)
class MeasuredAdjustment:
    requirement: str
    evidence: str
    add: bool = False


@dataclass(frozen=True)
class Measurement:
    outcome: str
    date: str
    version: str = ""  # that works; or else the newest, which does not
    evidence: str = ""  # of why it does not work
    changes: tuple[MeasuredAdjustment, ...] = ()  # that it takes to work


@dataclass(frozen=True)
class Measurements:
    torch: str
    backend: str
    host: str
    packages: dict[str, Measurement]


def path_for(torch_version: str) -> Path:
    return FOLDER / f"torch-{text.minor(torch_version)}.toml"


def beside(torch_version: str) -> Measurements | None:
    path = path_for(torch_version)
    if not path.is_file():
        return None
    return records.load(Measurements, tomli.loads(path.read_text("utf-8")), strict=True)


def every_series() -> list[Measurements]:
    """The oldest first."""
    series = sorted((path.stem.removeprefix("torch-") for path in FOLDER.glob("*.toml")), key=text.numbers)
    return list(filter(None, map(beside, series)))
