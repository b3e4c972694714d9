"""Finds the Python to rehearse with."""

from __future__ import annotations

from pathlib import Path

from bundler.components.planned import SettledRequest
from bundler.errors import UsageError
from bundler.fetch.checks.rehearsal import host
from bundler.format.manifest import Environment
from bundler.request.services import Services


def python_for(environment: Environment, folder: Path, settled: SettledRequest, services: Services) -> Path | None:
    series = environment.target.python_series
    if python := host.installed_python(series):
        return python
    raise UsageError(f"this host has no Python {series}")
