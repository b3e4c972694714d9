"""Chooses the release of R torch for an environment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from bundler.catalog import archives, torch
from bundler.catalog.archives import RBuild
from bundler.components.libtorch.own_build import OwnBuild
from bundler.components.r.requirements import RRequirements
from bundler.errors import MisfitError, NoSolutionError, UsageError
from bundler.request.services import Notes
from bundler.system import text
from bundler.target.model import Target
from bundler.torch_rules import fitting

COMMAND = "bundle fetch {} --kind r"


@dataclass(frozen=True)
class ReleaseRequest:
    backend: str
    target: Target
    abi: str | None
    requirements: RRequirements
    prebuilt: bool
    own_libtorch: OwnBuild | None
    own_lantern: OwnBuild | None
    release_in_base: str | None


def as_torch_build(build: RBuild) -> torch.Build:
    """The libtorch inside it, for what the catalog knows of GPUs and drivers."""
    known = torch.find(Version(build.libtorch), build.backend, build.platform)
    return torch.Build(
        version=build.release,
        backend=build.backend,
        platform=build.platform,
        pythons=(),
        companions={},
        on_pypi=False,
        needs=known.needs if known else torch.backend_needs(build.backend, build.platform),
    )


def published(platform: str, abi: str | None) -> list[RBuild]:
    return [build for build in archives.r_builds() if (build.platform, build.abi) == (platform, abi)]


def choose(wanted: ReleaseRequest, notes: Notes) -> RBuild:
    if wanted.own_lantern:
        return _of_own_lantern(wanted, wanted.own_lantern, notes)
    return _of_upstream(wanted, notes)


def _of_upstream(wanted: ReleaseRequest, notes: Notes) -> RBuild:
    backend, target = wanted.backend, wanted.target
    existing = [build for build in published(target.platform, wanted.abi) if build.prebuilt or not wanted.prebuilt]
    allowed = [build for build in existing if wanted.requirements.allow_release(build.release)]
    of_backend = [build for build in allowed if build.backend == backend]
    if not of_backend:
        raise _never_built(wanted, existing)
    if wanted.own_libtorch and wanted.own_libtorch.version:
        of_backend = _linked_to(wanted.own_libtorch, of_backend, notes)

    fitting_builds = [build for build in of_backend if not as_torch_build(build).misfits(target)]
    if not (fitting_builds or notes.force or wanted.own_libtorch):
        candidates, others = (
            [as_torch_build(build) for build in of_backend],
            [as_torch_build(build) for build in allowed],
        )
        raise fitting.refusal(backend, candidates, target, others, COMMAND)
    candidates_in_order = fitting_builds or of_backend
    if kept := next((build for build in candidates_in_order if build.release == wanted.release_in_base), None):
        return kept
    chosen = candidates_in_order[0]
    if not wanted.requirements.on_torch:
        reason = f"the newest that has {backend} for this target; it uses libtorch {chosen.libtorch}"
        notes.tell("torch", f"took R torch {chosen.release}, {reason}")
    return chosen


def _linked_to(libtorch: OwnBuild, builds: list[RBuild], notes: Notes) -> list[RBuild]:
    """Upstream's lantern loads only beside the version of libtorch that it was built against."""
    matching = [build for build in builds if torch.is_same_release(build.libtorch, libtorch.version)]
    if not matching:
        why = f"it is libtorch {libtorch.version}; R torch {builds[0].release} uses {builds[0].libtorch}"
        hint = "build lantern against it too, and give that with --lantern"
        notes.refuse_unless_forced(MisfitError(f"upstream has no lantern for {libtorch.path}", why, hint=hint))
    return matching or builds


def _of_own_lantern(wanted: ReleaseRequest, lantern: OwnBuild, notes: Notes) -> RBuild:
    libtorch, requirements = wanted.own_libtorch, wanted.requirements
    if lantern.version and not requirements.allow_release(lantern.version):
        why = f"its name says {lantern.version}; the request is for {text.listing(map(str, requirements.on_torch))}"
        hint = f"ask for torch=={lantern.version}, or give the lantern of the other release"
        notes.refuse_unless_forced(MisfitError(f"{lantern.path} belongs to another release of R torch", why, hint=hint))
    release = requirements.torch_pin or lantern.version or _inferred_release(wanted, lantern, notes)
    known = archives.r_releases()
    release = next((spelling for spelling in known if text.numbers(spelling) == text.numbers(release)), release)
    if not (libtorch or release in known):
        what = f"the libtorch of R torch {release} is not known"
        raise UsageError(what, hint="give the one that this lantern was built against, with --libtorch")
    return RBuild(release, known.get(release, "0"), wanted.backend, wanted.target.platform, wanted.abi)


def _inferred_release(wanted: ReleaseRequest, lantern: OwnBuild, notes: Notes) -> str:
    """A bare lantern does not know its release, but the libtorch beside it leaves few."""
    if wanted.release_in_base:
        return wanted.release_in_base
    libtorch_version = wanted.own_libtorch.version if wanted.own_libtorch else None
    releases = [
        release
        for release, its_libtorch in archives.r_releases().items()
        if wanted.requirements.allow_release(release) and torch.is_same_release(its_libtorch, libtorch_version)
    ]
    if not releases:
        what = f"{lantern.path} does not say which release of R torch it belongs to"
        raise UsageError(what, hint="name the release that it was built from, like torch==0.13.0")
    if len(releases) > 1:
        notes.warn(
            "torch",
            f"took R torch {releases[0]}, the newest that uses libtorch {libtorch_version}: "
            f"if your lantern is for {text.listing(releases[1:], 'or')}, name that, like torch=={releases[1]}",
        )
    return releases[0]


def _never_built(wanted: ReleaseRequest, existing: Sequence[RBuild]) -> NoSolutionError:
    backends_by_release: dict[str, list[str]] = {}
    for build in existing:
        backends_by_release.setdefault(build.release, []).append(build.backend)
    releases_by_backends: dict[str, list[str]] = {}
    for release, backends in backends_by_release.items():
        releases_by_backends.setdefault(", ".join(backends), []).insert(0, release)

    words = ["pre-built R torch" if wanted.prebuilt else "R torch"]
    words += [requirement.version for requirement in wanted.requirements.on_torch if requirement.version]
    words.append(f"was never built for {wanted.backend} on {wanted.target.platform}")
    if wanted.abi == "pre-cxx11":
        words.append("with the old ABI")
    return NoSolutionError(
        " ".join(words),
        *(f"{', '.join(releases)}: {backends}" for backends, releases in releases_by_backends.items()),
        hint="choose one of these, or give your own builds with --libtorch and --lantern",
    )
