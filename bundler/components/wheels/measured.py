"""Turns the catalog's measurements of popular packages into adjustments, so that a plain fetch repeats them.

These are applied to a finished solution, with its torch held. As rules of the solver they would make it choose a torch
that nobody has measured.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from packaging.version import Version

from bundler.catalog import measured
from bundler.components.wheels.adjustments import Adjustment


def measured_adjustments(
    versions: Mapping[str, Version], applied: Collection[Adjustment], *, may_add: bool
) -> list[Adjustment]:
    """Those that a solution with these versions does not meet, and that were not *applied* to it already."""
    measurements = measured.beside(str(versions["torch"])) if "torch" in versions else None
    adjustments = []
    for name, measurement in measurements.packages.items() if measurements else ():
        # A release from before the one that was measured has needs of its own.
        if not measurement.changes or name not in versions or versions[name] < Version(measurement.version):
            continue
        for change in measurement.changes:
            adjustment = Adjustment(change.requirement, change.evidence, add=change.add)
            is_settled = adjustment in applied or _is_met(adjustment, versions)
            if not is_settled and (may_add or not change.add):
                adjustments.append(adjustment)
    return adjustments


def _is_met(adjustment: Adjustment, versions: Mapping[str, Version]) -> bool:
    requirement = adjustment.parsed
    if requirement.name not in versions:
        return not adjustment.add
    return requirement.allows(versions[requirement.name])
