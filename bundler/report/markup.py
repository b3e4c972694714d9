"""Builds the review page's HTML, escaping whatever is not :class:`Html`, and holds its style sheet."""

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


# BUNDLE_ID stands for the first digits of the bundle's id.
STYLE = """
:root { color-scheme: light dark; --line: #8885; --soft: #8881; --bar: #3b6ea5; --alert: #b4530a; }
html { font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; margin: 0 0 .2rem; }
h2 { font-size: 1.2rem; margin: 1.8rem 0 .5rem; }
h3 { font-size: 1rem; margin: .6rem 0 .2rem; }
p, ul { margin: .3rem 0; }
ul { padding-left: 1.3rem; }
code, small { font-size: .8rem; overflow-wrap: anywhere; }
small { display: block; opacity: .75; }
pre { background: var(--soft); padding: .5rem .8rem; white-space: pre-wrap; font-size: .85rem; }

table { border-collapse: collapse; width: 100%; font-size: .9rem; margin-bottom: .8rem; }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; border-bottom: 1px solid var(--line); }
thead th { background: var(--soft); }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.facts th { width: 12.5rem; }
.form td { height: 2.2rem; white-space: pre-wrap; }
.form th, .form td { vertical-align: bottom; border-bottom-color: #888; }
.packages { table-layout: fixed; }
.packages th:nth-child(1) { width: 22%; }
.packages th:nth-child(2) { width: 9%; }
.packages th:nth-child(3), .packages th:nth-child(4) { width: 14%; }

.finding { border-left: 4px solid var(--alert); background: var(--soft); padding: .1rem 1rem .4rem; margin: .7rem 0; }
.columns ul { columns: 2 18rem; }
.alert { color: var(--alert); font-weight: 600; }
.chart td { border: 0; padding: .15rem .6rem; white-space: nowrap; }
.chart td:nth-child(2) { width: 100%; }
.bar { background: var(--bar); height: 1.1rem; min-width: 1px; print-color-adjust: exact; }

@page {
  margin: 16mm 14mm 18mm;
  @bottom-left { content: "Transfer review of bundle BUNDLE_ID"; font: 8pt sans-serif; }
  @bottom-right { content: "Page " counter(page) " of " counter(pages); font: 8pt sans-serif; }
}
@media print {
  :root { color-scheme: light; }
  html { font-size: 9.5pt; }
  body { margin: 0; padding: 0; max-width: none; }
  h2, h3, h2 + p, h3 + p { break-after: avoid; }
  tr, li, pre, .facts, .chart { break-inside: avoid; }
  .finding { background: none; }
}
"""
