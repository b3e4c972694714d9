"""Finds a lock's files again. No list of packages is read, so a file that the channel has delisted is still had."""

from __future__ import annotations

from dataclasses import replace

from bundler.components.planned import PackagePart
from bundler.components.programs.channel import Channel
from bundler.components.programs.platforms import SUBDIRS
from bundler.components.programs.starter import member_named, take_out
from bundler.format.programs import STARTER
from bundler.net import urls
from bundler.net.link import Link, link_from_url
from bundler.request.services import Services
from bundler.target.model import Target


def relink(part: PackagePart, target: Target, mirror: str | None, services: Services) -> Link:
    """With *mirror*, the same files are taken from that channel."""
    link, client = part.link, services.client

    def from_mirror(locked: Link) -> Link:
        if locked.path or not mirror:
            return locked
        is_for_any = (locked.url or "").rpartition("/")[0].endswith("/noarch")
        return Channel(mirror, services).moved_here(locked, "noarch" if is_for_any else SUBDIRS[target.platform])

    if part.package.role != STARTER:
        return from_mirror(link)
    member = member_named(link.filename, target)
    if link.path or client.cache.find(link.sha256) or not (member and link.built_from):
        return link
    source = link_from_url(link.built_from)
    if not urls.is_remote(link.built_from):  # a channel in a folder, whose path the manifest does not keep
        source = replace(source, url=None)
    return replace(link, path=take_out(member, from_mirror(client.locate(source)), client).path)
