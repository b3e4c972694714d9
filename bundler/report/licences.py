"""Turns the licence that a package states into an SPDX expression, and classifies it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

# Only spellings that name one licence beyond doubt. "BSD" does not.
_SPELLINGS = (
    (r"(the )?mit( licen[sc]e)?", "MIT"),
    (r"apache(,| software)?( licen[sc]e,?)?[ -](v|version )?2(\.0)?( licen[sc]e)?", "Apache-2.0"),
    (r"(3-clause bsd|bsd[ -]3([ -]clause)?|new bsd)( licen[sc]e)?", "BSD-3-Clause"),
    (r"(2-clause bsd|bsd[ -]2([ -]clause)?)( licen[sc]e)?", "BSD-2-Clause"),
    (r"mozilla public license 2\.0( \(mpl 2\.0\))?", "MPL-2.0"),
    (r"isc licen[sc]e( \(iscl\))?", "ISC"),
    (r"mit \+ file licen[sc]e", "MIT"),
    (r"gpl-2", "GPL-2.0-only"),
    (r"gpl-3", "GPL-3.0-only"),
    (r"gpl \(>= 2(\.0)?\)", "GPL-2.0-or-later"),
    (r"gpl \(>= 3(\.0)?\)", "GPL-3.0-or-later"),
)
_PROPRIETARY = re.compile(
    r"proprietary|nvidia|eula|intel simplified|commercial|end user"
    r"|-nc\b|llama|gemma|rail\b",  # the licences of models that limit what they may be used for
    re.IGNORECASE,
)
_COPYLEFT = re.compile(r"gpl|general public", re.IGNORECASE)
_LONGEST_REFERENCE = 60


@dataclass(frozen=True)
class Licence:
    stated: str
    expression: str  # valid SPDX; free text becomes a LicenseRef

    @property
    def is_proprietary(self) -> bool:
        return bool(_PROPRIETARY.search(self.stated))

    @property
    def is_copyleft(self) -> bool:
        return bool(_COPYLEFT.search(self.stated))

    @property
    def is_unclear(self) -> bool:
        """Whether its name says nothing that can be relied on."""
        return "LicenseRef-" in self.expression and not (self.is_proprietary or self.is_copyleft)


def licence(stated: str | None) -> Licence | None:
    if not stated:
        return None
    known = next((name for pattern, name in _SPELLINGS if re.fullmatch(pattern, stated.lower())), stated)
    try:
        return Licence(stated, canonicalize_license_expression(known))
    except InvalidLicenseExpression:
        reference = re.sub(r"[^A-Za-z0-9.]+", "-", stated).strip("-.")[:_LONGEST_REFERENCE]
        return Licence(stated, f"LicenseRef-{reference or 'unnamed'}")
