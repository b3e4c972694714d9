"""Mends the slips in old packages' version limits, which pip before 24.1 let through and uv still reads."""

from __future__ import annotations

import re

# Each is a pattern and what replaces it. They apply in turn, so one line can be cured of several.
_REPAIRS = (
    (r"""['"]""", ""),  # >='2.7'
    (r"!=~([0-9]+(?:\.[0-9]+)*)", r"!=\1.*"),  # !=~5.0
    (r"([0-9])\*", r"\1.*"),  # !=3.0*
    (r"([<>]=?\s*[0-9]+(?:\.[0-9]+)*)\.\*(?![.\w])", r"\1"),  # >=1.9.*
    (r"([0-9*])\s*(?=[<>]|[=~!]=)", r"\1,"),  # >=7.2<8
    (r",\s*(\)?\s*)$", r"\1"),  # >=3.6,
    (r">\s*dev\b", ">0.dev0"),  # >dev
    (r"((?:a|b|rc|post|dev)[0-9]+)\.0\b", r"\1"),  # >=9.0a1.0
)
_NAME_AND_EXTRAS = re.compile(r"[\w.\s-]*(?:\[[^\]]*\])?")


def repair_specifier(specifier: str) -> str:
    for pattern, replacement in _REPAIRS:
        specifier = re.sub(pattern, replacement, specifier)
    return specifier


def repair_requirement(line: str) -> str:
    """Only the version limits are touched: a name may end in a digit, and a marker needs its quotes."""
    requirement, semicolon, marker = line.partition(";")
    specifier = _NAME_AND_EXTRAS.sub("", requirement, count=1)
    name = requirement[: len(requirement) - len(specifier)]
    return name + repair_specifier(specifier) + semicolon + marker
