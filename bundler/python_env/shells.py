"""How each shell that can activate a venv is told to change its variables, and to change them back."""

from __future__ import annotations

import os
import re
import shlex
from abc import ABC, abstractmethod
from typing import ClassVar, Sequence


class Shell(ABC):
    """Its methods give lines of script. *saved* is the name under which a variable's old value is kept."""

    comment: ClassVar[str] = "#"
    separator: ClassVar[str] = os.pathsep

    def __init__(self, venv: str | None) -> None:
        self._venv = venv

    def value(self, words: str) -> str:
        """*words* as the shell takes them. The venv's path is read from VIRTUAL_ENV, so that the venv can be moved."""
        first, *others = words.split(self._venv) if self._venv else [words]
        pieces = [self.literal(first)] if first or not others else []
        for other in others:
            pieces += [self.reference("VIRTUAL_ENV"), self.literal(other)]
        return self.joined(pieces)

    def joined(self, pieces: Sequence[str]) -> str:
        return "".join(pieces)

    def reference(self, name: str) -> str:
        return f'"${name}"'

    def prepend(self, name: str, words: str) -> str:
        return self.assign(name, self.joined([self.value(words + self.separator), self.reference(name)]))

    @abstractmethod
    def literal(self, words: str) -> str: ...

    @abstractmethod
    def assign(self, name: str, value: str) -> str: ...

    @abstractmethod
    def append(self, name: str, words: str) -> str:
        """An empty list gets no separator, which would put the current folder on it."""

    @abstractmethod
    def save(self, name: str, saved: str) -> str: ...

    @abstractmethod
    def restore(self, name: str, saved: str) -> str:
        """It does nothing unless the value was saved."""


class Posix(Shell):
    separator = ":"  # in Git Bash too

    def literal(self, words: str) -> str:
        return shlex.quote(words.replace(os.sep, "/"))

    def assign(self, name: str, value: str) -> str:
        return f"export {name}={value}"

    def append(self, name: str, words: str) -> str:
        return self.assign(name, f'"${{{name}:+${name}:}}"{self.value(words)}')

    def save(self, name: str, saved: str) -> str:
        return f'{saved}="${{{name}:-}}"'

    def restore(self, name: str, saved: str) -> str:
        put_back = f'if [ -n "${saved}" ]; then export {name}="${saved}"; else unset {name}; fi'
        return f'if [ -n "${{{saved}+saved}}" ]; then {put_back}; unset {saved}; fi'


class Fish(Shell):
    """A variable whose name ends in PATH is a list to fish. It splits one at colons, and joins it in quotes."""

    def literal(self, words: str) -> str:
        return "'" + re.sub(r"(['\\])", r"\\\1", words) + "'"

    def assign(self, name: str, value: str) -> str:
        return f"set -gx {name} {value}"

    def append(self, name: str, words: str) -> str:
        return self.assign(name, f"${name} {self.value(words)}")

    def save(self, name: str, saved: str) -> str:
        return f"set -g {saved} ${name}"

    def restore(self, name: str, saved: str) -> str:
        put_back = f"if set -q {saved}[1]; set -gx {name} ${saved}; else; set -e {name}; end"
        return f"if set -q {saved}; {put_back}; set -e {saved}; end"


class Csh(Shell):
    """csh fails on any line that names a variable which is not set, so such a value is read through printenv."""

    def literal(self, words: str) -> str:
        return shlex.quote(words).replace("!", r"\!")

    def assign(self, name: str, value: str) -> str:
        return f"setenv {name} {value}"

    def append(self, name: str, words: str) -> str:
        return self.assign(name, f"\"`printenv {name} | sed 's/..*/&:/'`\"{self.value(words)}")

    def save(self, name: str, saved: str) -> str:
        return f'setenv {saved} "`printenv {name}`"'

    def restore(self, name: str, saved: str) -> str:
        was_saved, old_value = f"test $?{saved} != 0", f'"`printenv {saved}`"'
        steps = [
            f"{was_saved} && setenv {name} {old_value}",
            f"{was_saved} && test -z {old_value} && unsetenv {name}",
            f"unsetenv {saved}",
        ]
        return "; ".join(steps)


class Cmd(Shell):
    comment = "rem"

    def literal(self, words: str) -> str:
        return words.replace("%", "%%")

    def reference(self, name: str) -> str:
        return f"%{name}%"

    def assign(self, name: str, value: str) -> str:
        return f'set "{name}={value}"'

    def append(self, name: str, words: str) -> str:
        return self.assign(name, f"%{name}%{self.separator}{self.value(words)}")

    def save(self, name: str, saved: str) -> str:
        # cmd has no empty variables, so a second one says that the value was saved.
        return f'if not defined {saved}_SAVED set "{saved}=%{name}%"\nset "{saved}_SAVED=1"'

    def restore(self, name: str, saved: str) -> str:
        return f'if defined {saved}_SAVED set "{name}=%{saved}%"\nset "{saved}="\nset "{saved}_SAVED="'


class PowerShell(Shell):
    def literal(self, words: str) -> str:
        return "'" + re.sub("(['\u2018\u2019\u201a\u201b])", r"\1\1", words) + "'"  # it takes curly quotes too

    def joined(self, pieces: Sequence[str]) -> str:
        return " + ".join(pieces)

    def reference(self, name: str) -> str:
        return f"$env:{name}"

    def assign(self, name: str, value: str) -> str:
        return f"$env:{name} = {value}"

    def append(self, name: str, words: str) -> str:
        return self.assign(
            name, f"(@($env:{name}, ({self.value(words)})) | Where-Object {{ $_ }}) -join '{self.separator}'"
        )

    def save(self, name: str, saved: str) -> str:
        return f'$global:{saved} = "$env:{name}"'

    def restore(self, name: str, saved: str) -> str:
        put_back = f"$env:{name} = if ($global:{saved}) {{ $global:{saved} }} else {{ $null }}"
        return f"if (Test-Path variable:global:{saved}) {{ {put_back}; Remove-Variable {saved} -Scope Global }}"
