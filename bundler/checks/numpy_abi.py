"""Holds NumPy below 2 beside a wheel that was compiled for NumPy 1.

Such a wheel does not import beside NumPy 2, and most were published too early to say so in their requirements. What a
module was compiled for shows in the text that NumPy's headers put into it.
"""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.archive.members import refusing
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import PlannedFiles
from bundler.checks.modules import module_at, site_path
from bundler.components.wheels.adjustments import Adjustment
from bundler.components.wheels.releases import day_of
from bundler.errors import BundleError
from bundler.events import Note
from bundler.format.manifest import AnyManifest, Environment, Package
from bundler.net.cache import Cache
from bundler.target import pep508

# From `import_array` in numpy/__multiarray_api.h. Every NumPy has the first, and only NumPy 2 has the second.
_USES_C_API = b"module compiled against ABI version"
_FOR_NUMPY_2 = b"numpy._core._multiarray_umath"
_LAST_NUMPY_1 = "1.26.4"
# Half a year after NumPy 2. A later wheel is taken at its word, which saves reading its modules.
_STATES_ITS_NUMPY_FROM = date(2025, 1, 1)
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class NumpyAbiCheck:
    cache: Cache
    force: bool
    may_adjust: bool  # a lock is taken as it is

    def __call__(self, manifest: AnyManifest, files: PlannedFiles) -> Iterator[Note]:
        for environment in manifest.environments:
            numpy = next((wheel for wheel in environment.having("wheel") if wheel.name == "numpy"), None)
            if not numpy or Version(numpy.version).major < 2:
                continue
            for wheel in _candidates(environment, files):
                is_new = any(files.manifest.by_path[each.file].carried for each in (wheel, numpy))
                try:
                    is_for_numpy_1 = self._is_for_numpy_1(wheel, files)
                except BundleError:
                    if files.manifest.by_path[wheel.file].carried:
                        raise
                    continue  # a file of the base's may be gone from the index by now
                if is_for_numpy_1:
                    yield self._warn_or_fail(wheel, numpy, environment, files, is_new=is_new)

    def _is_for_numpy_1(self, wheel: Package, files: PlannedFiles) -> bool:
        sha256 = files.sha256_of(wheel)
        key = f"the NumPy that {sha256} was compiled for"
        answer = self.cache.recall(key) if sha256 else None
        if not answer:
            with files.zip_of(wheel) as archive, refusing(wheel.file):
                answer = str(_compiled_for(archive)).encode()
            if sha256:
                self.cache.remember(key, answer)
        return answer == b"1"

    def _warn_or_fail(
        self, wheel: Package, numpy: Package, environment: Environment, files: PlannedFiles, *, is_new: bool
    ) -> Note:
        """Where NumPy cannot be held back, only a wheel that the user named is sure to be imported.

        A pair that is installed already is no reason to refuse an update.
        """
        what = f"{wheel.name} {wheel.version} was compiled for NumPy 1"
        error = f"it does not import beside numpy {numpy.version}"
        cure = f"take a newer {wheel.name}, or numpy<2"
        hint = f"{cure}; --force carries the plan as it is"
        limit = Adjustment("numpy<2", what)
        is_untried = self.may_adjust and limit not in files.adjustments.of(environment)
        if self.force or not (is_new and (is_untried or wheel.requested)):
            return Note(wheel.name, f"{what}: {error}; {cure}", warning=True)
        raise FailedCheckError(Failure(environment, what, error, hint, fixes=(limit,) if is_untried else ()))


def _candidates(environment: Environment, files: PlannedFiles) -> Iterator[Package]:
    """The compiled wheels that may be for NumPy 1."""
    for wheel in environment.having("wheel"):
        if wheel.file.endswith("-any.whl") or not _asks_for_numpy_1(wheel):
            continue
        link = files.links[wheel.file]
        published = day_of(link.uploaded)
        if (link.url or link.path) and (not published or published < _STATES_ITS_NUMPY_FROM):
            yield wheel


def _asks_for_numpy_1(wheel: Package) -> bool:
    """Whether it needs NumPy, and the last release of NumPy 1 would do."""
    requirements = map(pep508.parse, wheel.requires)
    on_numpy = [requirement for requirement in requirements if canonicalize_name(requirement.name) == "numpy"]
    return bool(on_numpy) and all(pep508.allows(requirement, _LAST_NUMPY_1) for requirement in on_numpy)


def _compiled_for(archive: zipfile.ZipFile) -> int | None:
    """The major version, by the smallest of a wheel's compiled modules that uses NumPy's C API. None if none does."""
    compiled = [member for member in archive.infolist() if member.filename.endswith((".so", ".pyd"))]
    for member in sorted(compiled, key=lambda member: member.file_size):
        if module_at(site_path(member.filename)):
            found = _texts_in(archive, member)
            if _USES_C_API in found:
                return 2 if _FOR_NUMPY_2 in found else 1
    return None


def _texts_in(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> set[bytes]:
    """Which of NumPy's two texts it holds. Chunks overlap, since a text may lie across two."""
    texts = (_USES_C_API, _FOR_NUMPY_2)
    found: set[bytes] = set()
    window = b""
    with archive.open(member) as stream:
        while len(found) < len(texts) and (chunk := stream.read(_CHUNK_BYTES)):
            window = window[-max(map(len, texts)) :] + chunk
            found.update(each for each in texts if each in window)
    return found
