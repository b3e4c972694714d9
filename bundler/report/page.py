"""One self-contained page for the person who approves a transfer. It has no script, and loads nothing."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import Iterable, Iterator, Sequence

from bundler.format import compare
from bundler.format.manifest import File, Manifest
from bundler.report.licences import Licence, licence
from bundler.system import text

SCAN_LIMIT = 2 * 10**9  # ClamAV calls anything larger clean without reading it
_BARS = 12
_ORIGINS = {
    "index": "published by the index",
    "lock": "stated by the requester",
    "first-download": "first seen, not verified upstream",
    "local-file": "taken from a local file",
    "built": "built on the fetching host",
}
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --soft: #8881; --bar: #3b6ea5; --alert: #b4530a; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; margin-bottom: .2rem; } h2 { font-size: 1.2rem; margin-top: 2.2rem; }
table { border-collapse: collapse; width: 100%; font-size: .9rem; }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; border-bottom: 1px solid var(--line); }
th { background: var(--soft); } tr { break-inside: avoid; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
code, small { font-size: .78rem; overflow-wrap: anywhere; } small { display: block; opacity: .75; }
.finding { border-left: 4px solid var(--alert); background: var(--soft); padding: .5rem 1rem; margin: .8rem 0; }
.finding summary { font-weight: 600; cursor: pointer; } .finding p, .finding ul { margin: .3rem 0; }
.alert { color: var(--alert); font-weight: 600; }
.chart td { border: 0; padding: .15rem .6rem; white-space: nowrap; } .chart td:nth-child(2) { width: 100%; }
.bar { background: var(--bar); height: 1.1rem; min-width: 1px; print-color-adjust: exact; }
.wide { overflow-x: auto; }
"""


@dataclass(frozen=True)
class _Row:
    file: File
    name: str
    version: str
    licence: Licence | None
    why: str


def _rows(manifest: Manifest) -> list[_Row]:
    rows = {file.path: _Row(file, file.name, "", None, "added by the requester") for file in manifest.added}
    for environment in manifest.environments:
        for package in environment.packages:
            chain = compare.chains(environment, package.name)[0]
            why = " \u2192 ".join(each.name for each in chain) if len(chain) > 1 else "requested"
            rows[package.file] = _Row(
                manifest.by_path[package.file], package.name, package.version, licence(package.license), why
            )
    return sorted(rows.values(), key=lambda row: (row.name.lower(), row.file.path))


def _tag(name: str, content: object, style: str = "") -> str:
    """The only way that text enters the page."""
    opening = f'{name} class="{style}"' if style else name
    return f"<{opening}>{escape(str(content))}</{name}>"


def _table(headings: Sequence[str], rows: Iterable[str]) -> str:
    head = "".join(_tag("th", heading, "number" * (heading == "Size")) for heading in headings)
    return f'<div class="wide"><table><tr>{head}</tr>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>'


def _finding(title: str, why: str, items: Sequence[str], *, shown: bool = True) -> Iterator[str]:
    if items:
        listed = "".join(_tag("li", item) for item in items)
        summary = _tag("summary", f"{title} ({len(items)})")
        yield f'<details class="finding"{" open" * shown}>{summary}{_tag("p", why)}<ul>{listed}</ul></details>'


def _findings(manifest: Manifest, rows: Sequence[_Row]) -> Iterator[str]:
    licensed = [(row, row.licence) for row in rows if row.licence]
    yield from _finding(
        "Proprietary licences",
        "These are not open source. Their terms may limit use or redistribution.",
        [f"{row.name} {row.version}: {each.stated} ({row.why})" for row, each in licensed if each.is_proprietary],
    )
    yield from _finding(
        "Hashes that nobody upstream vouches for",
        "No published hash exists for these. The one recorded is of the bytes that the fetching host saw.",
        [
            f"{row.file.name}, from {row.file.url or 'a local file'}"
            for row in rows
            if row.file.hash_origin in ("first-download", "local-file")
        ],
    )
    yield from _finding(
        "Built on the fetching host",
        "These are not their publishers' own files. They were made from the source named.",
        [f"{row.file.name}, from {row.file.built_from}" for row in rows if row.file.hash_origin == "built"],
    )
    yield from _finding(
        "Too large to scan",
        f"Some scanners pass an archive of more than {text.size(SCAN_LIMIT)}, packed or unpacked, without reading it "
        "all.",
        [
            f"{row.file.name}: {text.size(row.file.size or 0)}, "
            f"{text.size(row.file.unpacked_size or row.file.size or 0)} unpacked"
            for row in rows
            if max(row.file.size or 0, row.file.unpacked_size or 0) > SCAN_LIMIT
        ],
    )
    yield from _finding(
        "Warnings from fetch",
        "These were shown to the requester.",
        [note.text for note in manifest.notes if note.warning],
    )
    yield from _finding(
        "Licences that are unstated or not in SPDX form",
        "The package's own licence file has the terms.",
        [
            f"{row.name} {row.version}: {row.licence.stated if row.licence else 'not stated'} ({row.why})"
            for row in rows
            if not row.licence or (row.licence.is_free_text and not row.licence.is_proprietary)
        ],
        shown=False,
    )
    programs = [f"{row.file.name}: {row.file.executables} inside" for row in rows if row.file.executables]
    programs += [
        row.file.name for row in rows if row.file.name.lower().endswith((".exe", ".dll", ".msi", ".run", ".sh"))
    ]
    programs += [f"{path}: the installer" for path in manifest.generated if path.endswith((".pyz", ".R"))]
    yield from _finding(
        "Executables and native libraries", "These hold machine code, or are programs.", programs, shown=False
    )


def _chart(rows: Sequence[_Row]) -> str:
    sizes = sorted(
        ((row.file.size or 0, f"{row.name} {row.version}") for row in rows if row.file.carried), reverse=True
    )
    if rest := sizes[_BARS:]:
        sizes[_BARS:] = [(sum(size for size, _ in rest), text.plural(len(rest), "other file"))]
    largest, total = max((size for size, _ in sizes), default=0) or 1, sum(size for size, _ in sizes) or 1
    bars = (
        f'<tr>{_tag("td", name)}<td><div class="bar" style="width:{size / largest:.1%}"></div></td>'
        f"{_tag('td', text.size(size), 'number')}{_tag('td', f'{size / total:.0%}', 'number')}</tr>"
        for size, name in sizes
    )
    return f'<div class="wide"><table class="chart">{"".join(bars)}</table></div>'


def _package(row: _Row) -> str:
    file = row.file
    return (
        f"<td>{_tag('b', row.name)} "
        f"{_tag('span', row.version)}{'' if file.carried else _tag('small', 'sent earlier')}</td>"
        + _tag("td", text.size(file.size or 0), "number")
        + _tag(
            "td",
            row.licence.stated if row.licence else "not stated",
            "alert" * bool(row.licence and row.licence.is_proprietary),
        )
        + _tag("td", row.why)
        + f"<td>{_tag('code', file.sha256)}{_tag('small', _ORIGINS.get(file.hash_origin, file.hash_origin))}"
        + f"{_tag('small', file.url or file.built_from or file.name)}</td>"
    )


def page(manifest: Manifest, title: str, signature: str) -> str:
    rows = _rows(manifest)
    summary = (
        f"{text.plural(len(manifest.carried), 'file')}, {text.size(manifest.carried_size)}. Fetched "
        f"{manifest.created} by {manifest.created_by}."
    )
    body = [
        _tag("h1", f"Transfer review: {title}"),
        _tag("p", f"{summary} Every file matched its hash when this page was made. {signature}"),
        _tag("small", f"Bundle {manifest.id}" + (f", an update to {manifest.base}" if manifest.base else "")),
        _tag("h2", "What deserves a look"),
        "".join(_findings(manifest, rows)) or _tag("p", "Nothing stands out."),
        _tag("h2", "What it is for"),
        _table(
            ["Kind", "Backend", "Target", "Packages"],
            (
                "".join(
                    _tag("td", cell) for cell in (each.kind, each.backend, each.target.describe(), len(each.packages))
                )
                for each in manifest.environments
            ),
        ),
        _tag("h2", "Where the bytes go"),
        _chart(rows),
        _tag("h2", "Every package"),
        _table(["Package", "Size", "Licence", "Pulled in by", "SHA-256 and origin"], map(_package, rows)),
        _tag("h2", "Choices that fetch made"),
        f"<ul>{''.join(_tag('li', note.text) for note in manifest.notes)}</ul>",
    ]
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"{_tag('title', f'Transfer review: {title}')}<style>{_STYLE}</style></head><body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )
