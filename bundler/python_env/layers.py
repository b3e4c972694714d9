"""The record and the .pth file of a layered venv, which sees another environment's packages behind its own."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterable, Sequence, Tuple

from bundler.python_env import distributions
from bundler.python_env.distributions import Distribution
from bundler.python_env.interpreter import Interpreter
from bundler.system import records

RECORD = "share/bundle/layer.json"
# Python reads .pth files in the order of their names, and the venv's editable packages must come first too.
PTH = "zzz_bundle_layer.pth"


@dataclass(frozen=True)
class LayerRecord:
    lower: str  # the root of the environment below
    sites: Tuple[str, ...]  # its site-packages
    packages: Dict[str, str]  # "VERSION HASH" of each that it held at the venv's last install, by the receipt's key

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self), indent=1, sort_keys=True).encode()


def read_record(root: Path) -> LayerRecord | None:
    """None if *root* is not layered. `status` reports a record that is damaged, as it does any changed file."""
    try:
        return records.load(LayerRecord, json.loads((root / RECORD).read_bytes()))
    except (OSError, ValueError, RecursionError):
        return None


def roots_from(top: Path) -> list[Path]:
    """*top*, then the environment that it is layered on, and so on down."""
    roots = [top]
    while (record := read_record(roots[-1])) and Path(record.lower) not in roots:
        roots.append(Path(record.lower))
    return roots


def distributions_in(roots: Iterable[Path]) -> dict[str, Distribution]:
    """By name. Of two with one name, Python loads the first."""
    found: dict[str, Distribution] = {}
    for root in roots:
        for distribution in distributions.installed(distributions.sites_under(root)):
            found.setdefault(distribution.name, distribution)
    return found


def visible(python: Interpreter) -> list[Distribution]:
    """The environment's own packages, and those of the layers below that these do not hide."""
    own = distributions.installed(python.sites)
    hidden = {distribution.name for distribution in own}
    lower = distributions_in(roots_from(python.root)[1:])
    return own + [distribution for name, distribution in lower.items() if name not in hidden]


def sees(python: Interpreter, name: str) -> bool:
    return any(distribution.name == name for distribution in visible(python))


def pth_content(sites: Sequence[str]) -> bytes:
    """`addsitedir` runs the lower layer's own .pth files. Editors and type checkers read only the plain lines."""
    plain = [site for site in sites if site.isascii() and site.isprintable()]
    return "\n".join([*plain, *(f"import site; site.addsitedir({site!a})" for site in sites), ""]).encode()
