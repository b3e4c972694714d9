"""What popular packages did when their first job was rehearsed beside a torch release.

`python -m maintain.measure` writes the files, one for each series of torch.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import tomli
from packaging.version import Version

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

    @property
    def has_failed(self) -> bool:
        return self.outcome in (FAILS, UNSETTLED)

    def rules_out(self, version: Version) -> bool:
        """Whether that release is certain to fail too."""
        if not self.has_failed:
            return False
        return version == Version(self.version) or (version < Version(self.version) and self.outcome == FAILS)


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
    return _parse(path.read_text("utf-8")) if path.is_file() else None


@cache
def _parse(toml: str) -> Measurements:
    return records.load(Measurements, tomli.loads(toml), strict=True)


def expected_beside(torch_version: str) -> dict[str, Measurement]:
    """By package. For a series that was not measured, what the nearest measured series on both sides agree on."""
    if measurements := beside(torch_version):
        return measurements.packages
    wanted = text.numbers(text.minor(torch_version))
    before = [series for series in _measured_series() if text.numbers(series) < wanted]
    after = [series for series in _measured_series() if text.numbers(series) > wanted]
    if not (before and after):
        return {}
    earlier, later = expected_beside(before[-1]), expected_beside(after[0])
    caveat = f"; that was with torch {after[0]}, and {before[-1]} did the same"

    expected = {}
    for name in sorted(earlier.keys() & later.keys()):
        row = later[name]
        if row.has_failed and earlier[name].has_failed:
            expected[name] = replace(row, evidence=row.evidence + caveat)
        elif row.changes:
            also_earlier = {change.requirement for change in earlier[name].changes}
            shared = [change for change in row.changes if change.requirement in also_earlier]
            changes = tuple(replace(change, evidence=change.evidence + caveat) for change in shared)
            expected[name] = replace(row, changes=changes)
    return expected


def _measured_series() -> list[str]:
    return sorted((path.stem.removeprefix("torch-") for path in FOLDER.glob("*.toml")), key=text.numbers)


def every_series() -> list[Measurements]:
    """The oldest first."""
    return list(filter(None, map(beside, _measured_series())))
