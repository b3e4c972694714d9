"""Answers mending's questions about earlier releases: which there are, how old they are, and what they asked for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.catalog import torch
from bundler.catalog.modules import SPELLINGS, requirement_providing
from bundler.checks.failure import Failure
from bundler.checks.files import PlannedFiles
from bundler.components.planned import SettledRequest
from bundler.components.wheels.releases import Release, day_of, older_releases, requirements_of
from bundler.fetch.mending import OlderRelease
from bundler.format.manifest import Environment
from bundler.request.services import Services

_MOST_RELEASES_READ = 40
_DAYS_PER_UNDATED_RELEASE = 30
# A package that came out this long after a torch was written for that torch or a later one, so no older torch can help.
_TIME_TO_CATCH_UP = timedelta(days=180)


class ReleaseHistory:
    """Ages count from the releases in the environment that first failed."""

    def __init__(
        self, first: Environment, files: PlannedFiles, settled: SettledRequest, services: Services, *, downloads: bool
    ) -> None:
        """*downloads* says that each attempt downloads its plan, so that another torch costs gigabytes."""
        self._first = first
        self._settled = settled
        self._services = services
        self._downloads = downloads
        self._uploaded: dict[str, date | None] = {}
        for wheel in first.having("wheel"):
            self._uploaded[wheel.name] = day_of(files.links[wheel.file].uploaded)
            if wheel.name == "torch":
                self._uploaded["torch"] = torch.release_date(Version(wheel.version))
        self._ages: dict[str, dict[Release, int]] = {}

    def older_releases(self, failure: Failure, name: str) -> list[OlderRelease]:
        taken = _version_in(failure.environment, name)
        if not taken:
            return []  # a stand-in may have had a package that the target's environment has not
        ages = self._ages_of(name, failure.environment)
        releases = [release for release in ages if release.version < taken]
        if name == "torch":
            releases = self._torches_to_try(releases, failure)
        return [OlderRelease(str(release.version), ages[release]) for release in releases]

    def days_given_up(self, environment: Environment, adjusted: Iterable[str]) -> int:
        """How much older torch, the requested packages and the *adjusted* ones have become, together."""
        names = {"torch", *adjusted, *(wheel.name for wheel in environment.having("wheel") if wheel.requested)}
        days = 0
        for name in sorted(names.difference(torch.COMPANIONS)):  # they only follow torch
            before, now = _version_in(self._first, name), _version_in(environment, name)
            if before and now and now < before:
                ages = self._ages_of(name, self._first)
                days += max((age for release, age in ages.items() if release.version >= now), default=0)
        return days

    def undeclared_requirement(self, failure: Failure) -> str | None:
        """A name is never looked for on the index: anybody could have registered it."""
        if self._settled.inputs.locked or self._settled.inputs.require_hashes:
            return None  # the user's file says all that there is to be in the bundle
        module = failure.missing_module or ""
        if known := requirement_providing(module):
            return known
        importer = failure.suspects[0]
        spellings = {canonicalize_name(spelling.format(module.partition(".")[0])) for spelling in SPELLINGS}
        for release in self.older_releases(failure, importer)[:_MOST_RELEASES_READ]:
            version = Version(release.version)
            for need in requirements_of(importer, version, failure.environment, self._settled, self._services) or ():
                if need.name in spellings:
                    return need.name
        return None

    def _ages_of(self, name: str, failed: Environment) -> dict[Release, int]:
        """In days, newest first. A late patch to an old series counts as no newer than the series after it."""
        if name not in self._ages:
            environment = self._first if name in self._uploaded else failed
            start, age = self._uploaded.get(name), 0
            self._ages[name] = {}
            for release in older_releases(name, environment, self._settled, self._services):
                if start and release.date:
                    age = max(age, (start - release.date).days, 1)
                else:
                    age += _DAYS_PER_UNDATED_RELEASE
                self._ages[name][release] = age
        return self._ages[name]

    def _torches_to_try(self, releases: Sequence[Release], failure: Failure) -> list[Release]:
        """The newest torch of each earlier series.

        If each try means a download, only the previous series and the one that was current when the suspect came out.
        """
        written = next((self._uploaded.get(name) for name in failure.suspects if name != "torch"), None)
        planned = _version_in(failure.environment, "torch")
        released = planned and torch.release_date(planned)
        if written and released and written > released + _TIME_TO_CATCH_UP:
            return []
        by_series = {release.version.release[:2]: release for release in reversed(releases)}
        by_series.pop(planned.release[:2] if planned else (), None)
        series = list(by_series.values())[::-1]
        if not self._downloads:
            return series
        of_its_day = [release for release in series if written and release.date and release.date <= written]
        return list(dict.fromkeys([*series[:1], *of_its_day[:1]]))


def _version_in(environment: Environment, name: str) -> Version | None:
    """Without its local label."""
    versions = (Version(wheel.version) for wheel in environment.having("wheel") if wheel.name == name)
    return next((Version(version.public) for version in versions), None)
