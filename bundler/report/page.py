"""One self-contained page for the person who approves a transfer. It has no script, and loads nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Sequence

from bundler.events import WARNINGS_HEADING, by_heading
from bundler.format.manifest import File, Manifest, RehearsalRecord
from bundler.report import names
from bundler.report.findings import Finding, findings
from bundler.report.inventory import Item, host_of
from bundler.report.markup import STYLE, Html, bullets, facts, join, section, table, tag
from bundler.report.sbom import advisory_name, audit_lists
from bundler.report.shipment import Shipment
from bundler.system import text

_MOST_BARS = 12
_NARROW_CASE = 50  # characters that fit half a printed line
_HASH_ORIGINS = {
    "index": "published hash",
    "lock": "hash stated by the requester",
    "first-download": "no published hash",
    "local-file": "taken from a local file",
    "built": "built on the fetching host",
    "repacked": "repacked from its sdist",
}
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


@dataclass(frozen=True)
class ApprovalForm:
    """The page's own fields. One that is left empty is printed as a line to write on."""

    requester: str = ""
    purpose: str = ""
    approval: str = ""


def page(manifest: Manifest, items: Sequence[Item], shipment: Shipment, form: ApprovalForm) -> str:
    title = f"Transfer review: {shipment.name}"
    carried = [item for item in items if item.is_carried]
    body = tag(
        "body",
        tag("h1", title),
        _introduction(manifest),
        _changes(manifest, carried) if manifest.base else "",
        _form(form),
        section("What deserves a look", *map(_finding, findings(manifest, items)), _not_looked_into(carried)),
        _vulnerabilities(manifest, items),
        _what_travels(shipment),
        _environments(manifest),
        _chart(carried),
        *map(_files_of, (item for item in carried if item.plain_files)),
        _packages(carried),
        _sent_earlier([item for item in items if not item.is_carried]),
        _choices(manifest),
    )
    # The id is checked to be hexadecimal, so it can go into the style sheet, which prints it on every sheet.
    style = Html(STYLE.replace("BUNDLE_ID", manifest.id[:12]))
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    return f"<!doctype html>{tag('html', head, body, lang='en')}\n"


def _introduction(manifest: Manifest) -> Html:
    amount = f"{text.plural(len(manifest.carried), 'file')}, {text.size(manifest.carried_size)}"
    fetched = f"Fetched {manifest.created} by {manifest.created_by}"
    return join(
        tag("p", f"{amount}. {fetched}. Every file matched its hash when this page was made."),
        tag("small", f"{manifest.name or 'Bundle'}, with the id {manifest.id}"),
    )


def _changes(manifest: Manifest, carried: Sequence[Item]) -> Html:
    # The earliest updates have no record of their changes.
    changes = manifest.changes or [f"new or changed: {item.label}" for item in carried]
    return section(
        "What changed",
        tag("p", f"This is an update to {manifest.base_label}. The findings below cover only what it carries."),
        bullets(changes or ["nothing"]),
    )


def _form(form: ApprovalForm) -> Html:
    rows: list[tuple[str, object]] = [
        ("Requester", form.requester),
        ("Purpose", form.purpose),
        ("Approval", form.approval or "\u2610 approved \u2003 \u2610 approved with conditions \u2003 \u2610 refused"),
        ("Name, date, signature", ""),
    ]
    return section("Request and approval", facts(rows, css="form"))


def _finding(finding: Finding) -> Html:
    heading = tag("h3", f"{finding.title} ({len(finding.cases)})")
    css = "finding columns" if all(len(case) <= _NARROW_CASE for case in finding.cases) else "finding"
    return tag("div", heading, tag("p", finding.why), bullets(finding.cases), css=css)


def _not_looked_into(carried: Sequence[Item]) -> Html:
    unread = [item.name for item in carried if not item.inspection.was_read]
    words = "The packages were searched for .pth files, start-up modules, install scripts and plugins."
    if unread:
        words += f" These were not opened, so their licence texts and scripts are not covered: {text.listing(unread)}."
    return tag("p", words)


def _vulnerabilities(manifest: Manifest, items: Sequence[Item]) -> Html:
    commands = [f"pip-audit --no-deps --disable-pip -r {name}" for name in audit_lists(manifest)]
    no_scan = tag("b", "No vulnerability scan was made.")
    parts = [
        tag("p", no_scan, " To make one, run these beside this page, with a network:"),
        tag("pre", "\n".join([*commands, f"osv-scanner scan source -L {names.SBOM}"])),
        tag(
            "p",
            "Either tool will do. These files name a build such as torch 2.0.1+cu117 by its release, 2.0.1, under "
            "which advisories are filed. A scanner that is given the build's own version passes over it.",
        ),
    ]
    if other_nouns := {item.role.noun for item in items if not advisory_name(item.name, item.role)}:
        uncovered = text.listing(sorted(other_nouns), "or")
        parts.append(tag("p", f"pip-audit knows only Python packages, so it says nothing of any {uncovered} here."))
    return section("Known vulnerabilities", *parts)


def _what_travels(shipment: Shipment) -> Html:
    if not shipment.volumes:
        form = "a folder"
    elif len(shipment.volumes) == 1:
        form = "one zip file"
    else:
        form = f"a zip file in {len(shipment.volumes)} volumes"
    encryption = "AES-256. The names and sizes of its files can still be read." if shipment.is_encrypted else "none"
    rows = [("Form", form), ("Encryption", encryption), ("Bundle signed by", shipment.bundle_signer or "nobody")]
    if not shipment.volumes:
        return section("What travels", facts(rows))
    rows.append(("Pack signed by", shipment.pack_signer or "nobody"))
    outer_files = shipment.volumes + shipment.companions
    files = [(file.name, text.size(file.size), tag("code", file.sha256)) for file in outer_files]
    return section("What travels", facts(rows), table(["File", "Size", "SHA-256"], files))


def _environments(manifest: Manifest) -> Html:
    parts = []
    for environment in manifest.environments:
        records = manifest.rehearsals_of(environment)
        rows: list[tuple[str, object]] = [
            ("Holds", f"{environment.backend} {environment.kind}, {text.plural(len(environment.packages), 'package')}"),
            ("Target", environment.target.describe()),
        ]
        if environment.variables:
            rows.append(("Sets", bullets([f"{name}={value}" for name, value in environment.variables.items()])))
        for record in records:
            rows += _rehearsal_rows(record)
        if not records:
            rows.append(("Rehearsal", "not rehearsed: it was not installed and run before it left"))
        parts.append(facts(rows))
    return section("What it is for", *parts)


def _rehearsal_rows(record: RehearsalRecord) -> Iterator[tuple[str, object]]:
    yield "Rehearsal", record.describe()
    yield "Passed", ", ".join(record.passed)
    if job := record.script or (record.job and record.job.label):
        yield "The requester's job", job
    if record.changes:
        yield "Changed to pass", bullets(record.changes)
    if record.not_proved:
        yield "Not proved", bullets(record.not_proved)


def _chart(carried: Sequence[Item]) -> Html:
    sizes = sorted(((item.carried_size, item.label) for item in carried), reverse=True)
    if len(sizes) < 2:
        return Html()
    if rest := sizes[_MOST_BARS:]:
        sizes[_MOST_BARS:] = [(sum(size for size, _ in rest), text.plural(len(rest), "other"))]
    largest = max(size for size, _ in sizes) or 1
    total = sum(size for size, _ in sizes) or 1
    rows = [
        tag(
            "tr",
            tag("td", label),
            tag("td", tag("div", css="bar", style=f"width:{size / largest:.1%}")),
            tag("td", text.size(size), css="number"),
            tag("td", f"{size / total:.0%}", css="number"),
        )
        for size, label in sizes
    ]
    return section("Where the bytes go", tag("table", *rows, css="chart"))


def _hash_of(file: File) -> Html:
    hash_origin = _HASH_ORIGINS.get(file.hash_origin, file.hash_origin)
    host = host_of(file.url)
    return join(tag("code", file.sha256), tag("small", f"from {host}; {hash_origin}" if host else hash_origin))


def _files_of(item: Item) -> Html:
    """For a package that travels as plain files, such as a model."""
    rows = [("Origin", item.origin or "the fetching host")]
    if item.model:
        rows.append(("Commit", f"{item.version}, asked for as {item.model.revision}"))
    rows.append(("Licence", item.licence.stated if item.licence else "not stated"))
    files = [
        (join(name, "" if file.carried else tag("small", "sent earlier")), text.size(file.size), _hash_of(file))
        for name, file in item.plain_files.items()
    ]
    return section(f"The {item.role.noun} {item.name}", facts(rows), table(["File", "Size", "SHA-256"], files))


def _packages(carried: Sequence[Item]) -> Html:
    headings = ["Package", "Size", "Licence", "Pulled in by", "SHA-256 and origin"]
    return section(
        "Every package that it carries",
        tag("p", f"The licence texts are in {names.LICENCES}, and each file's name and address in {names.SBOM}."),
        table(headings, map(_package_row, carried), css="packages"),
    )


def _package_row(item: Item) -> tuple[object, ...]:
    what = f"{item.role.noun} from {item.supplier}" if item.supplier else item.role.noun
    name = join(tag("b", item.name), f" {text.short_version(item.version)}", tag("small", what))
    is_restrictive = item.licence and item.licence.is_proprietary
    licence = tag("span", item.licence.stated if item.licence else "not stated", css="alert" if is_restrictive else "")
    if item.plain_files:
        provenance = join(f"{text.plural(len(item.files), 'file')}, listed above")
    else:
        provenance = _hash_of(item.file)
    return name, text.size(item.carried_size), licence, item.why, provenance


def _sent_earlier(items: Sequence[Item]) -> Html:
    if not items:
        return Html()
    return section("Sent earlier, and unchanged", tag("p", text.listing(item.label for item in items)))


def _choices(manifest: Manifest) -> Html:
    groups = by_heading(manifest.notes)
    groups.pop(WARNINGS_HEADING, None)  # they are among the findings
    if not groups:
        return Html()
    parts = []
    for heading, notes in groups.items():
        parts += [tag("h3", heading), bullets(note.text for note in notes)]
    return section("Choices that fetch made", *parts)
