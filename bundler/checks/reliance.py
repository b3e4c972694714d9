"""How a check says that an environment counts on something that the probe saw, so that install looks for it again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bundler.format.manifest import Environment
from bundler.target.model import SystemParts


@dataclass(frozen=True)
class Reliance:
    environment: str  # its name
    parts: SystemParts


def with_reliances(environment: Environment, reliances: Sequence[Reliance]) -> Environment:
    parts = environment.needs.from_system
    for reliance in reliances:
        if reliance.environment == environment.name:
            parts |= reliance.parts
    return replace(environment, needs=replace(environment.needs, from_system=parts))
