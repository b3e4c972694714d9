"""renv.lock: the exact R packages of a project, with its R and its repositories."""

from __future__ import annotations

import re

from bundler.errors import UsageError
from bundler.request.bad_lines import BadLine, bad_lines_error
from bundler.request.inputs import Stated
from bundler.request.readers.reader import InputFile, Language, Reader, Reading
from bundler.request.readers.table import Table, parse_json

# What renv calls CRAN itself, and Posit's copies of it, whatever the lock's own list of repositories says.
_NAMES_FOR_CRAN = ("", "CRAN", "RSPM", "P3M", "PPM")


class RenvLockReader(Reader):
    language = Language.R

    def recognises(self, file: InputFile) -> bool:
        return file.is_named("renv.lock") or (file.has(r'\s*"R"\s*:') and file.has(r'\s*"Packages"\s*:'))

    def read(self, file: InputFile, reading: Reading) -> None:
        document, inputs = parse_json(file.content, file.path), reading.inputs
        packages = document.table("Packages")
        if not packages:
            raise UsageError(f"{file.path} lists no packages", hint="run renv::snapshot() in the project")
        repositories = {entry.text("Name"): entry.text("URL") for entry in document.table("R").tables("Repositories")}
        names = [name for name in repositories if name.upper() in _NAMES_FOR_CRAN] or list(repositories)
        cran_name = names[0] if names else ""
        cran_url = repositories.get(cran_name, "")

        problems = []
        for name in packages:
            package = packages.table(name)
            version = package.required_text("Version")
            if place := _place_other_than(package, (cran_name, cran_url)):
                problems.append(
                    f"{file.path}: {name} {version}: it comes from {place}, and fetch reads one CRAN-like repository; "
                    "take it out of the lock, and carry its tarball with --add"
                )
            elif not (re.fullmatch(r"[A-Za-z][A-Za-z0-9.]*", name) and re.fullmatch(r"[0-9][0-9.-]*", version)):
                raise packages.error(name, "is not an R package with its version")
            else:
                inputs.r_packages.append(f"{name}=={version}")
        if problems:
            raise bad_lines_error([BadLine(problem) for problem in problems])

        if cran_url:
            inputs.cran_url = Stated(cran_url, str(file.path))
        if r_version := document.table("R").text("Version"):
            inputs.target_defaults.setdefault("r_version", Stated(r_version, str(file.path)))


def _place_other_than(package: Table, cran: tuple[str, str]) -> str | None:
    """Where the package comes from, unless it is the repository with this name and URL."""
    source, repository = package.text("Source"), package.text("Repository")
    if source.lower() not in ("repository", "cran"):
        return source or "an unknown source"
    is_cran = repository.upper() in _NAMES_FOR_CRAN or repository.rstrip("/") in (cran[0], cran[1].rstrip("/"))
    return None if is_cran else repository
