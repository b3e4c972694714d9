"""Says why a package has no release that meets some requirements."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice

from bundler.request.requirement import Requirement
from bundler.solver.candidates import Cause, Rejection
from bundler.solver.facts import Facts

BUILD_HINT = "--build-sdists builds it here, which runs its code"
WHERE_HINT = "check the spelling, or say where it is with --extra-index-url or --find-links"

# Releases that were never meant for this request. They are named only when there is no better reason.
BESIDE_THE_POINT = (Cause.PYTHON, Cause.YANKED, Cause.DATE, Cause.PRE_RELEASE)
_OFFERED = 6


def why_unavailable(
    facts: Facts, requirements: Sequence[Requirement], known: Mapping[int, Rejection] | None = None
) -> Rejection:
    """The reason here is a whole sentence. *known* are rejections, by position, beyond those that a page tells."""
    name = requirements[0].name
    listing = facts.listing(name)
    if any(requirement.url for requirement in (*requirements, *facts.standing(name))) and not known:
        return Rejection(f"the {name} that a URL gives does not meet the other requirements", Cause.CONFLICT)
    if listing.everything.is_empty:
        return Rejection(f"{name} is not on {facts.finder.indexes.describe(name)}", Cause.ABSENT)

    rejections = []
    for position in listing.best_first(listing.meeting_all(requirements)):
        rejection = (known or {}).get(position) or listing.lookup(position)
        if isinstance(rejection, Rejection):
            rejections.append(Rejection(f"{name} {listing.version(position)}: {rejection.reason}", rejection.cause))
            if rejection.cause not in BESIDE_THE_POINT:
                return rejections[-1]
    if rejections:
        return rejections[0]

    candidates = (candidate for _, candidate in listing.candidates(listing.everything))
    finals = (candidate for candidate in candidates if not facts.reluctance(candidate))
    offered = ", ".join(str(candidate.version) for candidate in islice(finals, _OFFERED))
    where = facts.finder.indexes.describe(name)
    if not offered:
        return Rejection(f"{where} has no such release of {name}, and no other that suits this target", Cause.ABSENT)
    return Rejection(f"the newest of {name} for this target on {where}: {offered}", Cause.CONFLICT)


def fault_of_line(facts: Facts, requirement: Requirement) -> Rejection | None:
    """What is wrong with one of the user's own requirements, whatever the others say."""
    listing = facts.listing(requirement.name)
    if listing.is_partial or not listing.with_index or listing.has_candidate(listing.meeting(requirement)):
        return None
    return why_unavailable(facts, [requirement])
