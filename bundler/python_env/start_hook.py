"""The files that make every start of an environment's Python run a module of ours, activated or not."""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass
from pathlib import Path

from bundler.python_env.interpreter import Interpreter


@dataclass(frozen=True)
class StartHook:
    python: Interpreter
    name: str  # by which the environment imports it
    source: str  # a file of this package that needs only the standard library, and has a function `apply`

    def files(self, *arguments: object) -> dict[Path, bytes]:
        """The module, and a .pth file that calls its `apply` with these literals."""
        site = self.python.schemes["purelib"]
        call = f"{self.name}.apply({', '.join(map(ascii, arguments))})"
        return {
            site / f"{self.name}.py": pkgutil.get_data("bundler.python_env", self.source) or b"",
            site / f"{self.name}.pth": f"import {self.name}; {call}\n".encode(),
        }
