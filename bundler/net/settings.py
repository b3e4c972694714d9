"""What the user has said about the network."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Network:
    mirrors: tuple[str, ...] = ()
    cert: Path | None = None
    strict_x509: bool = True
    proxy: str | None = None  # used when the proxy variables name none
    timeout: float = 30
    retries: int = 5
    secrets: Mapping[str, str] = field(default_factory=dict)  # each with the ${VARIABLE} that gave it
    client_cert: Path | None = None
