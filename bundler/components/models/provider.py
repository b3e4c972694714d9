"""The provider of models and checkpoints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING

from bundler.archive.names import portable
from bundler.components import plain_files
from bundler.components.downloaded import DownloadedFile
from bundler.components.models import checkpoints, choice, loaders
from bundler.components.models.model import Model, with_small_files
from bundler.components.models.notes import notes_on
from bundler.components.models.repository import HubRepository, Reference, parse_reference
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.components.provider import Instructions, Provider
from bundler.errors import UsageError
from bundler.format.components import preset
from bundler.format.manifest import Environment, InnerFile, Manifest, Package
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
        asked = [*chain.from_iterable(map(_parts_of, self._models)), *self._checkpoints]
        base = self._settled.base_of(planned.backend, planned.target)
        planned = plain_files.with_parts(planned, asked, base, [ROLE, checkpoints.ROLE])
        self._add_notes(planned)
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

    def _add_notes(self, planned: PlannedEnvironment) -> None:
        notes = self._services.notes
        carried_models = {part.package.name for part in planned.having(ROLE)}
        wheels = {part.package.name: part for part in planned.having("wheel")}
        for model in self._models:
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

        return Hub(self._services)

    @cached_property
    def _models(self) -> list[Model]:
        """Listed once, however many environments and plans there are."""
        request, client = self._settled.request, self._services.client
        repositories = [self._repository(reference) for reference in self._references()]
        if unmatched := _unmatched(request.model_include, repositories):
            hint = "a pattern is for the whole path inside a model, like 'onnx/*' or '*.gguf'; quote it for the shell"
            raise UsageError(f"--model-include {unmatched[0]!r} matches no file of any --model", hint=hint)
        for pattern in _unmatched(request.model_exclude, repositories):
            self._services.notes.warn("models", f"--model-exclude {pattern!r} matches no file of any --model")

        models = []
        for repository in repositories:
            chosen = choice.choose(
                repository.name, list(repository.files), request.model_include, request.model_exclude
            )
            if not chosen:
                raise UsageError(f"no file of {repository.name} is left to carry", hint="check --model-exclude")
            with self._hub.explaining_refusals(Reference(repository.name, repository.commit)):
                download = partial(with_small_files, repository, chosen, client)
                models.append(client.prefetcher.once(("model", repository.name, repository.commit), download))
        return models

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


def _parts_of(model: Model) -> list[PackagePart]:
    repository = model.repository
    package = Package(
        repository.name,
        repository.commit,
        role=ROLE,
        requested=True,
        license=repository.license,
        model=repository.facts,
    )
    return plain_files.parts_of(package, {InnerFile(path): link for path, link in model.files.items()})


def _unmatched(patterns: Sequence[str], repositories: Sequence[HubRepository]) -> list[str]:
    def is_matched(pattern: str) -> bool:
        return any(choice.matching(pattern, repository.name, repository.files) for repository in repositories)

    return [pattern for pattern in patterns if not is_matched(pattern)]
