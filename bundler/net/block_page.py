"""Tells a proxy's login or block page from the file that was asked for."""

from __future__ import annotations

import html
import re

from bundler.system import text

SAMPLE_BYTES = 2**14

_PREAMBLE = re.compile(r"(?:\s|<!--.*?(?:-->|\Z)|<\?.*?>)*", re.DOTALL)
_PAGE_TAG = re.compile(r"<(?:!doctype\s+html|html|head|body|meta|title|script|iframe)\b", re.IGNORECASE)
_TITLE = re.compile(r"<title[^<>]*>([^<]{1,120})<", re.IGNORECASE)
_ASKS_OR_REFUSES = re.compile(rb"(?i)<form|<script|password|\b(log|sign).?(in|on)\b|denied|blocked")
_ARCHIVES = (".whl", ".zip", ".conda", ".gz", ".tgz", ".bz2", ".xz", ".zst")
_MAY_BE_MARKUP = (".html", ".htm", ".xhtml", ".md", ".jinja")


def stands_in_for(filename: str, start: bytes) -> bool:
    """Whether a body that begins with *start* is a page or a notice, and cannot be the file of this name."""
    name, words = filename.lower(), text.decode(start[:SAMPLE_BYTES])
    if name.endswith(_MAY_BE_MARKUP):
        return False
    if name.endswith(_ARCHIVES):
        # No archive begins with markup or JSON, of whatever sort.
        return words.lstrip().startswith(("<", "{"))
    preamble = _PREAMBLE.match(words)
    return bool(preamble and _PAGE_TAG.match(words, preamble.end()))


def asks_or_refuses(page: bytes) -> bool:
    """Whether a page with no files on it has the marks of a login form or a refusal."""
    return bool(_ASKS_OR_REFUSES.search(page))


def title(page: bytes) -> str | None:
    """A block page's title usually names the product or the policy, which is what a ticket needs."""
    match = _TITLE.search(text.decode(page[:SAMPLE_BYTES]))
    return " ".join(html.unescape(match[1]).split()) if match else None
