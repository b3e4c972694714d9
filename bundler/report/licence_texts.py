"""The licence texts of all that a bundle carries, as one text file."""

from __future__ import annotations

from typing import Iterator, Sequence

from bundler.report.inventory import Item

_RULE = "=" * 78


def licence_texts(items: Sequence[Item]) -> str:
    """A text that several packages share is given once: NVIDIA's alone is some thirty pages, a dozen times over."""
    first_holders: dict[str, str] = {}
    lines = ["The licence texts that the packages of this transfer hold, as their publishers wrote them."]
    for item in items:
        if item.is_carried:
            lines += ["", _RULE, f"{item.label} ({item.role.noun})"]
            lines += [f"Stated licence: {item.licence.stated if item.licence else 'none'}", _RULE]
            lines += _texts_of(item, first_holders)
    return "\n".join(lines) + "\n"


def _texts_of(item: Item, first_holders: dict[str, str]) -> Iterator[str]:
    if not item.inside.was_read:
        yield f"\n{item.file.name} was not opened. Any licence text is inside it."
    elif not item.inside.licence_texts:
        yield "\nIt holds no licence file."
    for path, content in item.inside.licence_texts.items():
        content = "\n".join(content.splitlines()).strip("\n")
        yield f"\n--- {path}\n"
        if content in first_holders:
            yield f"The same text as {first_holders[content]}."
        else:
            first_holders[content] = f"{path} of {item.label}"
            yield content
