"""Builds HTML so that text can only ever be text: whatever is not :class:`Html` is escaped."""

from __future__ import annotations

from html import escape
from typing import Iterable, Sequence


class Html(str):
    """Markup that this module made."""


def join(*parts: object) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(name: str, /, *children: object, css: str = "", **attributes: str) -> Html:
    """*css* is the element's class."""
    if css:
        attributes["class"] = css
    opening = "".join([name, *(f' {key}="{escape(value)}"' for key, value in attributes.items())])
    return Html(f"<{opening}>{join(*children)}</{name}>")


def bullets(items: Iterable[object]) -> Html:
    return tag("ul", *(tag("li", item) for item in items))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], css: str = "") -> Html:
    """The headings are in a thead, which a browser prints again on every sheet. A column of sizes is set right."""
    classes = ["number" if heading == "Size" else "" for heading in headings]

    def row_of(cell_tag: str, cells: Sequence[object]) -> Html:
        return tag("tr", *(tag(cell_tag, cell, css=cell_class) for cell, cell_class in zip(cells, classes)))

    body = tag("tbody", *(row_of("td", cells) for cells in rows))
    return tag("table", tag("thead", row_of("th", headings)), body, css=css)


def facts(rows: Iterable[tuple[str, object]], css: str = "") -> Html:
    """A table of labels and values."""
    return tag(
        "table", *(tag("tr", tag("th", label), tag("td", value)) for label, value in rows), css=f"facts {css}".strip()
    )


def section(heading: str, *children: object) -> Html:
    return Html(tag("section", tag("h2", heading), *children) + "\n")
