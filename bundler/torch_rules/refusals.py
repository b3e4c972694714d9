"""Words the error when a conflict involves torch, and looks for another backend that would solve it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from packaging.version import Version

from bundler.catalog import torch
from bundler.errors import BundleError, MisfitError
from bundler.solver import solve
from bundler.solver.candidates import Cause
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.explanation import Explanation
from bundler.solver.proof import Proof
from bundler.solver.solve import EDITS, refusal
from bundler.target.model import Target
from bundler.torch_rules import fitting
from bundler.torch_rules.torch_source import COMMAND

_NEAREST = 2  # how many backends are tried before the newest


def torch_refusal(
    graph: DependencyGraph, proof: Proof, backend: str, graph_for: Callable[[str], DependencyGraph]
) -> BundleError:
    """*graph_for* poses the same problem for another backend."""
    target = graph.finder.target
    explanation = Explanation(graph, proof)
    if _is_misfit(explanation, proof):
        what = f"no version of torch suits {target.describe()}"
        return MisfitError(what, *explanation.lines, hint="`bundle list` shows what exists for a target")
    if not _turns_on_torch(proof):
        return refusal(graph, proof)
    if backend not in torch.backends():
        return refusal(graph, proof, [lambda graph, proof: advice_for_unknown(backend)])

    another_backend = partial(_by_another_backend, backend, graph_for)
    error = refusal(graph, proof, (solve.by_building, another_backend, *EDITS))
    ours = [build.version for build in torch.builds_of(backend, target.platform)]
    if ours and not torch.may_have_newer(backend, target.platform):
        error.why = (*error.why, f"{backend} ends at torch {ours[0]}")
    return error


def advice_for_unknown(backend: str) -> str:
    order = torch.backend_order(backend)
    below = [known for known in torch.backends() if (order[0], ()) < torch.backend_order(known) < order]
    return f"{backend} is not a backend that the catalog knows; try {below[-1] if below else '`bundle list`'}"


def _is_misfit(explanation: Explanation, proof: Proof) -> bool:
    """Whether torch itself will not run on the target, whatever else is asked for."""
    rejection = explanation.dead_ends.get("torch")
    if not rejection or proof.names != {"torch"}:
        return False
    return rejection.cause in (Cause.PLATFORM, Cause.PYTHON, Cause.RULES) and "PyPI's" not in rejection.reason


def _turns_on_torch(proof: Proof) -> bool:
    return not proof.names.isdisjoint(("torch", *torch.COMPANIONS))


def _by_another_backend(
    backend: str, graph_for: Callable[[str], DependencyGraph], graph: DependencyGraph, proof: Proof
) -> str | None:
    for other in _worth_trying(backend, graph, proof):
        outcome = solve.trial(graph_for(other))
        if isinstance(outcome, dict) and "torch" in outcome:
            version = outcome["torch"].candidate.version.public
            return f"try `{COMMAND.format(other)}`: with its torch {version}, everything agrees"
    return None


def _worth_trying(backend: str, graph: DependencyGraph, proof: Proof) -> list[str]:
    """The nearest first, since it asks least of the target's driver."""
    target = graph.finder.target
    ours = {build.version for build in _fitting_builds(backend, target)}
    requested = graph.requested("torch")
    needs = [need for need in solve.requirements_on("torch", graph, proof) if need not in requested]

    def could_help(build: torch.Build) -> bool:
        version = Version(build.version)
        is_needed = not needs or any(need.allows(version) for need in needs)
        return build.version not in ours and is_needed and all(line.allows(version) for line in requested)

    vendor = fitting.vendor_of(target) or torch.backend_needs(backend, target.platform).gpu_vendor
    others = [build.backend for build in fitting.best_builds(torch.builds(target.platform), target, vendor)]
    others = [other for other in others if any(map(could_help, _fitting_builds(other, target)))]
    others.sort(key=torch.backend_order)
    newer = [other for other in others if torch.backend_order(other) > torch.backend_order(backend)]
    older = [other for other in reversed(others) if other not in newer]
    return list(dict.fromkeys([*newer[:_NEAREST], *newer[-1:], *older[:1]]))


def _fitting_builds(backend: str, target: Target) -> Iterator[torch.Build]:
    return (build for build in torch.builds_of(backend, target.platform) if not build.misfits(target))
