"""Fetches a bundle, as a folder or straight into a pack."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bundler.components.wheels import locks
from bundler.components.wheels.confirm import IncompleteError
from bundler.errors import BundleError, UsageError
from bundler.events import SILENT, Listener
from bundler.fetch import pyz
from bundler.fetch.confirm import confirm
from bundler.fetch.gather import Gathered, gather
from bundler.fetch.planning import Plan, planning
from bundler.format import readme
from bundler.format.bundle import open_bundle
from bundler.format.folder import Folder
from bundler.format.integrity import signature
from bundler.format.integrity.sums import write_sums
from bundler.format.manifest import INSTALLER, MANIFEST, SIGNATURE, SUMS, Draft, Manifest
from bundler.format.manifest_reader import read_manifest
from bundler.format.pack.reader import Password
from bundler.format.pack.writer import PackOptions, new_pack
from bundler.format.writer import Content, new_folder
from bundler.net.session import CONNECTIONS
from bundler.request.model import Request
from bundler.system import threads


@dataclass(frozen=True)
class Planned:
    manifest: Draft
    hosts: tuple[str, ...]  # every host that fetching it would contact, after mirrors
    base: Manifest | None


@dataclass(frozen=True)
class Fetched:
    manifest: Manifest
    path: Path
    files: tuple[Path, ...]  # of a pack
    base: Manifest | None


def plan(request: Request, listener: Listener = SILENT, *, password: Password | None = None) -> Planned:
    """Resolve, and download nothing but what resolving needs. *password* is for an encrypted base."""
    with planning(request, listener, dry_run=True, password=password) as made:
        client = made.context.client
        links = [made.links[file.path] for file in made.manifest.carried] + list(made.installer)
        hosts = client.session.hosts | {client.host_of(link.url) for link in links if link.url and not link.path}
        return Planned(replace(made.manifest, notes=tuple(made.context.notes)), tuple(sorted(hosts)), made.context.base)


def default_name(manifest: Draft) -> str:
    environments = manifest.environments
    first = environments[0]
    order = [each for name in ("torch", "lantern", "libtorch") for each in first.packages if each.name == name]
    lead = next(iter(first.having("tree") or order or [each for each in first.packages if each.requested]), None)
    name = {"r": "r-torch", "source": f"{lead.name}-source" if lead else ""}.get(first.kind) or (
        lead.name if lead else "bundle"
    )
    parts = [
        [name],
        [lead.version.partition("+")[0]] if lead else [],
        [each.backend for each in environments if each.backend != "none"],
        [each.target.platform for each in environments],
        [f"py{each.target.python_series}" for each in environments if each.target.python],
        [f"update-{(manifest.id or '')[:8]}".rstrip("-")] if manifest.base else [],
    ]
    return "-".join(word for part in parts for word in dict.fromkeys(part))


def _generated(made: Plan, manifest: Manifest, key: Path | None) -> tuple[Manifest, list[Content]]:
    """The files that fetch writes itself, and the manifest that names them."""
    files: dict[str, bytes] = {}
    if made.installer:
        verified = made.context.client.downloader.verified
        paths = threads.run_all(lambda link: verified(link).path, made.installer, CONNECTIONS, patience=0)
        files[INSTALLER] = pyz.build({link.filename: path for link, path in zip(made.installer, paths, strict=True)})
    for environment in manifest.environments:
        if environment.having("wheel"):
            requirements, pylock = readme.lock_names(environment, manifest)
            files[requirements] = locks.requirements_txt(environment, manifest)
            files[pylock] = locks.pylock_toml(environment, manifest)
    if manifest.environments[0].kind == "r":
        files["install.R"] = (pkgutil.get_data("bundler.install.components", "install.R") or b"").replace(
            b"\r\n", b"\n"
        )
        files["install.dcf"] = locks.install_dcf(manifest)
        files.update(locks.cran_indexes(manifest))
    manifest = replace(manifest, generated=tuple(sorted([*files, "README.txt"])))
    files["README.txt"] = readme.for_bundle(manifest)
    files[MANIFEST] = manifest.to_bytes()
    read_manifest(files[MANIFEST])  # what the other side would refuse is refused here
    contents = [Content.of(path, data) for path, data in files.items()]
    hashes = {file.path: file.sha256 or "" for file in manifest.carried}
    sums = write_sums(hashes | {content.path: content.sha256 for content in contents})
    contents += [Content.of(SUMS, sums), *([Content.of(SIGNATURE, signature.sign(sums, key))] if key else [])]
    return manifest, contents


def _complete(
    made: Plan, output: Path, staging: Path | None, key: Path | None
) -> tuple[Manifest, Mapping[str, Gathered], list[Content]]:
    client = made.context.client
    for link in made.installer:
        client.prefetcher.soon(partial(client.downloader.verified, link))
    links = {file.path: made.links[file.path] for file in made.manifest.carried}
    gathered = gather(made.context, links, output, staging)
    made.context.listener.step("Confirming the set from the files themselves")
    manifest, contents = _generated(made, confirm(made, gathered), key)
    return manifest, gathered, contents


def _write(made: Plan, output: Path, options: PackOptions, listener: Listener) -> Fetched:
    if output.name.lower().endswith(".zip"):
        with new_pack(output, options, listener) as writer:
            manifest, gathered, contents = _complete(made, output, None, options.key)
            for file in manifest.carried:
                found = gathered[file.path]
                contents.append(
                    Content(
                        file.path, found.size, found.sha256, partial(Folder(found.path.parent).open, found.path.name)
                    )
                )
            writer.write(contents)
        return Fetched(manifest, output, tuple(writer.written), made.context.base)
    with new_folder(output, listener) as staging:
        manifest, gathered, contents = _complete(made, output, staging, options.key)
        for file in manifest.files:
            if not file.carried and file.path in gathered:  # only the download showed that the base has it
                gathered[file.path].path.unlink()
        for content in contents:
            content.save_in(staging)
    return Fetched(manifest, output, (), made.context.base)


def _id_of(path: Path, password: Password | None) -> str | None:
    with suppress(BundleError):
        return open_bundle(path, password=password).manifest.id
    return None


def fetch(
    request: Request,
    output: Path | None = None,
    listener: Listener = SILENT,
    *,
    pack: PackOptions | None = None,
    password: Password | None = None,
) -> Fetched:
    """Write the bundle to *output*: a folder, or a pack if it ends in .zip. By default it is named for its torch."""
    options = pack or PackOptions()
    as_pack = options.split is not None or options.passphrase is not None
    if output and as_pack and not output.name.lower().endswith(".zip"):
        raise UsageError("only a pack can be split or encrypted", hint=f"give `-o {output.name}.zip`")
    for last_try in (False, True):
        with planning(request, listener, dry_run=False, password=password) as made:
            path = output or Path(default_name(made.manifest) + ".zip" * as_pack)
            if made.manifest.base and made.manifest.base == _id_of(path, password):
                raise UsageError("an update cannot take the place of its own base", hint="give -o another path")
            try:
                return _write(made, path, options, listener)
            except IncompleteError:
                if last_try or request.locked or not made.context.client.wheels.was_misled:
                    raise
                listener.step("The index described a wheel wrongly; resolving again from the wheel itself")
    raise AssertionError("the last try returns or raises")
