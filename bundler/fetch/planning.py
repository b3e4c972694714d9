"""The plan: which environments and files a request comes to."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from bundler.archive.names import portable
from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.components.libtorch import plan as libtorch
from bundler.components.r import plan as r
from bundler.components.source import plan as source
from bundler.components.wheels import plan as wheels
from bundler.errors import BundleError, NetworkError, UsageError
from bundler.events import Listener
from bundler.fetch import installer, locked
from bundler.format.bundle import open_manifest
from bundler.format.manifest import AnyManifest, Draft, Environment, PlannedFile, format_version_for
from bundler.format.pack.reader import Password
from bundler.net import urls
from bundler.net.failures import UnreachableError
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.request import settings, targets
from bundler.request.context import Context, Resolved
from bundler.request.inputs import Inputs, Reader
from bundler.request.model import Request
from bundler.request.want import COMMAND_LINE
from bundler.system import threads
from bundler.torch_rules import choose, torch_source

_FOLDERS = {"wheel": "wheels", "libtorch": "archives", "lantern": "archives", "tree": "sources"}
_ONLY_FOR = {
    "abi": ("libtorch", "r"),
    "libtorch": ("libtorch", "r"),
    "lantern": ("r",),
    "cran_url": ("r",),
    "git": ("source",),
    "requirement_files": ("wheels", "source"),
    "constraint_files": ("wheels", "source"),
}


@dataclass(frozen=True)
class Plan:
    manifest: Draft
    links: dict[str, Link]  # by path in the bundle
    installer: Sequence[Link]
    context: Context


def _read_inputs(request: Request, kind: str) -> Inputs:
    reader = Reader(may_build=request.build_sdists)
    for line in request.requirements if kind != "r" else ():
        reader.add(re.sub(r"^libtorch\b", "torch", line) if kind == "libtorch" else line, COMMAND_LINE)
    for path in request.requirement_files:
        reader.read(path)
    for path in request.constraint_files:
        reader.read(path, constraint=True)
    inputs = reader.inputs
    for name, line, variable in (
        settings.pins_from_variables() if kind in ("wheels", "libtorch") and not request.locked else ()
    ):
        pinned = any(
            want.name == name and (want.specifier or want.url) for want in (*inputs.wants, *inputs.constraints)
        )
        if not pinned and (kind == "wheels" or name == "torch"):
            reader.add(line, variable, constraint=kind == "wheels")
            inputs.remarks.append(f"pinned {line}, from {variable}")
    return inputs


def _require_consistent(request: Request, kind: str) -> None:
    for name, kinds in _ONLY_FOR.items():
        if getattr(request, name) and kind not in kinds:
            flag = {"requirement_files": "-r", "constraint_files": "-c"}.get(name, f"--{name.replace('_', '-')}")
            raise UsageError(
                f"{flag} does not apply to a bundle of kind {kind}", hint=f"add `--kind {kinds[-1]}`, or leave it out"
            )
    if request.locked and (request.requirements or request.requirement_files or request.constraint_files):
        raise UsageError(
            "a lock is taken exactly as it is, so no requirements can go with it",
            hint="--base adds to an earlier bundle",
        )


def _environments(context: Context, kind: str, lock: AnyManifest | None) -> list[Resolved]:
    request = context.request
    named = choose.named_backends(request.backend)
    if macs := [backends.MAC_SPELLINGS[name] for name in named if name in backends.MAC_SPELLINGS]:
        request = replace(request, platform=[*request.platform, *macs])
        named = list(dict.fromkeys("cpu" if name in backends.MAC_SPELLINGS else name for name in named))
    inherited = [each.target for manifest in (lock or context.base,) if manifest for each in manifest.environments]
    machines = targets.targets_of(request, kind, inherited, lambda words: context.note("target", words))
    if lock and request.locked:
        return locked.from_manifest(context, lock, request.locked, named, machines)
    if request.locked:
        return [locked.from_pylock(context, request.locked, target, named) for target in machines]
    if kind in ("libtorch", "r") and "none" in named:
        raise UsageError(f"a bundle of kind {kind} needs a backend", hint="name one, like cpu or cu126")
    wants = [*context.inputs.wants, *context.inputs.constraints]
    builds_for, command, plan = {
        "wheels": (lambda _, target: torch_source.wanted_builds(wants, target), torch_source.COMMAND, wheels.plan),
        "libtorch": (libtorch.builds_for, libtorch.COMMAND, libtorch.plan),
        "r": (r.builds_for, r.COMMAND, r.plan),
        "source": (lambda _, target: torch_source.wanted_builds(wants, target), torch_source.COMMAND, source.plan),
    }[kind]
    default = "none" if kind == "source" and not context.base else None
    found = []
    for pairing in choose.pairings(context, named, machines, partial(builds_for, context), command, default):
        context.listener.step(f"Resolving {pairing.backend} for {pairing.target.describe()}")
        found.append(plan(context, pairing.backend, pairing.target))
    return found


def _added(context: Context, lock: AnyManifest | None) -> list[Link]:
    links = []
    for location in context.request.add:
        if urls.is_remote(location):
            address, _, fragment = location.partition("#")
            stated = re.fullmatch(r"sha256=([0-9a-f]{64})", fragment.lower())
            links.append(
                context.found(
                    Link(urls.filename(address) or "download", address, stated and stated[1], hash_origin="lock")
                )
            )
        elif (path := urls.local_path(location)).is_file():
            links.append(Link(path.name, path=path, hash_origin="local-file"))
        else:
            raise UsageError(
                f"{urls.redact(location)} is not a file or a URL",
                hint="--add takes one file at a time; zip a folder first",
            )
    if lock and context.request.locked:
        links += [locked.locked_link(context, lock, file.path, context.request.locked) for file in lock.added]
    elif context.base:
        names = {portable(link.filename) for link in links}
        links += [context.link_to(context.base, file.path) for file in context.base.added if file.name not in names]
    return links


def _r_folder(environment: Environment, link: Link) -> str:
    """As CRAN lays them out, so that R can use the folder as a repository."""
    if link.filename.endswith(".tar.gz"):
        return "cran/src/contrib"
    found = re.search(r"/(bin/(?:windows|macosx)/.*contrib/[0-9.]+)/", link.url or "")
    return f"cran/{found[1]}" if found else f"cran/bin/{environment.target.os}"


def _paths(wanted: Sequence[tuple[str, Link]]) -> dict[tuple[str, str], str]:
    """A path for each (folder, file). Two files of one name each get a folder of their own."""
    names = {(folder, link.key): portable(link.filename) for folder, link in wanted}
    tags = {
        (folder, link.key): link.sha256 or f"{link.url} {link.user_agent}" if link.sha256 or link.url else str(place)
        for place, (folder, link) in enumerate(wanted)
    }
    uses = Counter((folder, name.lower()) for (folder, _), name in names.items())
    return {
        (folder, key): f"{folder}/{name}"
        if uses[folder, name.lower()] == 1
        else f"{folder}/{hashlib.sha256(tags[folder, key].encode()).hexdigest()[:8]}/{name}"
        for (folder, key), name in names.items()
    }


def _names(environments: Sequence[Environment]) -> list[str]:
    names: list[str] = []
    for each in environments:
        python = [f"py{each.target.python_series}"] if each.target.python else []
        name = "-".join([each.backend, each.target.platform, *python])
        names.append(
            next(free for count in range(len(names) + 1) if (free := name + f"-{count + 1}" * bool(count)) not in names)
        )
    return names


def _file(context: Context, path: str, link: Link) -> PlannedFile:
    old = next((file for file in context.base.files if file.sha256 == link.sha256), None) if context.base else None
    if old:
        return replace(old, path=path, carried=False)
    origin = (
        link.hash_origin if link.sha256 else "local-file" if link.path else "lock" if link.one_of else "first-download"
    )
    return PlannedFile(
        path,
        link.size,
        link.sha256,
        link.url and context.client.session.redact(link.url),
        origin,
        True,
        link.built_from,
    )


def _measure(context: Context, links: Sequence[Link]) -> list[Link]:
    """Learn the sizes, which also shows that each file exists before the large one begins."""
    in_base = {file.sha256 for file in context.base.files} if context.base else set()
    # One file from each host is enough to show a dry run where that host redirects to.
    samples = {urls.host(link.url): link for link in links if link.url and not link.path} if context.dry_run else {}

    def measure(link: Link) -> Link:
        if link.sha256 in in_base or (link.size is not None and link not in samples.values()):
            return link
        if cached := context.client.cache.find(link.sha256):
            return replace(link, size=cached.stat().st_size)
        try:
            return context.client.measured(link)
        except UnreachableError as error:
            if not context.dry_run:
                raise
            context.warn("network", f"{error.what}, so it is not confirmed that its files exist")
            return link

    return threads.run_all(measure, links, CONNECTIONS, patience=0)


def _assemble(context: Context, resolved: Sequence[Resolved], added: Sequence[Link], lock: AnyManifest | None) -> Plan:
    wanted = [
        (_FOLDERS.get(package.role) or _r_folder(each.environment, link), link)
        for each in resolved
        for package, link in each.parts
    ] + [("files", link) for link in added]
    if not wanted:
        raise UsageError("none of the requirements applies to the target", hint="check their markers and --platform")
    paths = _paths(wanted)
    in_order = [paths[folder, link.key] for folder, link in wanted]
    links = dict(sorted(zip(in_order, (link for _, link in wanted), strict=True), key=lambda item: item[0]))
    links = dict(zip(links, _measure(context, list(links.values())), strict=True))
    places = iter(in_order)
    environments = [
        replace(
            each.environment,
            name=name,
            packages=tuple(replace(package, file=next(places)) for package, _ in each.parts),
        )
        for each, name in zip(resolved, _names([each.environment for each in resolved]), strict=True)
    ]
    machines = [environment.target for environment in environments]
    libraries = (
        [] if context.request.no_installer else installer.libraries(context, machines, lock.installer if lock else ())
    )
    redact = context.client.session.redact
    manifest = Draft(
        format_version_for(environments),
        None,
        tuple(_file(context, path, link) for path, link in links.items()),
        tuple(environments),
        tuple(context.notes),
        context.base.id if context.base else None,
        installer=tuple(
            PlannedFile(link.filename, link.size, link.sha256, link.url and redact(link.url)) for link in libraries
        ),
    )
    if all(file.sha256 for file in manifest.files):
        manifest = replace(manifest, id=manifest.identity())
    return Plan(manifest, links, libraries, context)


def _blocked_plan(context: Context, error: UnreachableError) -> NetworkError:
    """Nothing can be planned without an index's pages, but a firewall ticket can still name what is known."""
    client, catalog = context.client, packages()
    hosts = client.session.hosts | {client.host_of(url) for url in context.sources.indexes if urls.is_remote(url)}
    if urls.host(catalog.torch_index) in hosts:
        hosts.add(client.host_of(catalog.torch_files))
    return NetworkError(
        error.what,
        *error.why,
        f"hosts to allow, as far as is known: {', '.join(sorted(hosts))}",
        hint="the index's pages may name more, so run this where it can be read; or set HTTPS_PROXY, or give --mirror",
    )


@contextmanager
def planning(
    request: Request, listener: Listener, *, dry_run: bool, password: Password | None = None
) -> Iterator[Plan]:
    """Yield the plan, with its network session still open."""
    base = open_manifest(request.base, password) if request.base else None
    lock = (
        locked.read_locked_manifest(request.locked) if request.locked and not locked.is_pylock(request.locked) else None
    )
    earlier = lock or base
    kind = request.kind or (earlier.environments[0].kind if earlier else "wheels")
    if earlier and earlier.environments[0].kind != kind:
        raise UsageError(
            f"the earlier bundle is of kind {earlier.environments[0].kind}, not {kind}", hint="leave out --kind"
        )
    _require_consistent(request, kind)
    inputs = _read_inputs(request, kind)
    context = Context(request, inputs, base, listener, dry_run)
    try:
        try:
            resolved = _environments(context, kind, lock)
        except BundleError as error:
            # What is wrong with the files comes first: it may well be the cause of this.
            if inputs.problems and inputs.problems[0] not in error.why:
                raise wheels.problems_error(inputs.problems) from None
            if dry_run and isinstance(error, UnreachableError):
                raise _blocked_plan(context, error) from None
            raise
        if inputs.problems:
            raise wheels.problems_error(inputs.problems)
        yield _assemble(context, resolved, _added(context, lock), lock)
    except BundleError as error:
        redact = context.client.session.redact
        error.what, error.why, error.hint = (
            redact(error.what),
            tuple(map(redact, error.why)),
            error.hint and redact(error.hint),
        )
        error.args = (error.what,)
        raise
    finally:
        context.client.session.close()
