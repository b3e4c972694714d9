"""What a manifest records of a rehearsal."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional, Tuple


@dataclass(frozen=True)
class RehearsalRecord:
    """One environment was installed on the connected host and run there with no network, and passed."""

    environment: str  # its name
    host: str  # the platform, Python and C library that it ran on
    stand_in: bool  # whether the same releases were run as built for the host, in place of the bundle's own files
    passed: Tuple[str, ...]  # the steps, such as "import monai"
    not_proved: Tuple[str, ...] = ()  # sentences
    changes: Tuple[str, ...] = ()  # what was changed in the plan to make it pass, each with its error
    script: Optional[str] = None  # the path in the bundle of the user's own job

    def describe(self) -> str:
        subject = "the same releases, as a stand-in," if self.stand_in else "these files"
        return f"rehearsed: {subject} ran with no network on {self.host}"
