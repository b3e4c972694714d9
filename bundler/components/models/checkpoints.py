"""Plans and checks the files of `--checkpoint`: weights that torch.hub finds in its cache by their file name."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from bundler.components import plain_files
from bundler.components.downloaded import DownloadedFile
from bundler.components.planned import PackagePart
from bundler.errors import UsageError
from bundler.format.manifest import THE_JOB, InnerFile, Package
from bundler.net import block_page, urls
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.request.services import Notes
from bundler.system import disk

ROLE = "checkpoint"
VERSION_DIGITS = 8
# torch.hub's convention: the name ends with the start of the file's SHA-256. Digits alone are more often a date.
_STATED_HASH = re.compile(r"-(?![0-9]+\.)([0-9a-f]{8,64})\.")
_BROWSER_NUMBER = re.compile(r" ?\([0-9]+\)(?=\.)")


def plan(locations: Sequence[str], client: Client, notes: Notes) -> list[PackagePart]:
    return _parts_for([_link_to(location, client) for location in dict.fromkeys(locations)], notes)


def for_job(links: Sequence[Link], notes: Notes) -> list[PackagePart]:
    """Those that the job was seen to download."""
    parts = []
    for package, link in _parts_for(links, notes):
        notes.tell(package.name, f"carried the checkpoint {link.filename}: the job downloads it")
        parts.append(PackagePart(replace(package, requested=False, required_by=(THE_JOB,)), link))
    return parts


def _parts_for(links: Sequence[Link], notes: Notes) -> list[PackagePart]:
    parts: dict[str, PackagePart] = {}
    for link in links:
        filename = _name_in_torch_hub(link, notes)
        name = plain_files.package_name(filename)
        if name.lower() in parts:
            raise UsageError(
                f"two checkpoints are named {filename}",
                "torch.hub tells them apart by name alone",
                hint="leave one out, or carry it with --add",
            )
        # A checkpoint has no version, so the start of its hash stands in once that is known.
        version = (link.sha256 or "0")[:VERSION_DIGITS]
        package = Package(name, version, role=ROLE, requested=True, contents=(InnerFile(filename),))
        parts[name.lower()] = PackagePart(package, replace(link, filename=filename))
        if not filename.endswith(".safetensors"):
            notes.warn(name, f"{filename} is a checkpoint, and as a pickle it can run code when it is loaded")
    return list(parts.values())


def _link_to(location: str, client: Client) -> Link:
    link = plain_files.link_to(location, client)
    if not link.path:
        return link
    if not link.path.is_file():
        raise UsageError(
            f"{urls.redact(location)} is not a file or a URL",
            hint="give the address of the weights, which torchvision has as `ResNet50_Weights.DEFAULT.url`, or the "
            "file downloaded from there; --add carries a folder",
        )
    return replace(link, sha256=link.sha256 or disk.sha256_of(link.path))


def _name_in_torch_hub(link: Link, notes: Notes) -> str:
    if link.url:
        # As torch.hub takes it, with any % escapes left in.
        return posixpath.basename(urlsplit(link.url).path) or link.filename
    filename = _BROWSER_NUMBER.sub("", link.filename)
    if filename != link.filename:
        notes.tell(filename, f"{link.filename} travels as {filename}: a browser seems to have numbered it")
    return filename


def confirm(package: Package, download: DownloadedFile, notes: Notes) -> None:
    """Refuse what cannot be weights. torch.hub checks nothing of a file that it finds in place."""
    filename, verified = package.contents[0].name, download.verified
    plain_files.refuse_pointers({filename: verified.path})
    with verified.path.open("rb") as file:
        start = file.read(disk.CHUNK)
    if not start or block_page.stands_in_for(filename, start):
        what = "a web page, and not weights" if start else "empty"
        raise UsageError(f"the checkpoint {filename} is {what}", hint="download it again, from its direct link")
    stated = _STATED_HASH.search(filename)
    if stated and not verified.sha256.startswith(stated[1]):
        why = f"its SHA-256 begins {verified.sha256[: len(stated[1])]}, not {stated[1]}"
        notes.warn(package.name, f"{filename} may not be the file that its name says: {why}")
