"""Finds the candidates for an R package, in a CRAN-like repository and among the user's local files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bundler.catalog import archives
from bundler.components.r import cran
from bundler.components.r.cran import CranFolder, RCandidate
from bundler.components.r.description import Description, read_description
from bundler.components.r.local import LocalPackages
from bundler.errors import NetworkError
from bundler.net import urls
from bundler.net.client import Client
from bundler.net.failures import AbsentError, UnreachableError
from bundler.net.link import Link
from bundler.request.services import Notes
from bundler.system import text
from bundler.target.model import Target


class RRepository:
    def __init__(
        self, url: str | None, local: LocalPackages, target: Target, client: Client, notes: Notes, *, use_index: bool
    ) -> None:
        """Without *use_index*, only local files count."""
        self._client = client
        self._notes = notes
        self._local = local
        self._root = self._client.session.admit(url or archives.default_cran()).rstrip("/").removesuffix("/src/contrib")
        self._binaries: CranFolder | None = None
        self.failure: NetworkError | None = None  # why the repository could not be read
        self.is_unreachable = not use_index
        if use_index:
            try:
                self._source = cran.source_folder(self._client, self._root, target)
                self._binaries = cran.binary_folder(self._client, self._root, target)
            except NetworkError as error:
                if not (local.folders or isinstance(error, UnreachableError)):
                    raise
                self.failure = error
                self.is_unreachable = True
        if self.is_unreachable:
            self._source = CranFolder(f"{self._root}/src/contrib", ".tar.gz", local.saved_index(), target)

    @property
    def host(self) -> str:
        return urls.host(self._root)

    @property
    def names(self) -> list[str]:
        return self._source.names

    def candidates(self, name: str) -> Iterator[RCandidate]:
        """Best first."""
        listed = (self._binaries.candidates(name) if self._binaries else []) + self._source.candidates(name)
        # A file that the index lists is found by its hash, which also tells whether it arrived whole.
        listed_files = {candidate.link.filename for candidate in listed if candidate.link.other_hashes}
        local_files = (
            candidate for candidate in self._local.candidates(name) if candidate.link.filename not in listed_files
        )
        if self.is_unreachable:
            yield from (candidate for candidate in listed if self._client.locate(candidate.link).path)
            yield from local_files
            yield from listed
        else:
            yield from listed
            yield from local_files

    def archived(self, name: str, version: str) -> RCandidate | None:
        """An old release is in no index, so its own DESCRIPTION must say what it needs."""
        link = self._client.locate(self._source.archived(name, version))
        if self.is_unreachable and not link.path:
            # Only an index can tell that the release is an old one, and so lies at this address.
            return RCandidate(self._without_file(name, version), link) if self.names else None
        try:
            return RCandidate(read_description(self._client.downloader.verified(link).path, link.filename), link)
        except AbsentError:
            return None

    def _without_file(self, name: str, version: str) -> Description:
        """As much as is known of a release that has yet to be downloaded by hand."""
        imports = archives.r_torch_imports(version) if name == "torch" else ()
        if not imports:
            self._notes.warn(
                name, f"what {name} {version} needs is not known until its file is available; then run again"
            )
        compiles = "yes" if imports else "no"
        return Description(
            {"Package": name, "Version": version, "Imports": ", ".join(imports), "NeedsCompilation": compiles}
        )

    def missing_files_error(self, links: Sequence[Link]) -> NetworkError:
        """The refusal for files that a saved index lists, and that are not on this host."""
        return NetworkError(
            f"{self.host} cannot be asked, and not every R package is on this host",
            *(link.url or link.filename for link in links),
            hint="with a browser, save each of these into the --find-links folder",
        )

    def missing_packages_error(self, names: list[str]) -> NetworkError:
        """The refusal for packages that are neither local files nor in a saved index."""
        failure = [self.failure.what, *self.failure.why] if self.failure else []
        return NetworkError(
            f"the R packages {text.listing(names)} are not on this host, and {self.host} cannot be asked",
            *failure,
            *(f"{name}: {self._root}/web/packages/{name}/index.html" for name in names),
            hint=f"with a browser, save {self._source.url}/PACKAGES.gz into a folder; then "
            "`--find-links FOLDER --dry-run` lists every file to save beside it",
        )
