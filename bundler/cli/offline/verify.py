"""`bundle verify`"""

from __future__ import annotations

from typing import Any

from bundler.cli import options
from bundler.cli.console import Console, command
from bundler.errors import IntegrityError
from bundler.events import Note
from bundler.format.integrity.verify import verify
from bundler.report.papers import check_papers
from bundler.system import text


@command("verify")
@options.reading
def verify_command(console: Console, **reading: Any) -> int:
    """Check every file, and list all that are missing, short or altered."""
    bundle = options.opened(**reading)
    verdict = verify(bundle, console)
    papers = check_papers(bundle) if verdict.ok else None
    lines = [str(problem) for problem in verdict.problems]
    if verdict.ok:
        lines.append(f"ok: {text.plural(verdict.files, 'file')}, {text.size(verdict.size)}")
    if verdict.ok and verdict.signer:
        lines.append(f"signed by {verdict.signer}")
    if papers and papers.faults:
        # They do not stand between the bundle and its install, so they do not decide the exit code.
        console.note(Note("papers", f"do not rely on {papers.folder}: {'; '.join(papers.faults)}", warning=True))
    elif papers:
        signed = f"signed by {papers.signer}" if papers.signer else "not signed"
        lines.append(f"the papers in {papers.folder.name} describe it, and are {signed}")
    data = {"ok": verdict.ok, "id": bundle.manifest.id, **vars(verdict), "papers": papers}
    console.result(data, lines, always=not verdict.ok)
    if verdict.ok:
        return 0
    console.error(IntegrityError(verdict.what, hint=verdict.hint))
    return IntegrityError.exit_code
