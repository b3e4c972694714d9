"""Recognises files that people give to `-r` and that fetch cannot read, and says what to give instead."""

from __future__ import annotations

from dataclasses import dataclass

from bundler.errors import UsageError
from bundler.request.readers.reader import InputFile, Reader, Reading, files_in, suggest_files
from bundler.system import text

BUILD_THE_FOLDER = "name the project's folder, which builds it and carries its code too: `fetch BACKEND {folder}`"
_DOWNLOAD_AGAIN = "download the file itself; on GitHub, that is the Raw button"


@dataclass(frozen=True)
class _Format:
    what: str  # follows "FILE is "
    hint: str
    names: tuple[str, ...] = ()
    mark: str | None = None  # how one of its lines begins
    look_beside: bool = False  # whether other files of the project may say the same


_FORMATS = (
    _Format("a web page", _DOWNLOAD_AGAIN, mark=r"\A\s*(?i:<!doctype html|<html)"),
    _Format("a Git LFS pointer", "run `git lfs pull`", mark=r"\Aversion https://git-lfs"),
    _Format("an archive", "name a wheel or an sdist without -r", mark=r"\A(PK\x03\x04|\x1f\ufffd\x08)"),
    _Format("rich text", "save it as plain text", mark=r"\A\{\\rtf"),
    _Format(
        "a program, whose requirements only running it can tell",
        BUILD_THE_FOLDER,
        ("setup.py",),
        r"\s*(setuptools\.)?setup\(",
        look_beside=True,
    ),
    _Format(
        "setuptools' own configuration", BUILD_THE_FOLDER, ("setup.cfg",), r"install_requires\s*=", look_beside=True
    ),
    _Format("a Python script", "list its packages, or give what `uv export --script` prints", ("*.py", "*.ipynb")),
    _Format(
        "a Pipfile",
        "give the Pipfile.lock beside it to -r; `pipenv lock` makes one",
        ("pipfile",),
        r"\[(dev-)?packages\]",
    ),
    _Format("conda-lock's", "run `conda-lock render --kind env`, and give its file to -r", ("*conda-lock.y*ml",)),
    _Format("a conda recipe", "give the project's own requirements", ("meta.yaml", "recipe.yaml"), look_beside=True),
    _Format(
        "a Dockerfile",
        "give the packages of its `pip install` lines",
        ("dockerfile*", "*.dockerfile"),
        look_beside=True,
    ),
    _Format("an R package's description", "name its Imports after `--kind r`, or give a renv.lock", ("description",)),
    _Format(
        "uv's settings", "fetch finds it by itself; give the project's requirements", ("uv.toml",), look_beside=True
    ),
    _Format("a bundle's manifest", "give it to --locked", ("manifest.json",), r'\s*"format_version"\s*:'),
)


class UnsupportedFormatReader(Reader):
    language = None
    may_be_empty = True

    def recognises(self, file: InputFile) -> bool:
        return bool(_formats_of(file))

    def read(self, file: InputFile, reading: Reading) -> None:
        found = _formats_of(file)[0]
        folder = file.path.parent
        hint = found.hint.format(folder=text.quoted(folder.absolute()))
        # A pyproject.toml beside a setup.py usually leaves the requirements to it.
        others = [path for path in files_in(folder) if path.name != "pyproject.toml"] if found.look_beside else []
        if others:
            hint = f"{suggest_files(others)}; or {hint}"
        raise UsageError(f"fetch does not read {file.path}", f"it is {found.what}", hint=hint)


def _formats_of(file: InputFile) -> list[_Format]:
    by_name = [found for found in _FORMATS if file.is_named(*found.names)]
    # A pyproject.toml may quote anything, such as a setup( in its description.
    if by_name or (file.is_named("pyproject.toml") and file.has(r"\[")):
        return by_name
    return [found for found in _FORMATS if found.mark and file.has(found.mark)]
