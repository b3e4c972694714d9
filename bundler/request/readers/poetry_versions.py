"""Translates Poetry's version constraints, such as ^1.2 and ~1.2 || 2.*, into standard specifiers."""

from __future__ import annotations

import re

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.request.readers.reader import LineError

_CLAUSE = re.compile(r"\s*(\^|~=|~|===|==|=|!=|<=|>=|<|>)?\s*v?([0-9*xX][^\s,]*)\s*,?")


def alternatives(constraint: str) -> list[SpecifierSet]:
    """A version must meet one of these. They come oldest first, and those that touch are joined."""
    try:
        ranges = sorted(map(_all_of, re.split(r"\|\|?", constraint)), key=_floor)
    except ValueError as error:
        raise LineError(f"{constraint} is not a version constraint; write it like ^1.2 or >=1.2,<2") from error
    joined = ranges[:1]
    for later in ranges[1:]:
        if union := _joined(joined[-1], later):
            joined[-1] = union
        else:
            joined.append(later)
    return joined


def python_marker(constraint: str) -> str:
    """The marker for a `python = "..."` beside a dependency."""
    choices = []
    for versions in alternatives(_whole_series(constraint)):
        tests = []
        for clause in sorted(versions, key=str):
            # As Poetry reads it: >3.9 leaves all of 3.9 out, and <=3.9 takes all of it in.
            variable = "python_version" if re.fullmatch(r"[0-9]+\.[0-9]+", clause.version) else "python_full_version"
            tests.append(f'{variable} {clause.operator} "{clause.version}"')
        choices.append(f"({' and '.join(tests)})" if tests else "")
    return " or ".join(choices) if all(choices) else ""


def python_versions(constraint: str) -> list[SpecifierSet]:
    """The Pythons that a project's own `python = "..."` allows."""
    return alternatives(_whole_series(constraint))


def _whole_series(constraint: str) -> str:
    """A bare 3.10 stands for any 3.10."""
    return re.sub(r"(^|\|)\s*(?:==?)?\s*([0-9]+\.[0-9]+)\s*(?=$|\|)", r"\1\2.*", constraint)


def _all_of(words: str) -> SpecifierSet:
    if _CLAUSE.sub("", words).strip():
        raise ValueError(words)
    return SpecifierSet(",".join(_standard(operator, version) for operator, version in _CLAUSE.findall(words)))


def _standard(operator: str, version: str) -> str:
    version = re.sub(r"(^|\.)[*xX](\.[*xX])*$", r"\1*", version)
    if version == "*":
        return ""
    if operator in ("", "=", "==", "!="):
        return f"{'!=' if operator == '!=' else '=='}{version}"
    # Only an equality can have a wildcard or a label.
    version = version.removesuffix(".*").partition("+")[0]
    if operator not in ("^", "~"):
        return operator + version
    numbers = Version(version).release
    if operator == "~":
        fixed = min(len(numbers), 2)
    else:
        fixed = next((place for place, number in enumerate(numbers[:3], 1) if number), min(len(numbers), 3))
    ceiling = (*numbers[: fixed - 1], numbers[fixed - 1] + 1)
    return f">={version},<{'.'.join(map(str, ceiling))}"


def _floor(versions: SpecifierSet) -> Version:
    floors = (clause.version.removesuffix(".*") for clause in versions if clause.operator in (">=", ">", "==", "~="))
    return max(map(Version, floors), default=Version("0"))


def _joined(earlier: SpecifierSet, later: SpecifierSet) -> SpecifierSet | None:
    """One range for two plain ones, if the second begins where the first ends or before."""
    first = {clause.operator: clause.version for clause in earlier}
    second = {clause.operator: clause.version for clause in later}
    if first.keys() != {">=", "<"} or not {">="} <= second.keys() <= {">=", "<"}:
        return None
    if Version(second[">="]) > Version(first["<"]):
        return None
    if "<" not in second:
        return SpecifierSet(f">={first['>=']}")
    return SpecifierSet(f">={first['>=']},<{max(first['<'], second['<'], key=Version)}")
