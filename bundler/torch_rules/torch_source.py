"""Where the torch family comes from, and which of the files there are the build that was asked for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from bundler.catalog import backends, torch
from bundler.catalog.packages import packages
from bundler.errors import NoSolutionError
from bundler.format.manifest import Environment
from bundler.net.client import Client
from bundler.net.failures import AbsentError
from bundler.net.index import Entry
from bundler.net.link import Link
from bundler.request.sources import Sources
from bundler.request.want import Want
from bundler.system import text
from bundler.target.model import Target
from bundler.torch_rules import fitting

LABELLED = ("torch", *torch.COMPANIONS)
COMMAND = "bundle fetch {}"


def stated_build(version_py: bytes) -> str | None:
    """The backend that torch/version.py says it is."""
    source = text.decode(version_py)

    def value(name: str) -> str | None:
        match = re.search(rf"""(?m)^{name}\s*(?::[^=\n]*)?=\s*['"]([^'"]+)['"]""", source)
        return match[1] if match else None

    if not value("__version__"):
        return None
    if label := backends.of_label((value("__version__") or "").partition("+")[2]):
        return label
    if cuda := value("cuda"):
        return backends.parse(cuda)
    return backends.parse(f"rocm{value('rocm') or value('hip')}") or ("xpu" if value("xpu") else "cpu")


class TorchSource:
    """PyPI, or whichever general index stands for it."""

    name = "pypi"

    def __init__(
        self, client: Client, sources: Sources, backend: str, target: Target, *, stand_in: bool = False
    ) -> None:
        """With *stand_in*, PyPI's wheel of a release speaks for the index's, to learn which one suits the request."""
        self._client, self._sources = client, sources
        self.backend, self.target, self._stand_in = backend, target, stand_in

    def describe(self) -> str:
        return "the package index"

    def entries(self, name: str) -> list[Entry] | None:
        """The files of a family member, or ``None`` to ask the general index."""
        return [] if packages().is_index_only(name) else None

    def is_ours(self, name: str, version: Version, entry: Entry) -> bool:
        """Labels that merely begin with the backend sort above it, so a label must match exactly."""
        if name in LABELLED:
            return version.local in (None, self.backend)
        return backends.of_label(version.local) in (None, self.backend)

    def misfit(self, version: Version) -> str | None:
        build = torch.find(version, self.backend, self.target.platform)
        return "; ".join(misfit.reason for misfit in build.misfits(self.target)) or None if build else None

    def objection(self, version: Version, link: Link, pinned: bool) -> str | None:
        """Why this torch wheel will not do."""
        if version.local:
            return self.misfit(version)
        if version.public in torch.versions():
            build = torch.find(version, self.backend, self.target.platform)
            if not (build and (build.on_pypi or self._stand_in)):
                return f"PyPI's wheel of it is not the {self.backend} build"
            return self.misfit(version)
        if version < Version(min(torch.versions(), key=Version)) and not pinned:
            return "it is older than the catalog, so it must be pinned"
        actual = stated_build(self._client.wheels.read(link, "torch/version.py") or b"")
        return None if actual == self.backend else f"PyPI's wheel of it is the {actual or 'unknown'} build"

    def is_final(self, version: Version) -> bool:
        """Whether the wheel chosen here is the real thing, and not a stand-in."""
        build = torch.find(version, self.backend, self.target.platform)
        return not build or build.on_pypi or bool(version.local)


class IndexSource(TorchSource):
    """The PyTorch index, or a copy of it."""

    name = "pytorch"

    def _roots(self) -> list[str]:
        """The addresses that may be this backend's index, in the order to try."""
        sources, channel = self._sources, self._sources.channel
        beside_page = [url.rpartition("/")[0] for url in sources.torch_pages]
        root = sources.torch_index or next(iter(beside_page), packages().torch_index)
        backend, its_channel = backends.in_url(root)
        if backend or root.endswith("/simple"):
            return [root]
        below = "/".join([root, *([] if its_channel or channel == "release" else [channel]), self.backend])
        return [below, root] if sources.torch_index and not root.endswith("/whl") and not its_channel else [below]

    def describe(self) -> str:
        return self._client.session.redact(self._roots()[0])

    def entries(self, name: str) -> list[Entry]:
        client = self._client
        found = [entry for url in self._sources.torch_pages for entry in client.page(url)]
        for root in self._roots():
            # It answers 403 for what it lacks, and normalises nothing: the trailing slash matters.
            with suppress(AbsentError):
                return client.page(f"{root}/{name}/") + found
        return found

    def is_ours(self, name: str, version: Version, entry: Entry) -> bool:
        if version.local or name not in LABELLED:
            return super().is_ours(name, version, entry)
        # Files in the index's root are listed on every backend's page, and some wheels have no label at all.
        folder = unquote(urlsplit(entry.link.url or "").path).rpartition("/")[0].rpartition("/")[2]
        if backends.LABEL.fullmatch(folder):
            return folder == self.backend
        if self.backend == "cpu":
            return self.target.os == "macos" or self.target.cpu == "aarch64"
        return folder not in ("whl", "test", "nightly") and self.target.cpu == "aarch64"

    def objection(self, version: Version, link: Link, pinned: bool) -> str | None:
        return self.misfit(version)

    def is_final(self, version: Version) -> bool:
        return True


def _refuse_from_catalog(sources: Sources, backend: str, target: Target, wants: Sequence[Want]) -> None:
    """Refuse, before any request, what the catalog knows cannot work."""
    everything = torch.builds(target.platform)
    wanted = [build for build in everything if all(_admits(want, build) for want in wants)]
    ours = [build for build in wanted if build.backend == backend]
    pinned_known = any(want.pin and want.pin.partition("+")[0] in torch.versions() for want in wants)
    live = torch.may_have_newer(backend, target.platform)
    if ours and all(build.misfits(target) for build in ours):
        too_new = text.numbers(target.python or "") > max(text.numbers(python) for python in ours[0].pythons)
        only_python = [misfit.subject for misfit in ours[0].misfits(target)] == ["python"]
        if not (live and too_new and only_python and not pinned_known):
            suggestions = wanted if any(not build.misfits(target) for build in wanted) else everything
            raise fitting.refusal(backend, ours, target, suggestions, COMMAND)
    if ours or live or sources.torch_index:
        return
    known = [build.version for build in everything if build.backend == backend]
    if not known:
        raise fitting.never_built(backend, target, torch.builds, COMMAND)
    if wanted:
        others = dict.fromkeys(build.backend for build in wanted if build.version == wanted[0].version)
        raise NoSolutionError(
            f"{backend} has no torch that meets {text.listing(map(str, wants))}",
            f"{backend} was built for torch {known[-1]} to {known[0]}",
            f"torch {wanted[0].version} was built for {text.listing(others)}",
            hint="change the backend or the pin; `bundle list` shows what exists",
        )


def _admits(want: Want, build: torch.Build) -> bool:
    return want.allows(Version(f"{build.version}+{build.backend}")) or want.allows(Version(build.version))


def wanted_builds(wants: Sequence[Want], target: Target) -> list[torch.Build]:
    """The known builds that the user's own requirements on torch allow."""
    on_torch = [want for want in wants if want.name == "torch" and want.applies(target)]
    return [build for build in torch.builds(target.platform) if all(_admits(want, build) for want in on_torch)]


def sources_to_try(
    client: Client,
    sources: Sources,
    backend: str,
    target: Target,
    wants: Sequence[Want],
    *,
    forced: str,
    base: Environment | None,
) -> list[TorchSource]:
    """A later one is used only when the one before it was a stand-in, or had nothing that suits.

    *forced* is the value of `--source`.
    """
    on_torch = [want for want in wants if want.name == "torch"]
    pypi, index = TorchSource(client, sources, backend, target), IndexSource(client, sources, backend, target)
    if sources.channel != "release":
        if forced == "pypi":
            raise NoSolutionError(f"PyPI has no {sources.channel} builds of torch", hint="leave out `--source pypi`")
        return [index]
    _refuse_from_catalog(sources, backend, target, on_torch)
    labelled = any("+" in (want.pin or "") and packages().in_family(want.name) for want in wants)
    if forced == "pypi" or not (sources.indexes or sources.torch_index or sources.torch_pages):
        return [pypi]
    if forced == "pytorch" or sources.torch_index or labelled:
        return [index]
    ours = [build for build in wanted_builds(wants, target) if build.backend == backend and not build.misfits(target)]
    if not ours:
        return [pypi, index]  # a release or backend that the catalog does not know
    if all(build.on_pypi for build in ours):
        usual = [pypi]
    else:
        usual = (
            [TorchSource(client, sources, backend, target, stand_in=True), index]
            if any(build.on_pypi for build in ours)
            else [index]
        )
    kept = [{"pypi": pypi, "pytorch": index}[base.source]] if base and base.source in ("pypi", "pytorch") else []
    old = [package.version for package in base.packages if package.name == "torch"] if base else []
    still_wanted = old and all(want.allows(Version(old[0])) for want in on_torch)
    return kept + [source for source in usual if source not in kept] if still_wanted else usual
