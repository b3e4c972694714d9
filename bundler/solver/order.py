"""The order in which packages are settled. It decides which of several solutions is found, and how fast."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from bundler.request.requirement import Requirement

PATIENCE = 5  # as uv has it, so that the two mostly come to the same releases
_PINNED, _TROUBLED, _ORDINARY = range(3)


class DecisionOrder:
    """First come, first served; but a package that keeps losing moves ahead of what it loses to."""

    def __init__(self) -> None:
        self.losses: Counter[str] = Counter()
        self.culprits: list[str] = []  # just moved back, so their choices are to be undone
        self._places: dict[str, tuple[int, ...]] = {}
        self._pinned: set[str] = set()
        self._yielded: set[str] = set()
        self._losses_to: Counter[tuple[str, str]] = Counter()

    def notice(self, requirements: Iterable[Requirement]) -> None:
        for requirement in requirements:
            self._places.setdefault(requirement.name, (len(self._places),))

    def notice_pins(self, requirements: Iterable[Requirement]) -> None:
        self._pinned.update(requirement.name for requirement in requirements if requirement.url or requirement.pin)

    def rank(self, name: str, *, has_one_release: bool) -> tuple[int, tuple[int, ...]]:
        """The lowest is settled next."""
        if has_one_release or name in self._pinned:
            return _PINNED, self._places[name]
        if self.losses[name] >= PATIENCE and name not in self._yielded:
            return _TROUBLED, self._places[name]
        return _ORDINARY, self._places[name]

    def record_loss(self, loser: str, culprit: str | None) -> None:
        """A release of *loser* failed: because of what was chosen for *culprit*, or else whatever is chosen."""
        self.losses[loser] += 1
        if culprit in (None, loser) or culprit in self._pinned:
            return
        assert culprit
        self._losses_to[loser, culprit] += 1
        # Two packages change places only once. Otherwise they could take turns for ever.
        if self._losses_to[loser, culprit] == PATIENCE and self._losses_to[culprit, loser] < PATIENCE:
            just_behind = (*self._places[loser], len(self._losses_to))
            self._places[culprit] = max(self._places[culprit], just_behind)
            self._yielded.add(culprit)
            self.culprits.append(culprit)
