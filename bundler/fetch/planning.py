"""Makes a plan: pairs each backend with each target, and has every provider add its packages to that environment."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.errors import BundleError, NetworkError, UsageError
from bundler.events import SILENT, TARGET
from bundler.fetch import inheritance, installer, locked
from bundler.fetch.assemble import Plan, assemble
from bundler.fetch.providers import Providers
from bundler.format.components import KINDS
from bundler.format.manifest import Environment
from bundler.net import urls
from bundler.net.client import Client
from bundler.net.failures import UnreachableError
from bundler.request import stated, targets
from bundler.request.bad_lines import bad_lines_error
from bundler.request.services import Notes, Services
from bundler.target.model import Needs, Target
from bundler.torch_rules import choose


class Planner:
    """Makes the plans of one fetch: the first, whose notes the user hears at once, and any that mending needs."""

    def __init__(self, settled: SettledRequest, services: Services) -> None:
        self.settled = settled
        self._services = services
        self._opening_notes = list(services.notes.taken)  # from reading the request, so they hold for every plan

    def plan(self) -> Plan:
        return _make_plan(self.settled, self._services)

    def plan_quietly(self, settled: SettledRequest) -> Plan:
        """Plan a variant of the request. Its notes are kept in the plan, and not shown."""
        return _make_plan(settled, self.quiet_services())

    def quiet_services(self) -> Services:
        notes = Notes(SILENT, self._services.client.session.redact, force=self._services.notes.force)
        notes.taken.extend(self._opening_notes)
        return replace(self._services, notes=notes)


def _make_plan(settled: SettledRequest, services: Services) -> Plan:
    providers = Providers(settled, services)
    problems = settled.inputs.problems
    try:
        environments = _plan_environments(settled, providers, services.notes)
    except BundleError as error:
        # What is wrong with the user's files comes first: it may well be the cause of this.
        if problems and not any(problem.text in error.why for problem in problems):
            raise bad_lines_error(problems) from error
        if settled.base:
            inheritance.add_advice(error)
        if services.dry_run and isinstance(error, UnreachableError):
            raise _naming_hosts(error, settled.sources.indexes, services.client) from error
        raise
    if problems:
        raise bad_lines_error(problems)

    loose_files = providers.loose_files()
    for note in inheritance.notes_on_staying(settled.request.drop, settled.inputs, environments):
        services.notes.add(note)
    if not (loose_files or settled.base or any(planned.parts for planned in environments)):
        raise _nothing_to_carry(has_requirements=bool(settled.inputs.requirements))
    libraries = []
    if not settled.request.no_installer:
        machines = [planned.target for planned in environments]
        libraries = installer.libraries(machines, settled.sources, settled.lock, services)
    return assemble(environments, loose_files, libraries, settled, providers, services)


def _plan_environments(settled: SettledRequest, providers: Providers, notes: Notes) -> list[PlannedEnvironment]:
    named, machines = _backends_and_targets(settled, providers, notes)
    lock_path = settled.request.locked
    if settled.lock:
        starts = locked.environments_in(settled.lock, named, machines, providers, notes)
    elif lock_path:
        starts = _with_forks(providers.leader.plan_from_lock(lock_path, target, named) for target in machines)
    else:
        starts = _empty_environments(settled, named, machines, providers, notes)
    planners = list(providers)
    if lock_path:
        # A lock is taken exactly as it is. Only what this request asks for on top of it is planned.
        planners = [
            provider
            for provider in planners
            if provider.name not in KINDS[settled.kind] and provider.is_asked_for(settled.request)
        ]

    environments = []
    for planned in starts:
        if not lock_path:
            notes.listener.step(f"Resolving {planned.backend} for {planned.target.describe()}")
        plans = [planned]
        for provider in planners:
            plans = _with_forks(map(provider.plan, plans))
        environments += plans
    return environments


def _with_forks(plans: Iterable[PlannedEnvironment]) -> list[PlannedEnvironment]:
    return list(chain.from_iterable(planned.with_forks() for planned in plans))


def _backends_and_targets(
    settled: SettledRequest, providers: Providers, notes: Notes
) -> tuple[list[str], list[Target]]:
    request = settled.request
    named = choose.named_backends(request.backend)
    # R torch's own names for the CPU build say which Mac is meant, too.
    macs = [backends.MAC_SPELLINGS[name] for name in named if name in backends.MAC_SPELLINGS]
    if macs:
        request = replace(request, platform=[*request.platform, *macs])
        named = list(dict.fromkeys("cpu" if name in backends.MAC_SPELLINGS else name for name in named))
    earlier = settled.lock or settled.base
    inherited = [environment.target for environment in earlier.manifest.environments] if earlier else []
    request = stated.with_target_defaults(request, settled.inputs, notes)
    machines = targets.targets_of(
        request, providers.components, inherited, lambda words: notes.tell("target", words, TARGET)
    )
    for target in machines:
        stated.check_target(target, settled.inputs, notes)
    return named, machines


def _empty_environments(
    settled: SettledRequest, named: Sequence[str], machines: Sequence[Target], providers: Providers, notes: Notes
) -> list[PlannedEnvironment]:
    """One for each pairing of a backend with a target."""
    leader = providers.leader
    if leader.needs_backend and "none" in named:
        raise UsageError(f"a bundle of kind {settled.kind} needs a backend", hint="name one, like cpu or cu126")
    options = choose.BackendOptions(
        builds_for=leader.wanted_builds,
        command=leader.fetch_command,
        default=_default_backend(settled, providers),
        planning_may_change_it=settled.kind == "wheels",
    )
    clues = choose.Clues(
        named=named,
        from_addresses=settled.sources.backend_hints,
        requirements=[*settled.inputs.requirements, *settled.inputs.constraints],
        base=settled.base.manifest.environments if settled.base else (),
        describes_another_machine=bool(settled.request.target),
    )
    stated_for = {
        target: stated.backends_for(target, named, settled.request, settled.inputs, notes) for target in machines
    }
    if all(names == named for names in stated_for.values()):
        pairings = choose.pairings(machines, clues, options, notes)
    else:
        pairings = []
        for target, names in stated_for.items():
            pairings += choose.pairings([target], replace(clues, named=names), options, notes)
    return [
        PlannedEnvironment(
            Environment(
                name="", kind=settled.kind, backend=pairing.backend, target=pairing.target, needs=Needs(), packages=()
            )
        )
        for pairing in pairings
    ]


def _default_backend(settled: SettledRequest, providers: Providers) -> str | None:
    if settled.base:
        return None
    if not settled.inputs.requirements and any(provider.stands_alone for provider in providers):
        return "none"
    return providers.leader.default_backend


def _nothing_to_carry(*, has_requirements: bool) -> UsageError:
    if has_requirements:
        return UsageError("none of the requirements applies to the target", hint="check their markers and --platform")
    return UsageError("the backend none bundles only what is named, and nothing is", hint="name a package, or give -r")


def _naming_hosts(error: UnreachableError, indexes: Sequence[str], client: Client) -> NetworkError:
    """Nothing can be planned without an index's pages, but a firewall ticket can still name what is known."""
    catalog = packages()
    hosts = client.session.hosts | {client.host_of(url) for url in indexes if urls.is_remote(url)}
    if urls.host(catalog.torch_index) in hosts:
        hosts.add(client.host_of(catalog.torch_files))
    return NetworkError(
        error.what,
        *error.why,
        f"hosts to allow, as far as is known: {', '.join(sorted(hosts))}",
        hint="the index's pages may name more, so run this where it can be read; or set HTTPS_PROXY, or give --mirror",
    )
