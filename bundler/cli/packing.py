"""Checks the flags for writing a pack and prints the result, for `pack` and for `fetch -o NAME.zip`."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from bundler.cli import options
from bundler.cli.console import Console, table
from bundler.errors import UsageError
from bundler.events import Note
from bundler.format.pack.writer import PackOptions, parse_size
from bundler.system import text


class Packing:
    def __init__(
        self, split: str | None, encrypt: bool, key: Path | None, password_file: Path | None, *, reads_pack: bool
    ) -> None:
        if password_file and not (encrypt or reads_pack):
            raise UsageError("--password-file alone would not encrypt anything", hint="add --encrypt")
        size = parse_size(split) if split else None
        words, generated = options.new_passphrase(password_file) if encrypt else (None, False)
        self.options = PackOptions(size, words, key)
        self.generated = words if generated else None

    def report(self, console: Console, files: Sequence[Path], data: dict[str, object], lines: Sequence[str]) -> None:
        listed = table([(f"  {path}", text.size(path.stat().st_size)) for path in files], right=[1])
        flushed = ["Everything is flushed to the device, so the stick can be removed."] if files else []
        secret = {"passphrase": self.generated} if self.generated else {}
        console.result({**data, "pack": files, **secret} if files else data, [*lines, *listed, *flushed])
        if self.generated and not console.as_json:
            console.result(None, [f"Passphrase: {self.generated}"], always=True)
            console.note(Note("passphrase", "the passphrase is stored nowhere: write it down, and send it another way"))
