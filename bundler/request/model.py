"""The request: every option of `bundle fetch`, declared once, in groups.

To add a flag, add a field to a group. It is then a flag, a key of a spec and a field of `api.Request`. A function that
needs only one group of options takes that group's type.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bundler.errors import UsageError
from bundler.format.components import KINDS
from bundler.request.option import Inherit, Option, option, options_of
from bundler.system import text

_WITH_WHEELS = ("wheels", "source")
_WITH_LIBTORCH = ("libtorch", "r")
_REHEARSED = ("wheels",)
_ASK_FOR_REHEARSAL = ("rehearse", "rehearse_script", "rehearse_command")


@dataclass(frozen=True, kw_only=True)
class PackageOptions:
    heading: ClassVar[str] = "What to carry"

    backend: Sequence[str] = option((), "", inherit=Inherit.NEVER)
    requirements: Sequence[str] = option((), "", for_resolving=True, role="r-package")
    kind: str | None = option(None, "What to carry. By default, wheels.", choices=tuple(KINDS), inherit=Inherit.NEVER)
    requirement_files: Sequence[Path] = option(
        (),
        "A requirements file, pyproject.toml, environment.yml, pixi.toml, conda export or lock.",
        key="requirement",
        short="-r",
        kinds=(*_WITH_WHEELS, "r"),
        for_resolving=True,
    )
    constraint_files: Sequence[Path] = option(
        (),
        "A constraints file, or a lock whose versions are to hold.",
        key="constraint",
        short="-c",
        kinds=_WITH_WHEELS,
        for_resolving=True,
    )
    override_files: Sequence[Path] = option(
        (),
        "Requirements that replace all others on their packages.",
        key="override",
        kinds=_WITH_WHEELS,
        for_resolving=True,
    )
    from_env: Path | None = option(
        None, "Carry what this venv or conda environment holds.", "DIR", kinds=("wheels",), for_resolving=True
    )
    extra: Sequence[str] = option(
        (), "Add this extra of the project or lock.", "NAME", kinds=_WITH_WHEELS, inherit=Inherit.WITH_FILES
    )
    group: Sequence[str] = option(
        (), "Add this dependency group of the project or lock.", "NAME", kinds=_WITH_WHEELS, inherit=Inherit.WITH_FILES
    )
    locked: Path | None = option(None, "Fetch exactly what this lock or manifest.json names.")
    channel: str | None = option(
        None,
        "By default, release.",
        choices=("release", "test", "nightly"),
        kinds=(*_WITH_WHEELS, "libtorch"),
        for_resolving=True,
        inherit=Inherit.NEVER,
    )
    # An update does inherit the date, wherever it was given, but only after its own files have had their say.
    exclude_newer: str | None = option(
        None,
        "Ignore files published after this day.",
        "DATE",
        kinds=_WITH_WHEELS,
        or_with="with_",
        for_resolving=True,
        inherit=Inherit.NEVER,
    )
    pre: bool = option(False, "Take pre-releases too.", kinds=_WITH_WHEELS, for_resolving=True)
    no_installer: bool = option(False, "Leave install.pyz out.", inherit=Inherit.NEVER)


@dataclass(frozen=True, kw_only=True)
class UpdateOptions:
    heading: ClassVar[str] = "Updates"
    inherit: ClassVar[Inherit] = Inherit.NEVER

    base: Path | None = option(None, "Write an update to this bundle, manifest or `probe --venv` file.")
    upgrade: bool = option(
        False, "Take the newest releases that the request allows.", short="-U", only_with=("base",), for_resolving=True
    )
    upgrade_package: Sequence[str] = option(
        (), "Do that for this package alone.", "NAME", short="-P", only_with=("base",), for_resolving=True
    )
    drop: Sequence[str] = option(
        (),
        "Remove this package, model, program, file, URL or variable.",
        "NAME",
        only_with=("base",),
        for_resolving=True,
    )


@dataclass(frozen=True, kw_only=True)
class ExtraOptions:
    heading: ClassVar[str] = "Beside the packages"

    with_: Sequence[str] = option(
        (),
        "Carry python, compiler, nvcc, or a conda-forge package such as ffmpeg.",
        "NAME[=VERSION]",
        role="program",
    )
    conda_channel: str | None = option(None, "A mirror of conda-forge.", "URL", inherit=Inherit.NEVER)
    model: Sequence[str] = option(
        (), "Carry this model from the Hugging Face hub.", "ORG/NAME[@REVISION]", role="model"
    )
    dataset: Sequence[str] = option(
        (), "Carry this dataset from the Hugging Face hub.", "ORG/NAME[@REVISION]", role="dataset"
    )
    model_include: Sequence[str] = option(
        (), "Carry these files of the models too, or just these of a dataset.", "GLOB", inherit=Inherit.WITH_MODEL
    )
    model_exclude: Sequence[str] = option(
        (), "Leave these files of the models and datasets out.", "GLOB", inherit=Inherit.WITH_MODEL
    )
    checkpoint: Sequence[str] = option(
        (), "Carry these weights, for torch.hub and torchvision.", "FILE|URL", is_location=True
    )
    add: Sequence[str] = option((), "Carry this file or folder too.", "FILE|DIR|URL", is_location=True)
    env: Sequence[str] = option(
        (),
        "Set a variable for the job and for the installed environment.",
        "NAME=VALUE",
        kinds=_WITH_WHEELS,
        inherit=Inherit.NEVER,
    )


@dataclass(frozen=True, kw_only=True)
class TargetOptions:
    heading: ClassVar[str] = "The target"
    inherit: ClassVar[Inherit] = Inherit.NEVER  # the base's environments have it

    platform: Sequence[str] = option(
        (), "linux-x86_64, linux-aarch64, windows-x86_64, macos-arm64 or macos-x86_64.", "NAME"
    )
    python: Sequence[str] = option((), "Like 3.11, 3.11.7 or 3.13t.", "VERSION")
    glibc: str | None = option(None, "The target's glibc. By default 2.28.", "VERSION")
    glibcxx: str | None = option(None, "The newest GLIBCXX in the target's libstdc++, like 3.4.25.", "VERSION")
    macos: str | None = option(None, "The target's macOS.", "VERSION")
    gpu: Sequence[str] = option((), "Like sm_80, A100 or gfx90a; or none.", "NAME")
    driver: str | None = option(None, "The target's NVIDIA driver, like 525.60.13.", "VERSION")
    r_version: str | None = option(None, "The target's R, like 4.4.", "VERSION")
    target: Sequence[str] = option(
        (), "Like rhel8 or ubuntu22.04, or a file from `bundle probe`.", "PRESET|FILE", is_location=True
    )
    abi: str | None = option(
        None,
        "The C++ ABI of libtorch on Linux. By default cxx11.",
        choices=("cxx11", "pre-cxx11"),
        kinds=_WITH_LIBTORCH,
        for_resolving=True,
    )
    force: bool = option(False, "Go on although the build does not suit the target. The manifest says so.")


@dataclass(frozen=True, kw_only=True)
class RehearsalOptions:
    heading: ClassVar[str] = "Trying it before it travels"
    inherit: ClassVar[Inherit] = Inherit.WITH_REHEARSAL

    rehearse: bool = option(
        False, "Install and run it here with no network, and mend what fails.", kinds=_REHEARSED, inherit=Inherit.NEVER
    )
    rehearse_script: Path | None = option(
        None, "Rehearse, and run this Python script or notebook too. It travels.", kinds=_REHEARSED
    )
    rehearse_command: str | None = option(
        None, "Rehearse, and run this too, in a copy of your project.", "COMMAND", kinds=_REHEARSED
    )
    no_record: bool = option(
        False,
        "Let none of the job's requests out. By default, what it downloads travels.",
        kinds=_REHEARSED,
        only_with=("rehearse_script", "rehearse_command"),
    )
    rehearse_timeout: float = option(
        600, "How long each run may take. By default, 600.", "SECONDS", kinds=_REHEARSED, only_with=_ASK_FOR_REHEARSAL
    )
    no_twin: bool = option(
        False, "Rehearse and build on this host, and not in a twin of the target.", kinds=_WITH_WHEELS
    )

    @property
    def has_job(self) -> bool:
        return self.rehearse_script is not None or self.rehearse_command is not None

    @property
    def wants_rehearsal(self) -> bool:
        return self.rehearse or self.has_job


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    heading: ClassVar[str] = "Packages with no wheel"

    build_sdists: bool = option(
        False, "Build what has no wheel. This runs the package's code.", kinds=_WITH_WHEELS, inherit=Inherit.NEVER
    )
    build_constraint: Sequence[Path] = option((), "A file of limits on the tools that build.", kinds=_WITH_WHEELS)
    build_tools: bool = option(
        False,
        "Carry what `pip install -e .` needs for the project.",
        kinds=_WITH_WHEELS,
        for_resolving=True,
        inherit=Inherit.WITH_FILES,
    )


@dataclass(frozen=True, kw_only=True)
class IndexOptions:
    heading: ClassVar[str] = "Where packages come from"

    source: str = option(
        "auto",
        "Where torch comes from. By default, auto.",
        choices=("auto", "pypi", "pytorch"),
        kinds=_WITH_WHEELS,
        for_resolving=True,
    )
    index_url: str | None = option(
        None, "The general package index. By default pip's, else PyPI.", "URL", short="-i", is_location=True
    )
    extra_index_url: Sequence[str] = option((), "Another index, asked before that one.", "URL", is_location=True)
    no_index: bool = option(False, "Use only --find-links.", inherit=Inherit.NEVER)
    torch_index_url: str | None = option(
        None,
        "A copy of the PyTorch index, or of one backend of it.",
        "URL",
        kinds=_WITH_WHEELS,
        is_location=True,
        inherit=Inherit.ALWAYS,
    )
    find_links: Sequence[str] = option(
        (), "Files downloaded by hand, or a page of links.", "DIR|URL", short="-f", is_location=True
    )


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    heading: ClassVar[str] = "The network and the cache"
    inherit: ClassVar[Inherit] = Inherit.NEVER

    mirror: Sequence[str] = option((), "Rewrite URLs that begin with FROM.", "FROM=TO")
    cert: Path | None = option(None, "A CA certificate to trust, besides the system's.")
    client_cert: Path | None = option(None, "Your certificate and its key, as PEM, for servers that ask.")
    no_strict_x509: bool = option(False, "Verify certificates as Python did before 3.13.")
    cache_dir: Path | None = option(None, "Where downloads are kept. Or set BUNDLE_CACHE_DIR.")
    timeout: float = option(30, "When a silent or trickling server counts as stalled. By default 30.", "SECONDS")
    retries: int = option(5, "Tries in a row that may make no progress. By default 5.", "N")


@dataclass(frozen=True, kw_only=True)
class NativeOptions:
    heading: ClassVar[str] = "libtorch, R and source"

    libtorch: Path | None = option(
        None, "Your own libtorch: a folder, zip or library.", kinds=_WITH_LIBTORCH, for_resolving=True
    )
    lantern: Path | None = option(None, "Your own lantern: a folder, zip or library.", kinds=("r",), for_resolving=True)
    r_packages: str = option(
        "cran",
        "How the R side travels. By default, cran.",
        choices=("cran", "prebuilt", "none"),
        kinds=("r",),
        for_resolving=True,
    )
    cran_url: str | None = option(None, "A CRAN mirror or Posit Package Manager snapshot.", "URL", kinds=("r",))
    git: Sequence[str] = option(
        (), "A repository for `--kind source`.", "URL[@REF]", kinds=("source",), for_resolving=True, is_location=True
    )


@dataclass(frozen=True, kw_only=True)
class Request(
    PackageOptions,
    UpdateOptions,
    ExtraOptions,
    TargetOptions,
    RehearsalOptions,
    BuildOptions,
    IndexOptions,
    NetworkOptions,
    NativeOptions,
):
    """What to fetch, for which machines, and from where. `--help` lists the groups in this order."""

    def __post_init__(self) -> None:
        for name, declared in options_of(Request).items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    def given_options(self) -> list[Option]:
        """The options that do not have their default value."""
        return [declared for name, declared in options_of(Request).items() if getattr(self, name) != declared.default]

    def require_options_apply(self, kind: str) -> None:
        """Refuse an option that would have no effect: for this kind of bundle, beside a lock, or on its own."""
        given = {declared.name: declared for declared in self.given_options()}
        for declared in given.values():
            if declared.or_with in given:
                continue
            if kind not in declared.kinds:
                kinds = text.listing([f"`--kind {name}`" for name in KINDS if name in declared.kinds], "or")
                hint = f"it goes with {kinds}; or leave it out"
                raise UsageError(f"{declared.flag} does not apply to a bundle of kind {kind}", hint=hint)
            if declared.for_resolving and self.locked:
                what = declared.flag if declared.help else declared.key
                hint = "--base adds to an earlier bundle"
                raise UsageError(f"{what} cannot go with a lock, which is taken exactly as it is", hint=hint)
            if declared.only_with and given.keys().isdisjoint(declared.only_with):
                others = text.listing([options_of(Request)[name].flag for name in declared.only_with], "or")
                raise UsageError(f"{declared.flag} means nothing without {others}", hint="add one, or leave it out")
