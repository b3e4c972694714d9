"""Translates conda's package specs into requirements on PyPI, for the readers of conda's formats."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from bundler.catalog import backends
from bundler.catalog import packages as catalog
from bundler.catalog.conda_names import conda_names
from bundler.request.inputs import BackendClue, PythonRange, Stated
from bundler.request.readers.reader import InputFile, LineError, Reading, names_listed
from bundler.request.requirement import Requirement
from bundler.target.model import Target

_SPEC = re.compile(r"(?:\S*::)?([A-Za-z0-9_][\w.-]*)\s*(.*)")
_BRACKETED = re.compile(r"""(\w+)\s*=\s*("[^"]*"|'[^']*'|[^,\]]*)""")
_SPACE_IN_VERSIONS = re.compile(r"\s*([,|])\s*|([<>=!~])\s+")
_CLAUSE = re.compile(r"(==|=|!=|<=|>=|<|>|~=)?(.+)")
_PYTHON_BUILD = re.compile(r"(^|_)(py|np[0-9]+py)|[0-9]py[0-9]")
_OVERRULE = "add `--source pytorch` or `--source pypi`, which comes before what the file says"
_USUAL_CHANNELS = ("defaults", "nodefaults", "anaconda", "main", "conda-forge", "pytorch", "nvidia", "xformers", "pyg")

# A target's platform, by conda's name for it.
SUBDIRS = {
    "linux-64": "linux-x86_64",
    "linux-aarch64": "linux-aarch64",
    "win-64": "windows-x86_64",
    "osx-arm64": "macos-arm64",
    "osx-64": "macos-x86_64",
}
EVERY_PLATFORM = frozenset(SUBDIRS.values())


def platforms_for(selector: str) -> frozenset[str]:
    """The platforms that linux-64, linux, osx, win or unix stands for. None, for one that no target can have."""
    names = ("linux", "osx") if selector == "unix" else (selector,)
    return frozenset(SUBDIRS[subdir] for subdir in SUBDIRS if subdir in names or subdir.partition("-")[0] in names)


@dataclass(frozen=True)
class CondaPackage:
    name: str
    versions: str  # in conda's spelling: =1.2 is any 1.2.x
    build: str
    origin: str
    platforms: frozenset[str] = EVERY_PLATFORM  # those of the targets that it is for
    # What only a lock can say:
    pypi_name: str | None = None
    is_indirect: bool = False  # only conda's builds of others need it, so leaving it out takes no note

    @classmethod
    def parse(cls, words: str, origin: str, platforms: frozenset[str] = EVERY_PLATFORM) -> CondaPackage:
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
        return cls(match[1].lower(), versions, build, origin, platforms)

    @property
    def series(self) -> str | None:
        """The major and minor version, if it allows only one."""
        match = re.fullmatch(r"=*([0-9]+\.[0-9]+)(\.[\w.*]*|\*)?", self.versions)
        return match[1] if match else None

    def __str__(self) -> str:
        return self.name + (f"={self.versions}" if self.versions[:1].isdigit() else self.versions)


def add_packages(
    packages: Sequence[CondaPackage],
    file: InputFile,
    reading: Reading,
    by_pip: Iterable[str] = (),
    platform_of: Callable[[Target], str] = lambda target: target.platform,
) -> None:
    """Add the Python and the Python packages, but for those in *by_pip*: conda installs a file's pip part over its own.

    What is left out is named in a note. *platform_of* may refuse a target that the file is not for.
    """
    left_to_pip = set(by_pip)
    has_torch = any(_pypi_name(package) == "torch" and package.build != "pypi_0" for package in packages)
    taken: dict[str, str] = {}  # PyPI's name by conda's, unless pip had installed it
    not_python, not_needed, editable = set(), set(), set()
    for package in packages:
        pypi_name = _pypi_name(package)
        is_pinned_by_torch = has_torch and pypi_name and catalog.packages().is_pinned_by_torch(pypi_name)
        if package.name == "python":
            _add_python(package, file, reading)
        elif canonicalize_name(package.name) in reading.programs or (package.is_indirect and not pypi_name):
            continue
        elif package.build != "pypi_0" and (is_pinned_by_torch or conda_names().is_needless(package.name)):
            not_needed.add(package.name)
        elif package.build == "dev_0":
            editable.add(package.name)
        elif not pypi_name:
            not_python.add(package.name)
        elif pypi_name not in left_to_pip:
            with reading.catch_errors(package.origin, str(package)):
                reading.add(_requirement(package, pypi_name, platform_of), file.role)
                if package.build != "pypi_0":
                    taken[package.name] = pypi_name

    inputs = reading.inputs
    if taken:
        renamed = [f"{name} is {there}" for name, there in taken.items() if canonicalize_name(name) != there]
        remark = f"took conda's packages in {file.path.name} from PyPI: those are other builds of the same releases"
        inputs.remarks.append(f"{remark}, and {names_listed(renamed)} there" if renamed else remark)
    if not_needed:
        inputs.remarks.append(f"left out {names_listed(not_needed)}: wheels bring their own, or only conda needs them")
    if editable:
        inputs.warnings.append(
            f"left out {names_listed(editable)}, which `pip install -e` had put there from a folder: "
            "name its folder, or name the package if it is published"
        )
    # Some, such as seaborn beside seaborn-base, only ask for a package that was taken.
    if programs := sorted(name for name in not_python if canonicalize_name(name) not in taken.values()):
        inputs.warnings.append(
            f"left out what is not known as a Python package: {', '.join(programs)}; --with NAME carries a program "
            f"from conda-forge, as in `--with {_likeliest_program(programs)}`, and PyPI's name for a package adds it"
        )


def add_backend_clues(packages: Sequence[CondaPackage], reading: Reading) -> None:
    """Add what the packages for each platform say of torch's backend."""
    for platform in SUBDIRS.values():
        clue = _backend_clue([package for package in packages if platform in package.platforms], platform)
        if clue:
            reading.inputs.backend_clues.append(clue)


def warn_of_channels(channels: Iterable[str], file: InputFile, reading: Reading) -> None:
    """A package of a private channel may have a namesake on PyPI that is a stranger's."""
    unusual = [name for name in dict.fromkeys(channels) if not set(name.split("/")) & set(_USUAL_CHANNELS)]
    if unusual:
        # A private channel's address may hold a login, or a token after /t/.
        shown = [re.sub(r"(?<=://)[^/]*@|/t/[^/]+", "", name) for name in unusual]
        reading.inputs.warnings.append(
            f"did not use the channels of {file.path.name}: check that what came from {', '.join(shown)} "
            "is the same package on PyPI"
        )


def _pypi_name(package: CondaPackage) -> str | None:
    """None for what is no Python package. One that is in no map keeps its name: if PyPI lacks that, fetch stops."""
    names = conda_names()
    if package.build in ("pypi_0", "dev_0"):
        return canonicalize_name(package.name)
    if names.is_a_program(package.name):
        return None
    if known := names.renamed.get(package.name) or package.pypi_name or names.on_pypi(package.name):
        return canonicalize_name(known)
    # A whole build string, such as py311h64a7726_0, names the Python that a package is built for.
    if re.search(r"[0-9]$", package.build) and "*" not in package.build:
        is_python = bool(_PYTHON_BUILD.search(package.build))
    else:
        is_python = not names.looks_like_a_program(package.name)
    return canonicalize_name(package.name) if is_python else None


def _likeliest_program(names: Sequence[str]) -> str:
    return min(names, key=lambda name: (name not in ("ffmpeg", "git"), "lib" in name, name))


def _requirement(package: CondaPackage, pypi_name: str, platform_of: Callable[[Target], str]) -> Requirement:
    versions = package.versions
    if package.name in conda_names().longer_versions and re.fullmatch(r"=*[0-9.]+", versions):
        versions = "=" + versions.lstrip("=")
    elif catalog.packages().in_family(pypi_name) and re.fullmatch(r"=[0-9]+(\.[0-9]+){2}", versions):
        versions = "=" + versions  # only a pin takes a torch that is older than the catalog, or a yanked companion
    advice = f"if it is a program, carry conda's own with `--with {package.name}`"
    return Requirement(
        pypi_name,
        _specifier(versions),
        origin=package.origin,
        advice="" if package.build == "pypi_0" else advice,
        condition=lambda target: platform_of(target) in package.platforms,
    )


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


def _backend_clue(packages: Sequence[CondaPackage], platform: str) -> BackendClue | None:
    by_name = {package.name: package for package in packages}

    def clue(backend: str | None, package: CondaPackage, cure: str | None) -> BackendClue:
        origin = f"{package.origin} ({package})"
        return BackendClue(lambda target: backend if target.platform == platform else None, origin, cure)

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
