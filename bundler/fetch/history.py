"""What the earlier releases of a package were, and what they asked for."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.catalog.modules import requirement_providing
from bundler.checks.failure import Failure
from bundler.components.planned import SettledRequest
from bundler.components.wheels.releases import releases_of, requirements_of
from bundler.request.services import Services

_MOST_RELEASES_READ = 40
# How a project's name commonly differs from that of its module.
_SPELLINGS = ("{}", "py{}", "python-{}", "{}-python")


@dataclass(frozen=True)
class ReleaseHistory:
    settled: SettledRequest
    services: Services

    def older_releases(self, failure: Failure, name: str) -> list[str]:
        environment = failure.environment
        # A stand-in may have had a package that the target's environment has not.
        taken = next((wheel.version for wheel in environment.having("wheel") if wheel.name == name), None)
        if not taken:
            return []
        releases = releases_of(name, environment, self.settled, self.services)
        return list(dict.fromkeys(release.public for release in releases if release < Version(Version(taken).public)))

    def undeclared_requirement(self, failure: Failure) -> str | None:
        """A name is never looked for on the index: anybody could have registered it."""
        if self.settled.inputs.locked or self.settled.inputs.require_hashes:
            return None  # the user's file says all that there is to be in the bundle
        module = (failure.missing_module or "").partition(".")[0]
        if known := requirement_providing(module):
            return known
        importer = failure.suspects[0]
        spellings = {canonicalize_name(spelling.format(module)) for spelling in _SPELLINGS}
        for release in self.older_releases(failure, importer)[:_MOST_RELEASES_READ]:
            needs = requirements_of(importer, Version(release), failure.environment, self.settled, self.services)
            if name := next((requirement.name for requirement in needs or () if requirement.name in spellings), None):
                return name
        return None
