"""What manifests/models.toml says of weights, and of the libraries that load them."""

from __future__ import annotations

from dataclasses import dataclass

from bundler.catalog import data


@dataclass(frozen=True)
class Format:
    name: str
    patterns: tuple[str, ...]
    for_torch: bool = False
    is_pickle: bool = False


@dataclass(frozen=True)
class MinimumVersion:
    package: str
    version: str
    reason: str


@dataclass(frozen=True)
class PickleRule:
    transformers_from: str
    torch_from: str


@dataclass(frozen=True)
class Knowledge:
    variants: str
    spare_weights: tuple[str, ...]
    formats: tuple[Format, ...]
    loaders: dict[str, tuple[str, ...]]
    quantisers: dict[str, str]
    number_types: dict[str, str]
    floors: tuple[MinimumVersion, ...]
    pickles: PickleRule


def knowledge() -> Knowledge:
    return data.load(Knowledge, "models.toml")
