"""Joins an update to the bundles that it builds on, giving the whole bundle that it stands for."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from bundler.errors import IntegrityError, UsageError
from bundler.events import Listener, Note
from bundler.format.bundle import Bundle
from bundler.format.content import Content
from bundler.format.copying import contents_of
from bundler.format.integrity.sums import write_sums
from bundler.format.manifest import INSTALLER, MANIFEST, README, SUMS, WHOLE_FOLDER, File, Manifest
from bundler.format.readme import as_bytes
from bundler.system import text

_WHOLE_PREFIX = f"{WHOLE_FOLDER}/"


def whole_contents(
    bundle: Bundle, bases: Sequence[Bundle], listener: Listener, *, will_be_signed: bool = False
) -> list[Content]:
    """The files of *bundle*; with *bases*, in any order, those of the whole bundle, which has the update's id."""
    if not bases:
        return contents_of(bundle)
    update = bundle.manifest
    if not update.base:
        raise UsageError(f"{update.label} is a whole bundle already", hint="name the update first, then --base OLD")

    own = {content.path: content for content in contents_of(bundle)}
    generated = _generated_files(update, own)
    files = [own[file.path] for file in update.carried] + _files_from(bases, update)
    whole = replace(update.as_whole(), generated=tuple(sorted(content.path for content in generated)))
    contents = [*files, *generated, Content.of(MANIFEST, whole.to_bytes())]
    contents.append(Content.of(SUMS, write_sums({content.path: content.sha256 for content in contents})))
    if bundle.signature and not will_be_signed:
        advice = (
            "the whole bundle is unsigned, unlike the update: it has a new checksum list; sign it with your own key"
        )
        listener.note(Note("signature", advice, warning=True))
    return contents


def _generated_files(update: Manifest, own: dict[str, Content]) -> list[Content]:
    """Fetch put the whole bundle's version of each generated file in a folder of the update, if the two differ."""
    generated = {path: own[path] for path in update.generated if not path.startswith(_WHOLE_PREFIX)}
    for path in update.generated:
        if path.startswith(_WHOLE_PREFIX):
            plain_path = path[len(_WHOLE_PREFIX) :]
            generated[plain_path] = replace(own[path], path=plain_path)
    if _WHOLE_PREFIX + README not in own:
        generated[README] = Content.of(README, _plain_readme(update))
    return list(generated.values())


def _plain_readme(update: Manifest) -> bytes:
    """For an update of torch-bundler 0.1.0, whose only read-me says that a base is needed."""
    run = f"python3 {INSTALLER}" if INSTALLER in update.generated else "bundle"
    return as_bytes(
        [
            "This is a whole bundle, joined from an update and its bases. It installs with no network and no root.",
            "",
            "In this folder, type:",
            "",
            *(f"    {run} {command} ." for command in ("verify", "show", "install")),
        ]
    )


def _files_from(bases: Sequence[Bundle], update: Manifest) -> list[Content]:
    """The files that *update* leaves to its bases, under the paths that it gives them."""
    wanted = [file for file in update.files if not file.carried]
    wanted_hashes = {file.sha256 for file in wanted}
    by_hash: dict[str, Content] = {}
    for base in bases:
        paths = [file.path for file in base.manifest.carried if file.sha256 in wanted_hashes - by_hash.keys()]
        with base.naming_volumes():
            by_hash.update((content.sha256, content) for content in contents_of(base, only=paths))
    if lacking := [file for file in wanted if file.sha256 not in by_hash]:
        raise _missing_base(update, [base.manifest for base in bases], lacking)
    return [replace(by_hash[file.sha256], path=file.path) for file in wanted]


def _missing_base(update: Manifest, bases: Sequence[Manifest], lacking: Sequence[File]) -> IntegrityError:
    """Follow the chain back as far as it was given, and name the link that comes next."""
    unused = {base.id: base for base in bases}
    oldest = update
    while oldest.base in unused and unused[oldest.base].base:
        oldest = unused.pop(oldest.base)
    return IntegrityError(
        f"{oldest.label} is an update to {oldest.base_label}, which is needed too",
        f"no base that was given holds {text.some([file.name for file in lacking])}",
        *(f"{base.label} was given, and is not that bundle" for base in unused.values()),
        hint="add --base with the path of that bundle, and again for each one that it builds on",
    )
