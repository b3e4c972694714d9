"""Says which modules the target will have, and which distribution each comes from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from bundler.catalog.stdlib import standard_library
from bundler.imports.distribution import ParsedDistribution
from bundler.imports.summary import OPAQUE, Summary
from bundler.target.model import Target

_NAMESPACE_PACKAGE = Summary()


class Site:
    """The standard library and site-packages."""

    def __init__(self, distributions: Iterable[ParsedDistribution], target: Target) -> None:
        self.distributions = list(distributions)
        self.stdlib = standard_library(target)
        self._summaries: dict[str, Summary] = {}
        self._by_top_level: dict[str, list[ParsedDistribution]] = defaultdict(list)
        for distribution in self.distributions:
            for name in {*distribution.files, *distribution.folders}:
                if "." not in name:
                    self._by_top_level[name].append(distribution)

    def _sharing_top_level(self, module: str) -> list[ParsedDistribution]:
        top = module.partition(".")[0]
        return [] if top in self.stdlib.modules else self._by_top_level.get(top, [])

    def owners(self, module: str) -> list[ParsedDistribution]:
        """Those that have a file for it. A namespace package has none."""
        return [distribution for distribution in self._sharing_top_level(module) if module in distribution.files]

    def is_standard(self, module: str) -> bool:
        return module.partition(".")[0] in self.stdlib.modules

    def has(self, module: str) -> bool:
        if self.is_standard(module):
            return not self.stdlib.lacks(module)
        return any(module in one.files or module in one.folders for one in self._sharing_top_level(module))

    def summary(self, module: str) -> Summary:
        """Opaque unless the module's source is known. It is not where two wheels install the same file."""
        if module not in self._summaries:
            self._summaries[module] = self._find_summary(module)
        return self._summaries[module]

    def _find_summary(self, module: str) -> Summary:
        owners = self.owners(module)
        if len(owners) == 1:
            return owners[0].summary(module)
        if owners or self.is_standard(module) or not self.has(module):
            return OPAQUE
        # A folder below a compiled module holds only the stubs of what that module makes.
        parent = module.rpartition(".")[0]
        return OPAQUE if parent and self.summary(parent).makes_modules else _NAMESPACE_PACKAGE
