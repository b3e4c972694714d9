"""The provider of models, datasets and checkpoints: those that are named, and those that the job downloads."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from packaging.version import Version

from bundler.archive.names import portable
from bundler.components import plain_files
from bundler.components.downloaded import DownloadedFile
from bundler.components.job_downloads import CheckpointDownload, HubDownload
from bundler.components.models import checkpoints, choice, datasets, loaders
from bundler.components.models.listings import Listings
from bundler.components.models.model import Model
from bundler.components.models.notes import notes_on
from bundler.components.models.old_libraries import with_readable_weights
from bundler.components.models.repository import HubRepository, Reference, parse_reference
from bundler.components.models.used import UsedByJob
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.components.provider import Instructions, Provider
from bundler.errors import BundleError, UsageError
from bundler.format.components import preset
from bundler.format.manifest import Environment, Manifest, Package
from bundler.net.failures import RefusedError
from bundler.net.link import Link
from bundler.request.model import Request
from bundler.request.services import Services
from bundler.target.model import Target

ROLE = "model"
_ROLES = (ROLE, datasets.ROLE, checkpoints.ROLE)


class ModelsProvider(Provider):
    name = "models"

    def __init__(self, settled: SettledRequest, services: Services) -> None:
        super().__init__(settled, services)
        self._listings = Listings(services)
        if not any(component.needs_python for component in preset(settled.kind)):
            raise UsageError(
                f"models and checkpoints go into a Python environment, and a bundle of kind {settled.kind} has none",
                hint="carry the model's files with --add, or fetch the model into a bundle of its own",
            )

    @classmethod
    def is_asked_for(cls, request: Request) -> bool:
        return request.has_job or _names_any(request)

    @property
    def stands_alone(self) -> bool:
        return _names_any(self._settled.request)

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        base = self._settled.base_of(planned.backend, planned.target)
        wheels = {part.package.name: part for part in planned.having("wheel")}
        versions = {name: Version(part.package.version) for name, part in wheels.items()}
        earlier = planned.having(ROLE) or (base.having(ROLE) if base else [])
        models = self._models(versions, earlier={part.package.name for part in earlier})

        named_datasets = self._datasets()
        self._require_patterns_match([each.repository for each in (*models, *named_datasets)])
        models = [model for model in models if model.files]

        named = {reference.name for reference in self._references(ROLE)}
        asked = []
        for model in models:
            adapters = [other.name for other in models if other.base_model and other.base_model.name == model.name]
            asked += model.parts(adapters, requested=model.name in named)
        for dataset in named_datasets:
            asked += dataset.parts((), requested=True)
        planned = plain_files.with_parts(planned, [*asked, *self._checkpoints], base, _ROLES)
        self._add_notes(models, planned, wheels)

        used = UsedByJob(self._listings, self._services)
        for download in self._settled.adjustments_to(planned.environment, HubDownload):
            planned = plain_files.with_parts(planned, used.parts_for(download, planned), None, _ROLES)
        weights = [each.body for each in self._settled.adjustments_to(planned.environment, CheckpointDownload)]
        return plain_files.with_parts(planned, checkpoints.for_job(weights, self._services.notes), None, _ROLES)

    def folder_for(self, part: PackagePart, target: Target) -> str:
        if part.package.role == checkpoints.ROLE:
            return "checkpoints"
        return plain_files.folder_of(part, f"{part.package.role}s/{portable(part.package.name.replace('/', '--'))}")

    def relink(self, part: PackagePart, target: Target) -> Link:
        """A lock holds no token, so the user's own is looked up."""
        package, link = part
        client = self._services.client
        if package.model and link.url and not (link.path or client.downloader.cached(link)):
            hub = self._listings.hub
            if package.model.gated:
                with hub.explaining_refusals(Reference(package.name, package.version, package.role)):
                    client.measured(link)
        return link

    def find_again(self, part: PackagePart, environment: Environment) -> Link | None:
        package, link = part
        if not package.model:
            return None
        reference = Reference(package.name, package.version, package.role)
        return replace(link, url=self._listings.hub.url_of(reference, package.version, package.contents[0].name))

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
        names += [f"    {name}" for name in plain_files.names_in(manifest, datasets.ROLE)]
        if not names:
            return Instructions()
        return Instructions(closing=["", "Once installed, these load by their names:", "", *names])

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

    def _models(self, versions: Mapping[str, Version], earlier: Collection[str]) -> list[Model]:
        """Those named, and the base models of adapters unless an *earlier* bundle has them."""
        repositories = [self._listings.of(reference) for reference in self._references(ROLE)]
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
        return models

    def _datasets(self) -> list[Model]:
        request, chosen_sets = self._settled.request, []
        for reference in self._references(datasets.ROLE):
            whole = self._listings.of(reference)
            repository, chosen = datasets.by_patterns(whole, request.model_include, request.model_exclude)
            if not chosen:
                raise UsageError(f"no file of {repository.name} is left to carry", hint="check --model-exclude")
            for note in datasets.notes_on(repository, chosen):
                self._services.notes.add(note)
            chosen_sets.append(self._listings.with_files(replace(repository, files=whole.files), chosen))
        return chosen_sets

    def _require_patterns_match(self, repositories: Sequence[HubRepository]) -> None:
        request = self._settled.request
        if unmatched := _unmatched(request.model_include, repositories):
            hint = "a pattern is for the whole path inside a model, like 'onnx/*' or '*.gguf'; quote it for the shell"
            raise UsageError(f"--model-include {unmatched[0]!r} matches no file of any --model or --dataset", hint=hint)
        for pattern in _unmatched(request.model_exclude, repositories):
            self._services.notes.warn(
                "models", f"--model-exclude {pattern!r} matches no file of any --model or --dataset"
            )

    def _base_model(self, adapter: str, stated: Reference, versions: Mapping[str, Version]) -> Model | None:
        """None, with a warning, if the hub does not give it out. A fault of the network is raised."""
        notes, relation = self._services.notes, f"{adapter} is an adapter for {stated.name}"
        try:
            # Anybody can publish an adapter, so the name is checked as one that was typed.
            reference = parse_reference(f"{stated.name}@{stated.revision}", self._listings.hub.endpoint)
        except UsageError:
            notes.warn(adapter, f"{relation}, which is no name on the hub: add the model that it adapts with --model")
            return None
        try:
            model = self._model(self._listings.of(reference), versions)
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
        request = self._settled.request
        name, paths = repository.name, list(repository.files)
        excluded = choice.matching_any(request.model_exclude, name, paths)
        included = choice.matching_any(request.model_include, name, paths)
        offered = [path for path in paths if path not in excluded]
        chosen = choice.choose(name, paths, request.model_include, request.model_exclude)
        chosen = with_readable_weights(repository, chosen, offered, included, versions, self._services.notes)
        return self._listings.with_files(repository, chosen)

    def _references(self, kind: str) -> list[Reference]:
        request = self._settled.request
        references: dict[str, Reference] = {}
        for words in request.model if kind == ROLE else request.dataset:
            reference = parse_reference(words, self._listings.hub.endpoint, kind)
            earlier = references.setdefault(reference.name.lower(), reference)
            if earlier != reference:
                raise UsageError(
                    f"{reference.name} is named twice, with another revision or spelling",
                    hint=f"an environment holds one revision of a {kind}: leave one out",
                )
        return list(references.values())


def _names_any(request: Request) -> bool:
    return bool(
        request.model or request.dataset or request.checkpoint or request.model_include or request.model_exclude
    )


def _unmatched(patterns: Sequence[str], repositories: Sequence[HubRepository]) -> list[str]:
    def is_matched(pattern: str) -> bool:
        return any(choice.matching(pattern, repository.name, repository.files) for repository in repositories)

    return [pattern for pattern in patterns if not is_matched(pattern)]
