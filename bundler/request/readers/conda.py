"""Translates conda's package specs into requirements on PyPI, for the readers of conda's formats."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from bundler.catalog import backends
from bundler.catalog import packages as catalog
from bundler.catalog.data import load
from bundler.request.inputs import BackendClue, PythonRange, Stated
from bundler.request.readers.reader import InputFile, LineError, Reading, names_listed
from bundler.request.requirement import Requirement

_SPEC = re.compile(r"(?:\S*::)?([A-Za-z0-9_][\w.-]*)\s*(.*)")
_BRACKETED = re.compile(r"""(\w+)\s*=\s*("[^"]*"|'[^']*'|[^,\]]*)""")
_SPACE_IN_VERSIONS = re.compile(r"\s*([,|])\s*|([<>=!~])\s+")
_CLAUSE = re.compile(r"(==|=|!=|<=|>=|<|>|~=)?(.+)")
_PYTHON_BUILD = re.compile(r"(^|_)(py|np[0-9]+py)|[0-9]py[0-9]")
_OVERRULE = "add `--source pytorch` or `--source pypi`, which comes before what the file says"


@dataclass(frozen=True)
class _Names:
    renamed: dict[str, str]
    longer_versions: tuple[str, ...]
    conda_only: tuple[str, ...]
    part_of_torch: tuple[str, ...]
    not_python: tuple[str, ...]
    python_after_all: tuple[str, ...]


@dataclass(frozen=True)
class CondaPackage:
    name: str
    versions: str  # in conda's spelling: =1.2 is any 1.2.x
    build: str
    origin: str
    marker: str = ""

    @classmethod
    def parse(cls, words: str, origin: str, marker: str = "") -> CondaPackage:
        """Parse name=1.2=build, name 1.2 build, name>=1,<2, channel::name or name[version='1']."""
        match = _SPEC.fullmatch(words.strip())
        if not match:
            raise LineError("not a conda package; write it like name=1.2")
        rest, _, brackets = match[2].partition("[")
        rest = _SPACE_IN_VERSIONS.sub(r"\1\2", rest.strip())
        versions, build, *_ = [*re.split(r"\s+|(?<=[\w*])=", rest), ""]
        if build and not versions.startswith("=="):
            versions = versions.removeprefix("=")  # with a build, it is exact
        for key, value in _BRACKETED.findall(brackets):
            if key == "version":
                versions = value.strip("'\"")
            elif key == "build":
                build = value.strip("'\"")
        return cls(match[1].lower(), versions, build, origin, marker)

    @property
    def series(self) -> str | None:
        """The major and minor version, if it allows only one."""
        match = re.fullmatch(r"=*([0-9]+\.[0-9]+)(\.[\w.*]*|\*)?", self.versions)
        return match[1] if match else None

    def __str__(self) -> str:
        return self.name + (f"={self.versions}" if self.versions[:1].isdigit() else self.versions)


def add_packages(
    packages: Sequence[CondaPackage], file: InputFile, reading: Reading, by_pip: Iterable[str] = ()
) -> None:
    """Add the Python packages, but for those in *by_pip*: conda installs the file's pip part over its own."""
    names, inputs = load(_Names, "conda-names.toml"), reading.inputs
    left_to_pip = set(by_pip)
    taken, not_python, not_needed, editable = [], [], [], []
    for package in packages:
        pypi_name = canonicalize_name(names.renamed.get(package.name, package.name))
        if package.name == "python":
            _add_python(package, file, reading)
        elif canonicalize_name(package.name) in reading.programs:
            continue
        elif package.build != "pypi_0" and _is_among(package.name, (*names.conda_only, *names.part_of_torch)):
            not_needed.append(package.name)
        elif package.build == "dev_0":
            editable.append(package.name)
        elif not _is_python(package, names):
            not_python.append(package.name)
        elif pypi_name not in left_to_pip:
            with reading.catch_errors(package.origin, str(package)):
                reading.add(_requirement(package, pypi_name, names), file.role)
                taken.append(package)

    if clue := _backend_clue(packages):
        inputs.backend_clues.append(clue)
    if from_conda := [package for package in taken if package.build != "pypi_0"]:
        renamed = [f"{each.name} is {names.renamed[each.name]}" for each in from_conda if each.name in names.renamed]
        remark = f"took conda's packages in {file.path.name} from PyPI: those are other builds of the same releases"
        inputs.remarks.append(f"{remark}, and {names_listed(renamed)} there" if renamed else remark)
    if not_needed:
        inputs.remarks.append(f"left out {names_listed(not_needed)}: wheels bring their own, or only conda needs them")
    if editable:
        inputs.warnings.append(
            f"left out {names_listed(editable)}, which `pip install -e` had put there from a folder: "
            "name the folder and add --build-sdists, or name the package if it is published"
        )
    if not_python:
        inputs.warnings.append(
            f"left out what is no Python package: {', '.join(sorted(not_python))}; "
            f"--with NAME carries one from conda-forge, as in `--with {_likeliest_program(not_python)}`"
        )


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _is_python(package: CondaPackage, names: _Names) -> bool:
    if package.name in names.renamed or package.name in names.python_after_all:
        return True
    # A whole build string, such as py311h64a7726_0, tells for certain.
    if re.search(r"[0-9]$", package.build) and "*" not in package.build:
        return bool(_PYTHON_BUILD.search(package.build))
    return not _is_among(package.name, names.not_python)


def _likeliest_program(names: Sequence[str]) -> str:
    return min(names, key=lambda name: (name not in ("ffmpeg", "git"), "lib" in name, name))


def _requirement(package: CondaPackage, pypi_name: str, names: _Names) -> Requirement:
    versions = package.versions
    if package.name in names.longer_versions and re.fullmatch(r"=*[0-9.]+", versions):
        versions = "=" + versions.lstrip("=")
    elif catalog.packages().in_family(pypi_name) and re.fullmatch(r"=[0-9]+(\.[0-9]+){2}", versions):
        versions = "=" + versions  # only a pin takes a torch that is older than the catalog, or a yanked companion
    advice = "" if package.build == "pypi_0" else f"if it is a program, carry conda's own with `--with {package.name}`"
    marker = Marker(package.marker) if package.marker else None
    return Requirement(pypi_name, _specifier(versions), marker=marker, origin=package.origin, advice=advice)


def _specifier(versions: str) -> SpecifierSet:
    if "|" in versions:
        raise LineError("a choice of versions has no spelling outside conda; keep one of them")
    clauses = []
    for words in versions.split(","):
        match = _CLAUSE.fullmatch(words)
        if not match or match[2] == "*":
            continue
        operator, version = match[1] or "==", match[2].rstrip("*").rstrip(".")
        is_prefix = (operator == "=" or match[2].endswith("*")) and re.fullmatch(r"[0-9.]+", version)
        operator = "==" if operator == "=" else operator
        if is_prefix and operator in ("==", "!="):
            version += ".*"
        clauses.append(operator + version)
    try:
        return SpecifierSet(",".join(clauses))
    except ValueError as error:
        raise LineError("that version has no spelling on PyPI; write the one that PyPI has") from error


def _add_python(package: CondaPackage, file: InputFile, reading: Reading) -> None:
    if package.series:
        reading.inputs.target_defaults.setdefault("python", Stated(package.series, str(file.path)))
        return
    with reading.catch_errors(package.origin, str(package)):
        alternatives = [_specifier(versions) for versions in package.versions.split("|")]
        reading.inputs.python_ranges.append(PythonRange(alternatives, str(file.path)))


def _backend_clue(packages: Sequence[CondaPackage]) -> BackendClue | None:
    by_name = {package.name: package for package in packages}

    def clue(backend: str | None, package: CondaPackage, cure: str | None) -> BackendClue:
        return BackendClue(lambda target: backend, f"{package.origin} ({package})", cure)

    for name in ("cpuonly", "pytorch-cpu"):
        if name in by_name:
            return clue("cpu", by_name[name], _OVERRULE)
    if (cuda := by_name.get("pytorch-cuda")) and cuda.series:
        return clue(backends.parse(cuda.series), cuda, _OVERRULE)

    # The rest say only what conda's build was made with, so a backend that the user names comes first.
    torch = by_name.get("pytorch") or by_name.get("pytorch-gpu")
    if not torch:
        return None
    if built_with := re.search(r"cuda[0-9]+\.[0-9]|cuda[0-9]{3}|cpu", torch.build):
        return clue(backends.parse(built_with[0]), torch, None)
    for name in ("cudatoolkit", "cuda-version", "cuda-toolkit", "cuda"):
        if (cuda := by_name.get(name)) and cuda.series:
            return clue(backends.parse(cuda.series), cuda, None)
    return None
