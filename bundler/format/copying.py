"""Lists an opened bundle's files for copying, and joins an update to its bases to give a whole bundle."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Collection, Sequence

from bundler.errors import BundleError, IntegrityError, UsageError
from bundler.events import Listener, Note
from bundler.format.bundle import Bundle
from bundler.format.content import Content
from bundler.format.integrity.sums import write_sums
from bundler.format.integrity.verify import damage, expected_files, presence_problem
from bundler.format.manifest import (
    INSTALLER,
    MANIFEST,
    README,
    SIGNATURE,
    SUMS,
    WHOLE_FOLDER,
    File,
    Manifest,
    PlannedFile,
)
from bundler.format.readme import as_bytes, commands
from bundler.system import text

_WHOLE_PREFIX = f"{WHOLE_FOLDER}/"


def contents_of(bundle: Bundle, only: Collection[str] | None = None) -> list[Content]:
    """Its files under their right names, without any that do not belong; or *only* those with these paths."""
    bundle.require_intact_manifest()
    if not bundle.sums_bytes:
        raise BundleError(f"{SUMS} is missing from {bundle.location}", hint="`verify` gives a code to have it resent")
    files = [file for file in expected_files(bundle) if only is None or file.path in only]
    problems = [presence_problem(bundle, file) for file in files]
    if harmful := [problem for problem in problems if problem and problem.harmful]:
        raise damage(bundle, harmful)

    contents = [_content_of(bundle, file) for file in files]
    if only is None or SUMS in only:
        contents.append(Content.of(SUMS, bundle.sums_bytes))
        if bundle.signature:
            contents.append(Content.of(SIGNATURE, bundle.signature))
    return contents


def _content_of(bundle: Bundle, file: PlannedFile) -> Content:
    medium, name = bundle.require(file)
    # A generated file that the checksum list lacks has no hash, and is refused as altered when it is copied.
    return Content(file.path, medium.size(name) or 0, file.sha256 or "", partial(bundle.open, file))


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
        what = "the whole bundle is unsigned, unlike the update: it has a new checksum list"
        listener.note(Note("signature", f"{what}; sign it with your own key", warning=True))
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
    heading = "This is a whole bundle, joined from an update and its bases. It installs with no network and no root."
    return as_bytes([heading, *commands("In this folder", run, ".")])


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
