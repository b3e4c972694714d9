"""Solves a request that needs no search, in time that grows with its size.

resolvelib looks over every package again after each choice, which takes seconds once there are many hundreds. This
makes the same choices in the same order, and gives up at the first that would have to be taken back.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bundler.request.want import Want

if TYPE_CHECKING:
    from bundler.solver.solver import Solution, Solver


def first_choices(solver: Solver) -> Solution | None:
    """The best release of each package, if those all agree."""
    picks: Solution = {}
    wants: dict[str, list[Want]] = {}
    unsettled: set[str] = set()
    queue: list[tuple[Any, str]] = []

    def ask(more: Sequence[Want]) -> None:
        for want in more:
            name = want.name
            wants.setdefault(name, []).append(want)
            if name not in picks or not solver.is_satisfied_by(want, picks[name]):
                unsettled.add(name)
                heapq.heappush(queue, (solver.urgency(name, wants[name], name in picks), name))

    ask(solver.roots)
    while queue:
        if (name := heapq.heappop(queue)[1]) not in unsettled:
            continue
        unsettled.remove(name)
        pick = next(solver.picks(name, wants[name]), None)
        # Only new extras may bring a package up again.
        if not pick or picks.get(name, pick).candidate.link.key != pick.candidate.link.key:
            return None
        picks[name] = pick
        ask(solver.get_dependencies(pick))
    return picks
