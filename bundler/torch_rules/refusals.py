"""What a refusal says when torch has a part in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from packaging.version import Version

from bundler.catalog import torch
from bundler.errors import BundleError, MisfitError
from bundler.solver import cures
from bundler.solver.candidates import Cause
from bundler.solver.chain import Chain
from bundler.solver.facts import Facts
from bundler.solver.proof import Proof
from bundler.solver.solve import EDITS, refusal
from bundler.target.model import Target
from bundler.torch_rules import fitting
from bundler.torch_rules.torch_source import COMMAND

_NEAREST = 2  # how many backends are tried before the newest


def torch_refusal(facts: Facts, proof: Proof, backend: str, facts_for: Callable[[str], Facts]) -> BundleError:
    """*facts_for* poses the same problem for another backend."""
    target = facts.finder.target
    chain = Chain(facts, proof)
    if _is_misfit(chain, proof):
        what = f"no version of torch suits {target.describe()}"
        return MisfitError(what, *chain.lines, hint="`bundle list` shows what exists for a target")
    if not _turns_on_torch(proof):
        return refusal(facts, proof)
    if backend not in torch.backends():
        return refusal(facts, proof, [lambda facts, proof: advice_for_unknown(backend)])

    another_backend = partial(_by_another_backend, backend, facts_for)
    error = refusal(facts, proof, (cures.by_building, another_backend, *EDITS))
    ours = [build.version for build in torch.builds(target.platform) if build.backend == backend]
    if ours and not torch.may_have_newer(backend, target.platform):
        error.why = (*error.why, f"{backend} ends at torch {ours[0]}")
    return error


def advice_for_unknown(backend: str) -> str:
    kind = torch.backend_order(backend)[0]
    below = [
        known for known in torch.backends() if (kind, ()) < torch.backend_order(known) < torch.backend_order(backend)
    ]
    return f"{backend} is not a backend that the catalog knows; try {below[-1] if below else '`bundle list`'}"


def _is_misfit(chain: Chain, proof: Proof) -> bool:
    """Whether torch itself will not run on the target, whatever else is asked for."""
    rejection = chain.dead_ends.get("torch")
    if not rejection or proof.names != {"torch"}:
        return False
    return rejection.cause in (Cause.PLATFORM, Cause.PYTHON, Cause.RULES) and "PyPI's" not in rejection.reason


def _turns_on_torch(proof: Proof) -> bool:
    return not proof.names.isdisjoint(("torch", *torch.COMPANIONS))


def _by_another_backend(backend: str, facts_for: Callable[[str], Facts], facts: Facts, proof: Proof) -> str | None:
    for other in _worth_trying(backend, facts, proof):
        outcome = cures.trial(facts_for(other))
        if isinstance(outcome, dict) and "torch" in outcome:
            version = outcome["torch"].candidate.version.public
            return f"try `{COMMAND.format(other)}`: with its torch {version}, everything agrees"
    return None


def _worth_trying(backend: str, facts: Facts, proof: Proof) -> list[str]:
    """The nearest first, since it asks least of the target's driver."""
    target = facts.finder.target
    ours = {build.version for build in _fitting_builds(backend, target)}
    users_requirements = facts.standing("torch")
    needs = [
        requirement
        for requirement in cures.requirements_on("torch", facts, proof)
        if requirement not in users_requirements
    ]

    def could_help(build: torch.Build) -> bool:
        version = Version(build.version)
        is_needed = not needs or any(requirement.allows(version) for requirement in needs)
        return (
            build.version not in ours
            and is_needed
            and all(requirement.allows(version) for requirement in users_requirements)
        )

    vendor = fitting.vendor_of(target) or torch.backend_needs(backend, target.platform).gpu_vendor
    others = [build.backend for build in fitting.best_builds(torch.builds(target.platform), target, vendor)]
    others = sorted(
        (other for other in others if any(map(could_help, _fitting_builds(other, target)))), key=torch.backend_order
    )
    newer = [other for other in others if torch.backend_order(other) > torch.backend_order(backend)]
    older = [other for other in reversed(others) if other not in newer]
    return list(dict.fromkeys([*newer[:_NEAREST], *newer[-1:], *older[:1]]))


def _fitting_builds(backend: str, target: Target) -> Iterator[torch.Build]:
    return (build for build in torch.builds(target.platform) if build.backend == backend and not build.misfits(target))
