"""What to fetch, for which machines, and from where."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from bundler.errors import UsageError
from bundler.format.components import KINDS

CHOICES = {
    "kind": tuple(KINDS),
    "channel": ("release", "test", "nightly"),
    "source": ("auto", "pypi", "pytorch"),
    "abi": ("cxx11", "pre-cxx11"),
    "r_packages": ("cran", "prebuilt", "none"),
}
_ONE_DAY = 86400


@dataclass(frozen=True, kw_only=True)
class Request:
    """Each field is the flag of `bundle fetch` with that name; one that can be repeated is a sequence."""

    backend: Sequence[str] = ()
    requirements: Sequence[str] = ()
    # what
    requirement_files: Sequence[Path] = ()
    constraint_files: Sequence[Path] = ()
    override_files: Sequence[Path] = ()
    extra: Sequence[str] = ()
    group: Sequence[str] = ()
    locked: Path | None = None
    kind: str | None = None
    add: Sequence[str] = ()
    channel: str | None = None
    exclude_newer: str | None = None
    pre: bool = False
    build_sdists: bool = False
    build_constraint: Sequence[Path] = ()
    build_tools: bool = False
    base: Path | None = None
    no_installer: bool = False
    # for
    platform: Sequence[str] = ()
    python: Sequence[str] = ()
    glibc: str | None = None
    glibcxx: str | None = None
    macos: str | None = None
    gpu: Sequence[str] = ()
    driver: str | None = None
    target: Sequence[str] = ()
    force: bool = False
    # from
    source: str = "auto"
    index_url: str | None = None
    extra_index_url: Sequence[str] = ()
    no_index: bool = False
    torch_index_url: str | None = None
    find_links: Sequence[str] = ()
    mirror: Sequence[str] = ()
    cert: Path | None = None
    client_cert: Path | None = None
    no_strict_x509: bool = False
    cache_dir: Path | None = None
    timeout: float = 30
    retries: int = 5
    # programs and models
    with_: Sequence[str] = ()  # `with` is a keyword of Python
    conda_channel: str | None = None
    model: Sequence[str] = ()
    model_include: Sequence[str] = ()
    model_exclude: Sequence[str] = ()
    checkpoint: Sequence[str] = ()
    # rehearsal
    rehearse: bool = False
    rehearse_script: Path | None = None
    rehearse_timeout: float = 600
    # libtorch, r and source
    abi: str | None = None
    libtorch: Path | None = None
    lantern: Path | None = None
    r_version: str | None = None
    r_packages: str = "cran"
    cran_url: str | None = None
    git: Sequence[str] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _as_declared(getattr(self, field.name), str(field.type)))
        for seconds in (self.timeout, self.rehearse_timeout):
            if not 0 < seconds <= _ONE_DAY:
                raise UsageError(f"the timeout cannot be {seconds:g}", hint="give a number of seconds, like 30")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise UsageError(f"{name} cannot be {getattr(self, name)!r}", hint=f"choose from {', '.join(choices)}")

    @property
    def wants_rehearsal(self) -> bool:
        return self.rehearse or self.rehearse_script is not None


def _as_declared(value: object, annotation: str) -> object:
    """Callers may give one value for a list, and text for a path."""
    if annotation.startswith("Sequence") and isinstance(value, str | Path):
        value = (value,)  # a bare string is a sequence too, of letters
    if annotation == "Sequence[Path]" and isinstance(value, Sequence):
        return tuple(map(Path, value))
    if annotation.startswith("Path") and isinstance(value, str):
        return Path(value)
    return value
