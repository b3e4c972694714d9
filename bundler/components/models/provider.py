"""The provider of models and checkpoints."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from packaging.version import Version

from bundler.archive.names import portable
from bundler.components import plain_files
from bundler.components.downloaded import DownloadedFile
from bundler.components.models import checkpoints, choice, loaders
from bundler.components.models.model import Model, with_small_files
from bundler.components.models.notes import notes_on
from bundler.components.models.old_libraries import with_readable_weights
from bundler.components.models.repository import HubRepository, Reference, parse_reference
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.components.provider import Instructions, Provider
from bundler.errors import BundleError, UsageError
from bundler.format.components import preset
from bundler.format.manifest import Environment, InnerFile, Manifest, Package
from bundler.net.failures import RefusedError
from bundler.net.link import Link
from bundler.request.model import Request
from bundler.request.services import Services
from bundler.target.model import Target

if TYPE_CHECKING:
    from bundler.components.models.hub import Hub

ROLE = "model"


class ModelsProvider(Provider):
    name = "models"
    stands_alone = True

    def __init__(self, settled: SettledRequest, services: Services) -> None:
        super().__init__(settled, services)
        if not any(component.needs_python for component in preset(settled.kind)):
            raise UsageError(
                f"models and checkpoints go into a Python environment, and a bundle of kind {settled.kind} has none",
                hint="carry the model's files with --add, or fetch the model into a bundle of its own",
            )

    @classmethod
    def is_asked_for(cls, request: Request) -> bool:
        return bool(request.model or request.checkpoint or request.model_include or request.model_exclude)

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        base = self._settled.base_of(planned.backend, planned.target)
        wheels = {part.package.name: part for part in planned.having("wheel")}
        versions = {name: Version(part.package.version) for name, part in wheels.items()}
        earlier = planned.having(ROLE) or (base.having(ROLE) if base else [])
        models = self._models(versions, earlier={part.package.name for part in earlier})

        named = {reference.name for reference in self._references}
        asked = []
        for model in models:
            asked += _parts_of(model, models, requested=model.name in named)
        planned = plain_files.with_parts(planned, [*asked, *self._checkpoints], base, [ROLE, checkpoints.ROLE])
        self._add_notes(models, planned, wheels)
        return planned

    def folder_for(self, part: PackagePart, target: Target) -> str:
        if part.package.role == checkpoints.ROLE:
            return "checkpoints"
        return plain_files.folder_of(part, f"models/{portable(part.package.name.replace('/', '--'))}")

    def relink(self, part: PackagePart, target: Target) -> Link:
        """A lock holds no token, so the user's own is looked up."""
        package, link = part
        client = self._services.client
        if package.model and link.url and not (link.path or client.downloader.cached(link)):
            hub = self._hub
            if package.model.gated:
                with hub.explaining_refusals(Reference(package.name, package.version)):
                    client.measured(link)
        return link

    def confirm(self, environment: Environment, downloads: Mapping[Package, DownloadedFile]) -> Environment:
        versions = {}
        for package, download in downloads.items():
            if package.role == checkpoints.ROLE:
                checkpoints.confirm(package, download, self._services.notes)
                versions[package] = download.verified.sha256[: checkpoints.VERSION_DIGITS]
        packages = [
            replace(package, version=versions.get(package, package.version)) for package in environment.packages
        ]
        return replace(environment, packages=tuple(packages))

    def instructions(self, manifest: Manifest) -> Instructions:
        names = [f"    {name}" for name in plain_files.names_in(manifest, ROLE)]
        if not names:
            return Instructions()
        return Instructions(closing=["", "Once installed, these models load by their names:", "", *names])

    def _add_notes(
        self, models: Sequence[Model], planned: PlannedEnvironment, wheels: Mapping[str, PackagePart]
    ) -> None:
        notes = self._services.notes
        carried_models = {part.package.name for part in planned.having(ROLE)}
        for model in models:
            for note in notes_on(model, carried_models):
                notes.add(note)
            # With no wheels, it is meant for an environment that this plan knows nothing of.
            for problem in loaders.problems(model, wheels, self._services.client.downloader) if wheels else ():
                notes.warn(model.name, problem)

    @cached_property
    def _checkpoints(self) -> list[PackagePart]:
        return checkpoints.plan(self._settled.request.checkpoint, self._services.client, self._services.notes)

    @cached_property
    def _hub(self) -> Hub:
        from bundler.components.models.hub import Hub

        return Hub(self._services.client.session, self._services.notes)

    def _models(self, versions: Mapping[str, Version], earlier: Collection[str]) -> list[Model]:
        """Those named, and the base models of adapters unless an *earlier* bundle has them."""
        request = self._settled.request
        repositories = [self._repository(reference) for reference in self._references]
        models = []
        for repository in repositories:
            model = self._model(repository, versions)
            if not model.files:
                raise UsageError(f"no file of {repository.name} is left to carry", hint="check --model-exclude")
            models.append(model)

        for model in models:  # which grows, since a base model may be an adapter in its turn
            reference = model.base_model
            if not reference or reference.name in (*earlier, *(other.name for other in models)):
                continue
            if base_model := self._base_model(model.name, reference, versions):
                models.append(base_model)

        repositories = [model.repository for model in models]
        if unmatched := _unmatched(request.model_include, repositories):
            hint = "a pattern is for the whole path inside a model, like 'onnx/*' or '*.gguf'; quote it for the shell"
            raise UsageError(f"--model-include {unmatched[0]!r} matches no file of any --model", hint=hint)
        for pattern in _unmatched(request.model_exclude, repositories):
            self._services.notes.warn("models", f"--model-exclude {pattern!r} matches no file of any --model")
        return [model for model in models if model.files]

    def _base_model(self, adapter: str, stated: Reference, versions: Mapping[str, Version]) -> Model | None:
        """None, with a warning, if the hub does not give it out. A fault of the network is raised."""
        notes, relation = self._services.notes, f"{adapter} is an adapter for {stated.name}"
        try:
            # Anybody can publish an adapter, so the name is checked as one that was typed.
            reference = parse_reference(f"{stated.name}@{stated.revision}", self._hub.endpoint)
        except UsageError:
            notes.warn(adapter, f"{relation}, which is no name on the hub: add the model that it adapts with --model")
            return None
        try:
            model = self._model(self._repository(reference), versions)
        except BundleError as error:
            if not isinstance(error.__cause__, RefusedError):
                raise
            notes.warn(adapter, f"{relation}, which the bundle lacks: {error.what}; {error.hint}")
            return None
        if model.files:
            notes.tell(adapter, f"carried {model.name}: {relation}; --model-exclude '{model.name}:*' leaves it out")
        else:
            notes.warn(adapter, f"{relation}, which --model-exclude leaves out")
        return model

    def _model(self, repository: HubRepository, versions: Mapping[str, Version]) -> Model:
        """With the files that suit wheels of these *versions*."""
        request, client = self._settled.request, self._services.client
        name, paths = repository.name, list(repository.files)
        excluded = choice.matching_any(request.model_exclude, name, paths)
        included = choice.matching_any(request.model_include, name, paths)
        offered = [path for path in paths if path not in excluded]
        chosen = choice.choose(name, paths, request.model_include, request.model_exclude)
        chosen = with_readable_weights(repository, chosen, offered, included, versions, self._services.notes)
        with self._hub.explaining_refusals(Reference(name, repository.commit)):
            download = partial(with_small_files, repository, chosen, client)
            return client.prefetcher.once(("model", name, repository.commit, *chosen), download)

    @cached_property
    def _references(self) -> list[Reference]:
        references: dict[str, Reference] = {}
        for words in self._settled.request.model:
            reference = parse_reference(words, self._hub.endpoint)
            earlier = references.setdefault(reference.name.lower(), reference)
            if earlier != reference:
                raise UsageError(
                    f"{reference.name} is named twice, with another revision or spelling",
                    hint="an environment holds one revision of a model: leave one out",
                )
        return list(references.values())

    def _repository(self, reference: Reference) -> HubRepository:
        def ask() -> HubRepository:
            self._services.notes.listener.step(f"Listing {reference.name}")
            return self._hub.repository(reference)

        return self._services.client.prefetcher.once(reference, ask)


def _parts_of(model: Model, models: Sequence[Model], *, requested: bool) -> list[PackagePart]:
    adapters = [other.name for other in models if other.base_model and other.base_model.name == model.name]
    repository = model.repository
    package = Package(
        repository.name,
        repository.commit,
        role=ROLE,
        required_by=tuple(adapters),
        requested=requested,
        license=repository.license,
        model=repository.facts,
    )
    return plain_files.parts_of(package, {InnerFile(path): link for path, link in model.files.items()})


def _unmatched(patterns: Sequence[str], repositories: Sequence[HubRepository]) -> list[str]:
    def is_matched(pattern: str) -> bool:
        return any(choice.matching(pattern, repository.name, repository.files) for repository in repositories)

    return [pattern for pattern in patterns if not is_matched(pattern)]
