"""Runs bundle and its peer in turn, and prints medians and ratios.

    python -m tests.bench [--runs N] [--work DIR] [NAME]...

It needs Linux, root, Python 3.11, real PyPI, openssl, strace, xfsprogs, and about 30 GB in the work folder.
"""

import argparse
import os
import re
import shutil
import statistics
import tempfile
from pathlib import Path

from tests.bench import critical_path, jobs, media, models, releases, work
from tests.bench.work import Comparison

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(media.stick, media.slow_stick, media.second),
        *(work.install, work.pip, work.single, work.reinstall, work.status, work.start, work.programs),
        *(work.verify, work.fetch, work.refetch, work.capped, work.memory, work.medium, work.scale),
        *(models.models, models.large_model),
        *(releases.released_install, releases.released_fetch, critical_path.critical_path),
        *(jobs.twin, jobs.recording, jobs.responses, jobs.update),
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--work", type=Path, help="kept afterwards, so that the next run need not fetch again")
    options = parser.parse_args()
    folder = (options.work or Path(tempfile.mkdtemp())).absolute()
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    for name in [name for name in os.environ if re.match("PIP_|UV_|BUNDLE_|VIRTUAL_ENV|PYTHON", name)]:
        del os.environ[name]
    os.environ.update(PIP_CONFIG_FILE=os.devnull, PIP_DISABLE_PIP_VERSION_CHECK="1", BUNDLE_CACHE_DIR="cache")
    os.environ.update(UV_NO_CONFIG="1", UV_SYSTEM_CERTS="1", UV_PYTHON_DOWNLOADS="never", UV_CACHE_DIR="out/uv-cache")
    try:
        for name in options.names or BENCHMARKS:
            for result in BENCHMARKS[name]():
                print(compare(result, options.runs) if isinstance(result, Comparison) else result, flush=True)
    finally:
        if not options.work:
            shutil.rmtree(folder)


def compare(comparison, runs):
    times = {name: [] for name in comparison.sides}
    order = list(comparison.sides)
    for _ in range(runs):
        for name in order:
            times[name].append(comparison.sides[name]())
        order.reverse()  # a run pays for the clearing up of the one before it
    lines, ours = [comparison.work], None
    for name, each in times.items():
        walls, *_ = columns = list(zip(*each, strict=True))
        wall, user, kernel = map(statistics.median, columns)
        spread = f"({min(walls):.2f} to {max(walls):.2f}; CPU {user:.1f} user, {kernel:.1f} kernel)"
        lines.append(f"  {name:<28}{wall:7.2f} s  {spread}" + (f"  ratio {ours / wall:.2f}" if ours else ""))
        ours = ours or wall
    return "\n".join(lines)


main()
