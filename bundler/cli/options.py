"""Flags that several commands take, and the passphrases and bundles that they name."""

from __future__ import annotations

import functools
import getpass
import os
import sys
from pathlib import Path
from typing import Any, Callable, Sequence, TypeVar

import click

from bundler.errors import UsageError
from bundler.format.bundle import Bundle, open_bundle
from bundler.format.manifest import INSTALLER
from bundler.format.pack import passphrase
from bundler.format.pack.naming import LIST_SUFFIX

F = TypeVar("F", bound=Callable[..., Any])

PASSWORD_VARIABLE = "BUNDLE_PASSWORD"


class _UserPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Shells leave the ~ in --venv=~/env alone, and so does all of Windows."""
        return Path(os.path.expanduser(value))


PATH = _UserPath()


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that does what these would, written one above the other."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


password_file = click.option(
    "--password-file", type=PATH, help=f"A file whose first line is the passphrase. Or set {PASSWORD_VARIABLE}."
)
reading = together(
    click.argument("path", metavar="[BUNDLE]", type=PATH, required=False),
    click.option(
        "--also", multiple=True, type=PATH, help="Another folder with volumes, or with files that were sent again."
    ),
    click.option(
        "--trust",
        type=PATH,
        help="Refuse unless signed by this SSH public key, or by one in this allowed-signers file.",
    ),
    password_file,
)
packing = together(
    click.option("--split", metavar="SIZE", help="Write volumes of at most 4G, 700M, fat32, dvd, ..."),
    click.option(
        "--encrypt", is_flag=True, help="Encrypt with AES-256. With no passphrase given, a strong one is made."
    ),
    click.option("--key", type=PATH, help="Sign with this SSH private key."),
)


def _given_password(file: Path | None, *, is_new: bool) -> str | None:
    return passphrase.read(file, is_new=is_new) if file else os.environ.get(PASSWORD_VARIABLE)


def _prompt(question: str) -> str:
    try:
        return getpass.getpass(question)
    except UnicodeError:
        # The error's own message quotes part of what was typed.
        what = "the passphrase that was typed is not text in this terminal's locale"
        raise UsageError(what, hint="put it in a UTF-8 file, and give that to --password-file") from None


def password(file: Path | None) -> Callable[[], str]:
    """Asks at most once, and only if a pack turns out to be encrypted."""

    @functools.lru_cache(maxsize=None)
    def ask() -> str:
        if words := _given_password(file, is_new=False):
            return words
        if not sys.stdin.isatty():
            raise UsageError("the pack is encrypted", hint=f"give --password-file, or set {PASSWORD_VARIABLE}")
        return _prompt("Passphrase: ")

    return ask


def new_passphrase(file: Path | None) -> tuple[str, bool]:
    """The passphrase for a new pack, and whether it was generated."""
    words = _given_password(file, is_new=True)
    if not words and sys.stdin.isatty():
        words = _prompt("Passphrase (leave it empty to have a strong one made): ")
        if words and words != _prompt("Again: "):
            raise UsageError("the two passphrases differ", hint="try again")
    return (words, False) if words else (passphrase.generate(), True)


def default_bundle() -> Path:
    pyz: Path | None = click.get_current_context().obj
    if not pyz:
        return Path()
    # NAME.install.pyz belongs to NAME.zip.
    its_pack = pyz.with_name(pyz.name[: -len(INSTALLER)] + "zip")
    return its_pack if its_pack.with_name(its_pack.name + LIST_SUFFIX).exists() else pyz.parent


def open_bases(paths: Sequence[Path], also: Sequence[Path], password_file: Path | None) -> list[Bundle]:
    """No --trust is asked of them: the update's manifest has the hash of each file that is taken from them."""
    return [open_bundle(path, also=also, password=password(password_file)) for path in paths]


def opened(path: Path | None, also: Sequence[Path], trust: Path | None, password_file: Path | None) -> Bundle:
    return open_bundle(path or default_bundle(), also=also, password=password(password_file), trust=trust)
