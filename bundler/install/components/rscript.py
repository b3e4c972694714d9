"""The R on this machine, run as its user runs it: with their own start-up files."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

from bundler.errors import BundleError, MisfitError
from bundler.system import disk, process, text

# Start-up files may print anything, so each answer is marked.
_ANSWER = re.compile(r"(?m)^bundle-r (\w+) (.*?)\r?$")
_ASK = (
    "say <- function(key, values) cat(sprintf('\\nbundle-r %s %s\\n', key, values));"
    "say('version', format(getRversion())); say('bin', R.home('bin')); say('include', R.home('include'));"
    "say('library', .libPaths()); say('renviron', path.expand('~/.Renviron'));"
    "say('user_library', path.expand(strsplit(Sys.getenv('R_LIBS_USER'), .Platform$path.sep)[[1]]));"
    "for (name in c('TORCH_HOME', 'MAKE', 'PATH', 'LD_LIBRARY_PATH')) say(name, Sys.getenv(name))"
)
_COMPILING = re.compile(r"\s-c\s+(\S+)")
FIRST_REPORT_SECONDS = 5
REPORT_SECONDS = 20
_LAST_LINES = 12


def renviron_line(name: str, value: str) -> str:
    escaped = value.replace('"', '\\"')
    return f'{name}="{escaped}"'


class R:
    def __init__(self, rscript: str | None) -> None:
        path = shutil.which(rscript or "Rscript")
        if not path:
            raise MisfitError(f"{rscript or 'Rscript'} was not found", hint="give --interpreter the path of Rscript")
        self._rscript = os.path.abspath(path)
        run = _run([self._rscript, "-e", _ASK], os.environ)
        answers: dict[str, list[str]] = {}
        for name, value in _ANSWER.findall(text.decode(run.stdout)):
            answers.setdefault(name, []).append(value)
        if "PATH" not in answers:
            raise BundleError(f"{path} does not run as Rscript", *last_lines(run), hint="check --interpreter")

        self.version = answers["version"][0]
        self.libraries = [Path(library) for library in answers["library"]]
        user_libraries = [library for library in answers.get("user_library", []) if library not in ("", "NULL")]
        self.user_library = Path(user_libraries[0]) if user_libraries else self.libraries[0]
        self.torch_home = Path(answers["TORCH_HOME"][0]).expanduser() if answers["TORCH_HOME"][0] else None
        self.renviron = Path(os.environ.get("R_ENVIRON_USER") or answers["renviron"][0])
        self.library_path = answers["LD_LIBRARY_PATH"][0]
        self._bin = Path(answers["bin"][0])
        self._include = Path(answers["include"][0])
        self._make = answers["MAKE"][0] or "make"
        self._build_path = os.pathsep.join([*map(str, self._conda_commands()), answers["PATH"][0]])

    def _conda_commands(self) -> list[Path]:
        """conda's R names compilers that lie in its own environment, which need not have been activated."""
        prefix = self._bin.parent.parent.parent  # of PREFIX/lib/R/bin
        return [prefix / "bin"] if (prefix / "conda-meta").is_dir() else []

    def missing_build_tools(self) -> list[str]:
        """What R lacks here to compile a package."""
        missing = [] if (self._include / "R.h").is_file() else [f"R's headers, in {self._include}"]
        if not self._has_command(self._make):
            return [*missing, self._make]  # R cannot even say which compilers it uses without it
        for variable, language in (("CC", "C"), ("CXX", "C++")):
            with self._environment({"PATH": self._build_path}) as environment:
                run = _run([str(self._bin / "R"), "CMD", "config", variable], environment)
            command = "".join(text.decode(run.stdout).strip().splitlines()[-1:])
            if run.ok and not self._has_command(command):
                missing.append(f"the {language} compiler {command.partition(' ')[0]}".strip())
        return missing

    def _has_command(self, command_line: str) -> bool:
        words = shlex.split(command_line, posix=os.name != "nt")
        return bool(words and shutil.which(words[0], path=self._build_path))

    def install_package(self, file: Path, staging: Path, library: Path, report: Callable[[str], None]) -> None:
        """Install into *staging*, seeing what is there and in *library*. *report* hears how a long build is going."""
        settings = {
            "R_LIBS": os.pathsep.join(folder.as_posix() for folder in (staging, library, *self.libraries)),
            "TMPDIR": file.parent.as_posix(),
            "PATH": self._build_path,
            "TORCH_LOAD": "0",
        }
        command = [str(self._bin / "R"), "CMD", "INSTALL", f"--library={staging}", str(file)]
        with self._environment(settings) as environment:
            run = _run_reporting(command, environment, file.with_suffix(".log"), report)
        if not run.ok:
            hint = "R's own words are above"
            if "compilation failed" in run.output or "configuration failed" in run.output:
                hint = "it may need a newer compiler, or a system library's headers; or fetch binary packages"
            raise BundleError(f"R could not install {file.name}", *last_lines(run), hint=hint)

    def run(self, code: str, settings: Mapping[str, str], arguments: Sequence[Path] = ()) -> process.Completed:
        """In a fresh R, as if the user had added *settings* to their .Renviron."""
        with self._environment(settings) as environment:
            return _run([self._rscript, "-e", code, *map(str, arguments)], environment)

    @contextmanager
    def _environment(self, settings: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """.Renviron overrides the variables that R is started with, so the settings go at the end of a copy of it.

        Any R that this one starts then has them too. torch is always told not to download anything.
        """
        settings = {**settings, "TORCH_INSTALL": "0"}
        users_lines = self.renviron.read_bytes() if self.renviron.is_file() else b""
        # Each line only names a variable, so that R does not read quotes or backslashes in a path as its own.
        our_lines = "".join(f'\n{name}="${{BUNDLE_R_{name}}}"' for name in settings)
        with tempfile.TemporaryDirectory() as folder:
            renviron = Path(folder, "Renviron")
            renviron.write_bytes(users_lines + our_lines.encode() + b"\n")
            named = {f"BUNDLE_R_{name}": value for name, value in settings.items()}
            yield {**os.environ, **settings, **named, "R_ENVIRON_USER": str(renviron)}


def _start_folder() -> Path:
    """Not the current folder, which may be the bundle: R would run a stray .Rprofile there."""
    return disk.nearest_folder(Path.home())


def _run(command: Sequence[str], environment: Mapping[str, str]) -> process.Completed:
    return process.run(command, environment=environment, folder=_start_folder())


def _run_reporting(
    command: Sequence[str], environment: Mapping[str, str], log: Path, report: Callable[[str], None]
) -> process.Completed:
    began, patience = time.monotonic(), FIRST_REPORT_SECONDS
    with log.open("wb") as output:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment, cwd=_start_folder()
        )
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.Completed(child.wait(patience), log.read_bytes(), b"")
            patience = REPORT_SECONDS
            minutes, seconds = divmod(int(time.monotonic() - began), 60)
            report(f"{_activity(text.decode(log.read_bytes()))}, after {minutes}:{seconds:02}")
    finally:
        child.kill()
        child.wait()


def _activity(output: str) -> str:
    sources = _COMPILING.findall(output)
    is_compiling = sources and "\n** R" not in output
    return f"compiling {sources[-1]} (file {len(sources)})" if is_compiling else "still installing"


def last_lines(run: process.Completed) -> list[str]:
    output = text.decode(run.stdout + run.stderr)
    return [line.strip() for line in output.strip().splitlines()[-_LAST_LINES:]]


def installed_version(package: Path) -> str | None:
    description = package / "DESCRIPTION"
    match = re.search(r"(?m)^Version:\s*(\S+)", text.read_text(description)) if description.is_file() else None
    return match[1] if match else None
