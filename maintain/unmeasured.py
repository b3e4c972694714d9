"""Tries a plain fetch of packages that the catalog does not know, and runs their first jobs with no network.

    python -m maintain.unmeasured FOLDER 'cu117 torch==2.0.1' [PACKAGE ...]

It uses the commands that a user would. FOLDER keeps the environment between packages, and a log of each.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import tomli

JOBS = Path(__file__).with_name("unmeasured_jobs.toml")
_BUNDLE = (sys.executable, "-m", "bundler")
_JOB_SECONDS = 900


def try_package(name: str, code: str, fetch_words: Sequence[str], folder: Path) -> str:
    """Fetch, install and run. The answer is one line: the outcome, and the releases or the error behind it."""
    bundle, environment, home = folder / "bundle", folder / "env", folder / "home"
    for leftover in (bundle, home):
        shutil.rmtree(leftover, ignore_errors=True)
    home.mkdir(parents=True)
    log = folder / f"{name}.log"
    log.write_text("")

    fetched = _run([*_BUNDLE, "fetch", *fetch_words, name, "--source", "pypi", "-o", bundle, "--json"], log)
    if fetched.returncode:
        return f"refused: {_line_with('error:', fetched.stderr)}"
    versions = {each["name"]: each["version"] for each in json.loads(fetched.stdout)["environments"][0]["packages"]}
    releases = f"{versions[name]} beside torch {versions['torch']}"

    installed = _run([*_BUNDLE, "install", bundle, "--venv", environment, "--exact", "--no-check", "--keep", "1"], log)
    if installed.returncode:
        return f"FAILS to install, {releases}: {_line_with('error:', installed.stderr)}"
    (home / "job.py").write_text(code, "utf-8")
    bare = ["unshare", "--map-root-user", "--net", "env", "--ignore-environment", f"--chdir={home}", f"HOME={home}"]
    job = _run([*bare, "timeout", str(_JOB_SECONDS), environment / "bin" / "python", "job.py"], log)
    return f"FAILS, {releases}: {_line_with('Error', job.stderr)}" if job.returncode else f"works, {releases}"


def _run(command: Sequence[str | Path], log: Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    with log.open("a", encoding="utf-8") as file:
        file.write(done.stderr)
    return done


def _line_with(word: str, output: str) -> str:
    return next((line for line in reversed(output.splitlines()) if word in line), "see the log")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("fetch_words")
    parser.add_argument("packages", nargs="*")
    arguments = parser.parse_args()
    jobs = tomli.loads(JOBS.read_text("utf-8"))
    for name in arguments.packages or jobs:
        outcome = try_package(name, jobs[name]["code"], arguments.fetch_words.split(), arguments.folder.absolute())
        print(name, outcome, flush=True)


if __name__ == "__main__":
    main()
