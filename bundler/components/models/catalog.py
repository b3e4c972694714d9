"""Reads manifests/models.toml: the formats of weights, and the libraries that load them."""

from __future__ import annotations

from dataclasses import dataclass

from bundler.catalog import data


@dataclass(frozen=True)
class WeightsFormat:
    name: str
    patterns: tuple[str, ...]
    for_torch: bool = False
    is_pickle: bool = False


@dataclass(frozen=True)
class SafetensorsReader:
    package: str
    version: str  # the first that reads them
    weights: str
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class PickleRule:
    transformers_from: str
    torch_from: str


@dataclass(frozen=True)
class ModelCatalog:
    variants: str
    spare_weights: tuple[str, ...]
    formats: tuple[WeightsFormat, ...]
    loaders: dict[str, tuple[str, ...]]
    quantisers: dict[str, str]
    number_types: dict[str, str]
    safetensors_readers: tuple[SafetensorsReader, ...]
    pickles: PickleRule


def model_catalog() -> ModelCatalog:
    return data.load(ModelCatalog, "models.toml")
