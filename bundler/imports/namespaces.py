"""Says whether a module may have a name, and which module a name certainly stands for."""

from __future__ import annotations

from bundler.catalog.imports import files_declaring, is_described
from bundler.imports.site import Site
from bundler.system import graph


class Namespaces:
    def __init__(self, site: Site) -> None:
        self._site = site

    def may_have(self, module: str, name: str) -> bool:
        if self._site.is_standard(module):
            return self._site.has(f"{module}.{name}")
        if name.startswith("__") or self._binds(module, name):
            return True
        sources = self._sources(module, name)
        if any(self._binds(source, name) for source in sources):
            return True
        is_declared = self.is_declared(module, name)
        if is_declared is not None:
            return is_declared
        return any(self._site.summary(source).is_open for source in sources)

    def _binds(self, module: str, name: str) -> bool:
        """A submodule counts whether or not it has been imported, since any module may have done that."""
        summary = self._site.summary(module)
        is_submodule = not self._site.is_standard(module) and self._site.has(f"{module}.{name}")
        return name in summary.defined or name in summary.imported or is_submodule

    def _sources(self, module: str, name: str) -> list[str]:
        """The module, and those from which ``import *`` may bring the name into it."""

        def starred(importer: str) -> list[str]:
            exports = {star: self._site.summary(star).exports for star in self._site.summary(importer).stars}
            return [star for star, names in exports.items() if names is None or name in names]

        return list(graph.reachable([module], starred)) if self._site.summary(module).stars else [module]

    def is_declared(self, module: str, name: str) -> bool | None:
        """Whether the files that the catalog trusts to list the name do so. None if it trusts none."""
        owners = self._site.owners(module)
        lists = [owners[0].declared_in(member) for member in files_declaring(module, name)] if owners else []
        return any(name in names for names in lists) if lists and all(lists) else None

    def is_in_stub(self, module: str, name: str) -> bool:
        """A stub shows the names that compiled code puts into a module that is written in Python."""
        return any(name in owner.declared_in(f"{owner.files[module]}i") for owner in self._site.owners(module))

    def module_named(self, module: str, name: str) -> str | None:
        """The module that ``module.name`` is, if it can be nothing else. In the standard library, any name will do."""
        followed = set()
        while name and (module, name) not in followed:
            followed.add((module, name))
            submodule = f"{module}.{name}"
            if self._site.is_standard(module):
                return submodule
            summaries = [self._site.summary(source) for source in self._sources(module, name)]
            origins = set().union(*(summary.imported.get(name, ()) for summary in summaries))
            if any(name in summary.defined for summary in summaries):
                return None
            if self._site.has(submodule):
                may_be_shadowed = not origins and not is_described(module) and any(one.is_open for one in summaries)
                return None if may_be_shadowed or origins - {(module, name)} else submodule
            if len(origins) != 1:
                return None
            module, name = origins.pop()
        return module if not name and self._site.has(module) else None
