"""Finds the Python to rehearse with."""

from __future__ import annotations

import sys
from pathlib import Path

from bundler.components.programs.on_this_host import python_for_host
from bundler.format.manifest import Environment
from bundler.format.programs import PYTHON, program_named
from bundler.python_env.interpreter import series_of
from bundler.request.services import Services
from bundler.target import probe


class Pythons:
    """This host's own, or else conda-forge's, which is linked once in *scratch*."""

    def __init__(self, scratch: Path, conda_channel: str | None, services: Services) -> None:
        self._scratch = scratch
        self._conda_channel = conda_channel
        self._services = services
        self._by_series: dict[str, Path] = {}

    def to_run(self, environment: Environment) -> Path | None:
        """None if the environment carries its own."""
        if program_named(PYTHON, environment):
            return None
        series = environment.target.python_series
        if series not in self._by_series:
            self._by_series[series] = _installed(series) or self._from_conda_forge(series)
        return self._by_series[series]

    def _from_conda_forge(self, series: str) -> Path:
        self._services.notes.listener.step(f"This host has no Python {series}: taking conda-forge's for the rehearsal")
        return python_for_host(series, self._scratch / f"conda{series}", self._conda_channel, self._services)


def _installed(series: str) -> Path | None:
    if series_of(probe.python_version()) == series:
        return Path(sys.executable)
    return next((Path(path) for path, version in probe.pythons().items() if series_of(version) == series), None)
