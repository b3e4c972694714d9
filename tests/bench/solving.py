"""Times `bundle fetch --dry-run` beside `uv pip compile`, both with an empty cache, and says whether they agree.

    python -m tests.bench.solving [--runs N] [--checks] [NAME]...

A dry run also follows the plan's imports, which uv does not. That is left out of the time unless --checks is given.
It needs real PyPI. The times are medians, and the two programs take turns.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass

from tests.helpers import BUNDLE
from tests.real.solving_sets import HARD, LARGE, uv_versions, wheel_versions

GOALS = {**dict.fromkeys(LARGE, 1.3), **dict.fromkeys(HARD, 3)}  # times uv's wall time
WITHOUT_CHECKS = """
import gc; gc.set_threshold(100_000)  # as main does, before it loads these
from bundler.cli.main import main
from bundler.fetch import driver
driver.run_checks = lambda checks, files: driver.Report()
main()
"""


@dataclass
class Run:
    output: str | None  # None if it found no solution
    wall: float
    cpu: float


def run_cold(command, refusal_code):
    shutil.rmtree("cache", ignore_errors=True)
    began = os.times()
    process = subprocess.run(command, capture_output=True, text=True)
    ended = os.times()
    if process.returncode not in (0, refusal_code):
        raise SystemExit(process.stderr)
    cpu = ended.children_user + ended.children_system - began.children_user - began.children_system
    return Run(None if process.returncode else process.stdout, ended.elapsed - began.elapsed, cpu)


def agreement(plan, uv_output):
    if not (plan and uv_output):
        return "ONLY ONE SOLVES IT" if plan or uv_output else "both refuse"
    ours, theirs = wheel_versions(plan), uv_versions(uv_output)
    differing = [name for name in sorted({*ours, *theirs}) if ours.get(name) != theirs.get(name)]
    if not differing:
        return f"the same {len(ours)} packages"
    return ", ".join(f"{name} {ours.get(name, 'none')} (uv {theirs.get(name, 'none')})" for name in differing)


def compare(name, runs, program):
    real_set = {**LARGE, **HARD}[name]
    ours, theirs = [], []
    for _ in range(runs):
        ours.append(run_cold([*program, "fetch", *real_set.fetch_arguments(), "--json"], refusal_code=3))
        plan = json.loads(ours[-1].output or "null")
        theirs.append(run_cold(real_set.uv_command(plan), refusal_code=1))

    our_wall, their_wall = (statistics.median(run.wall for run in side) for side in (ours, theirs))
    our_cpu, their_cpu = (statistics.median(run.cpu for run in side) for side in (ours, theirs))
    times = f"{our_wall:6.1f} {our_cpu:5.1f} {their_wall:6.1f} {their_cpu:5.1f}"
    return f"{name:<15}{times} {our_wall / their_wall:6.2f} {GOALS[name]:5}  {agreement(plan, theirs[-1].output)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(GOALS))
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--checks", action="store_true")
    options = parser.parse_args()
    program = BUNDLE if options.checks else [sys.executable, "-c", WITHOUT_CHECKS]

    for name in [name for name in os.environ if re.match("PIP_|UV_|BUNDLE_|VIRTUAL_ENV|PYTHON", name)]:
        del os.environ[name]
    os.environ.update(PIP_CONFIG_FILE=os.devnull, BUNDLE_CACHE_DIR="cache")
    os.environ.update(UV_NO_CONFIG="1", UV_SYSTEM_CERTS="1", UV_PYTHON_DOWNLOADS="never", UV_CACHE_DIR="cache")
    print(f"{'seconds':<15}{'bundle':>6} {'CPU':>5} {'uv':>6} {'CPU':>5} {'ratio':>6} {'goal':>5}")
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for name in options.names or GOALS:
            print(compare(name, options.runs, program), flush=True)


if __name__ == "__main__":
    main()
