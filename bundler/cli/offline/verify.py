"""`bundle verify`"""

from __future__ import annotations

from typing import Any

from bundler.cli import options
from bundler.cli.console import Console, command
from bundler.errors import IntegrityError
from bundler.format.integrity.verify import verify
from bundler.system import text


@command("verify")
@options.reading
def verify_command(console: Console, **reading: Any) -> int:
    """Check every file, and list all that are missing, short or altered."""
    bundle = options.opened(**reading)
    verdict = verify(bundle, console)
    lines = [str(problem) for problem in verdict.problems]
    if verdict.ok:
        lines.append(f"ok: {text.plural(verdict.files, 'file')}, {text.size(verdict.size)}")
        lines += [f"signed by {verdict.signer}"] if verdict.signer else []
    data = {"ok": verdict.ok, "id": bundle.manifest.id, **vars(verdict)}
    console.result(data, lines, always=not verdict.ok)
    if verdict.ok:
        return 0
    console.error(IntegrityError(verdict.what, hint=verdict.hint))
    return IntegrityError.exit_code
