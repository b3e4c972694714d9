"""Builds an sdist for real, and compares that wheel with the repacked one."""

from __future__ import annotations

import io
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from enum import Enum
from pathlib import Path
from zipfile import ZipFile

from bundler.archive.wheel import parse_metadata
from bundler.repack.declined import DeclinedError
from bundler.repack.sdist import Sdist
from bundler.repack.wheel import repack
from maintain.repacks.differences import differences

# The last setuptools with pkg_resources, which many old scripts import.
_SETUPTOOLS = ("setuptools>=80,<81", "wheel", "setuptools-scm", "pytest-runner")
_OTHER_TOOLS = ("build", "flit-core", "poetry-core", "hatchling", "hatch-vcs", "hatch-fancy-pypi-readme")
_LONGEST_BUILD = 300


class Outcome(Enum):
    SAME = "the same"
    DIFFERENT = "different"
    DECLINED = "declined"
    UNBUILT = "repacked, where a real build fails"


class RealBuilds:
    """All in one environment, since making one for each would take most of the time."""

    def __init__(self, work: Path) -> None:
        self._work = work.absolute()
        self._python = self._work / "tools" / ("Scripts" if sys.platform == "win32" else "bin") / "python"

    def wheel_of(self, archive: Path, filename: str) -> Path | None:
        """None if the build fails. Its output is kept in the file `log`, beside where the wheel would be."""
        output = self._work / "built" / filename
        if not (output / "log").exists():
            self._build(archive, filename, output)
        return next(output.glob("*.whl"), None)

    def _build(self, archive: Path, filename: str, output: Path) -> None:
        if not self._python.parent.exists():
            venv.create(self._work / "tools", with_pip=True)
            subprocess.run([self._python, "-m", "pip", "install", "--quiet", *_SETUPTOOLS, *_OTHER_TOOLS], check=True)
        output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._work) as scratch:
            shutil.unpack_archive(archive, scratch, "zip" if filename.endswith(".zip") else "gztar")
            project = next(path for path in Path(scratch).iterdir() if path.is_dir())
            command = [str(self._python), "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
            command += ["--outdir", str(output), str(project)]
            variables = {**os.environ, "SOURCE_DATE_EPOCH": "1600000000"}  # a zip cannot hold dates before 1980
            result = subprocess.run(command, input=b"", capture_output=True, env=variables, timeout=_LONGEST_BUILD)
        (output / "log").write_bytes(result.stdout + result.stderr)


def compare(archive: Path, filename: str, builds: RealBuilds) -> tuple[Outcome, list[str]]:
    """Only an sdist that can be repacked is built."""
    repacked = io.BytesIO()
    try:
        with archive.open("rb") as file, tempfile.TemporaryFile() as scratch:
            repack(Sdist(file, filename, scratch), repacked)
    except DeclinedError as error:
        return Outcome.DECLINED, [str(error)]
    built = builds.wheel_of(archive, filename)
    if not built:
        return Outcome.UNBUILT, []
    with ZipFile(repacked) as ours, ZipFile(built) as theirs:
        if _has_lost_its_requirements(theirs):
            return Outcome.UNBUILT, ["a stray blank line in the built METADATA hides its requirements"]
        lines = differences(ours, theirs)
    return Outcome.DIFFERENT if lines else Outcome.SAME, lines


def _has_lost_its_requirements(built: ZipFile) -> bool:
    content = built.read(next(name for name in built.namelist() if name.endswith(".dist-info/METADATA")))
    return b"\nDynamic: requires-dist\n" in content and not parse_metadata(content).requires
