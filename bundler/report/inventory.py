"""Lists a bundle's packages and added files for the papers: each once, however many environments have it."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from bundler.events import Advance, Listener
from bundler.format import compare
from bundler.format.bundle import Bundle
from bundler.format.components import ROLES, Role
from bundler.format.manifest import THE_JOB, Environment, File, Manifest, ModelFacts, Package
from bundler.report.inspection import Inspection, inspect_package
from bundler.report.licences import Licence, licence
from bundler.system import text

_ADDED_FILE = Role("file", "added file", sbom_type="file")


@dataclass(frozen=True)
class Item:
    key: str  # unique in the bundle
    name: str
    version: str
    role: Role
    file: File  # its archive, or the largest of its plain files
    why: str  # the chain of packages that pulled it in
    plain_files: dict[str, File] = field(default_factory=dict)  # by their names inside it, if it travels as those
    licence: Licence | None = None
    inspection: Inspection = field(default_factory=Inspection)
    model: ModelFacts | None = None

    @property
    def files(self) -> list[File]:
        return list(self.plain_files.values()) or [self.file]

    @property
    def is_carried(self) -> bool:
        return any(file.carried for file in self.files)

    @property
    def carried_size(self) -> int:
        return sum(file.size for file in self.files if file.carried)

    @property
    def label(self) -> str:
        return f"{self.name} {text.short_version(self.version)}".strip()

    @property
    def origin(self) -> str | None:
        return self.model.origin if self.model else self.file.url

    @property
    def supplier(self) -> str | None:
        """Its author if it names one; else the owner in a name like owner/model; else the host that it came from."""
        owner = self.name.rpartition("/")[0] if self.model else None
        return self.inspection.author or owner or host_of(self.origin)


def host_of(url: str | None) -> str | None:
    try:
        return urlsplit(url or "").hostname
    except ValueError:
        return None


def key_of(package: Package, manifest: Manifest) -> str:
    """An archive goes by its path. A plain file may belong to two packages, so those go by their whole content."""
    if package.contents:
        return f"{package.role}:{package.name}@{manifest.digest_of(package)}"
    return package.file


def take_inventory(bundle: Bundle, listener: Listener) -> list[Item]:
    """The items, by name. Those that the bundle carries are opened and looked into."""
    manifest = bundle.manifest
    items = {file.path: _added_item(file) for file in manifest.added}
    with listener.progress("Looking inside", manifest.carried_size) as advance:
        for environment in manifest.environments:
            for package in environment.packages:
                if key_of(package, manifest) not in items:
                    with listener.working_on(package.file):
                        items[key_of(package, manifest)] = _package_item(package, environment, bundle, advance)
    return sorted(items.values(), key=lambda item: (item.name.lower(), item.key))


def _added_item(file: File) -> Item:
    return Item(key=file.path, name=file.name, version="", role=_ADDED_FILE, file=file, why="added by the requester")


def _package_item(package: Package, environment: Environment, bundle: Bundle, advance: Advance) -> Item:
    manifest = bundle.manifest
    chain = compare.chains(environment, package.name)[0]
    item = Item(
        key=key_of(package, manifest),
        name=package.name,
        version=package.version,
        role=ROLES[package.role],
        file=manifest.by_path[package.file],
        plain_files={inner.name: manifest.by_path[inner.file] for inner in package.contents},
        licence=licence(package.license),
        why=" \u2192 ".join(link.name for link in chain) if len(chain) > 1 else _asker_of(package),
        inspection=inspect_package(package, bundle),
        model=package.model,
    )
    advance(item.carried_size)
    return item


def _asker_of(package: Package) -> str:
    return f"{THE_JOB} downloads it" if THE_JOB in package.required_by else "requested"
