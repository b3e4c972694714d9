"""What the PyTorch index and PyPI have of torch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import PurePosixPath

from packaging.version import Version

from bundler.catalog import backends, torch
from bundler.catalog.packages import packages
from bundler.errors import NoSolutionError, UsageError
from bundler.net.client import Client
from bundler.net.index import IndexFile
from bundler.torch_rules.torch_source import stated_build
from maintain.catalog.pages import Pages
from maintain.catalog.wheels import Wheel, read_wheel, version_in

Where = tuple[str, str]  # a platform and a backend

# torchvision and torchaudio are uploaded within a day or two of the torch that they are for.
_COMPANIONS_FOLLOW_WITHIN = timedelta(days=3)


class OnIndex:
    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self.backends = {backend for backend in pages.backends() if pages.paths(backend, "torch")}
        if not self.backends:
            raise UsageError(
                "the index lists no torch for any backend", hint="--index takes the folder that holds cpu/"
            )
        self.releases: dict[str, dict[Where, list[Wheel]]] = defaultdict(dict)
        for backend in self.backends:
            for wheel in self._wheels_of(backend):
                self.releases[wheel.release].setdefault((wheel.platform, backend), []).append(wheel)

    def _wheels_of(self, backend: str) -> Iterator[Wheel]:
        """A page also lists files that belong to no backend, and builds under longer labels, like cpu.cxx11.abi."""
        for path in map(PurePosixPath, self._pages.paths(backend, "torch")):
            wheel = read_wheel(path.name)
            if not wheel:
                continue
            is_cpu_only = backend == "cpu" and not wheel.platform.startswith(("linux-x86_64", "windows"))
            if wheel.label == backend or (not wheel.label and (path.parent.name == backend or is_cpu_only)):
                yield wheel

    def projects_without_a_route(self) -> list[str]:
        """Those built for a backend. The index also has copies of NumPy and the like, which need none."""
        names: set[str] = set()
        for backend in sorted(self.backends):
            for name in self._pages.projects(backend) - names:
                if not packages().route(name) and self._has_labelled_wheel(backend, name):
                    names.add(name)
        return sorted(names)

    def _has_labelled_wheel(self, backend: str, name: str) -> bool:
        versions = (version_in(PurePosixPath(path).name) for path in self._pages.paths(backend, name))
        return any(version and backends.of_label(version.local) for version in versions)


class OnPypi:
    def __init__(self, client: Client, url: str) -> None:
        self._client = client
        self._url = url.rstrip("/")
        self._entries = {entry.filename: entry for entry in self._page("torch")}
        self.releases: dict[str, list[Wheel]] = defaultdict(list)
        for wheel in filter(None, map(read_wheel, self._entries)):
            self.releases[wheel.release].append(wheel)

    def _page(self, name: str) -> list[IndexFile]:
        return [entry for entry in self._client.page(f"{self._url}/{name}/") if entry.yanked is None]

    def wheels(self, release: str, platform: str) -> list[Wheel]:
        return [wheel for wheel in self.releases.get(release, []) if wheel.platform == platform]

    def backend_of(self, wheel: Wheel) -> str:
        """Only the wheel's own version.py says which build it is."""
        backend = stated_build(self._client.wheels.read(self._entries[wheel.filename].link, "torch/version.py") or b"")
        if not backend:
            raise NoSolutionError(f"{wheel.filename} does not say which build it is", hint="add the release by hand")
        return backend

    def release_row(self, release: str) -> dict[str, str]:
        day = self._first_days("torch").get(Version(release))
        if not day:
            raise NoSolutionError(f"{self._url} gives no date for torch {release}", hint="give --pypi one that does")
        companions = {name: self._newest_by(name, day + _COMPANIONS_FOLLOW_WITHIN) for name in torch.COMPANIONS}
        return {"torch": release, **companions, "date": day.isoformat()}

    def _newest_by(self, name: str, last_day: date) -> str:
        versions = [version for version, day in self._first_days(name).items() if day <= last_day]
        if not versions:
            raise NoSolutionError(f"{self._url} has no {name} from before {last_day}", hint="give another --pypi")
        return str(max(versions))

    def _first_days(self, name: str) -> dict[Version, date]:
        days: dict[Version, date] = {}
        for entry in self._page(name):
            version = version_in(entry.filename)
            if version and entry.uploaded:
                day = date.fromisoformat(entry.uploaded[: len("2026-01-01")])
                days[version] = min(day, days.get(version, day))
        return days
