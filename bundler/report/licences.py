"""Licences as packages state them, and as SPDX needs them."""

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
_PROPRIETARY = re.compile(r"proprietary|nvidia|eula|intel simplified|commercial|end user", re.IGNORECASE)


@dataclass(frozen=True)
class Licence:
    stated: str
    expression: str  # valid SPDX; free text becomes a LicenseRef

    @property
    def is_proprietary(self) -> bool:
        return bool(_PROPRIETARY.search(self.stated))

    @property
    def is_free_text(self) -> bool:
        return "LicenseRef-" in self.expression


def licence(stated: str | None) -> Licence | None:
    if not stated:
        return None
    known = next((name for pattern, name in _SPELLINGS if re.fullmatch(pattern, stated.lower())), stated)
    try:
        return Licence(stated, canonicalize_license_expression(known))
    except InvalidLicenseExpression:
        return Licence(stated, "LicenseRef-" + (re.sub(r"[^A-Za-z0-9.]+", "-", stated).strip("-.")[:60] or "unnamed"))
