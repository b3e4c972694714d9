"""What a rehearsed job was seen to download. Each is an adjustment, which its provider adds to the plan."""

from __future__ import annotations

from dataclasses import dataclass

from bundler.net.link import Link

_REASON = "the job downloads it"


@dataclass(frozen=True)
class HubDownload:
    kind: str  # model or dataset
    name: str
    revision: str
    paths: frozenset[str] | None  # the files that the job asked for. None if it never said: the usual ones, then.

    def describe(self) -> str:
        return f"the {self.kind} {self.name}: {_REASON}"


@dataclass(frozen=True)
class CheckpointDownload:
    body: Link

    def describe(self) -> str:
        return f"the checkpoint {self.body.filename}: {_REASON}"


@dataclass(frozen=True)
class RecordedResponse:
    name: str  # its URL, with no secret in it
    key: str
    status: int
    headers: tuple[tuple[str, str], ...]
    body: Link

    def describe(self) -> str:
        return f"{self.name}: {_REASON}"


JobDownload = HubDownload | CheckpointDownload | RecordedResponse
