"""Holds the check of imports to the measured packages: where a first job is known to work, it must find no fault.

    python -m maintain.false_alarms [TORCH ...]

Each package is planned with its first job in a dry run, so nothing large is downloaded. It exits 1 on a false alarm.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from bundler import api
from bundler.catalog import measured
from bundler.catalog.measured import Measurements
from maintain.measure import JOBS, Job, read_jobs


def remarks_on(name: str, job: Job, beside: Measurements) -> list[str]:
    """What the check says. With --force it mends nothing, and each fault becomes a warning."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "first_job.py")
        script.write_text(job.code, "utf-8")
        request = api.Request(
            backend=[beside.backend],
            requirements=[f"torch=={beside.torch}", name, *job.beside],
            platform=["linux-x86_64"],
            python=["3.11"],
            rehearse_script=script,
            source="pypi",
            force=True,
            no_installer=True,
        )
        notes = api.plan(request).manifest.notes
    return [note.text for note in notes if note.warning and (", needs " in note.text or note.subject == "checks")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("torch", nargs="*")
    wanted = parser.parse_args().torch
    jobs = read_jobs(JOBS)
    counts: Counter[str] = Counter()
    for beside in measured.every_series():
        for name, row in beside.packages.items():
            if row.outcome == measured.REFUSED or (wanted and beside.torch not in wanted):
                continue
            remarks = remarks_on(name, jobs[name], beside)
            is_alarm = any("because of --force" in remark for remark in remarks)
            verdicts = ("missed", "found") if row.has_failed else ("sound", "false alarm")
            counts[verdicts[is_alarm]] += 1
            print(beside.torch, name, verdicts[is_alarm], *remarks, flush=True)
    parser.exit(bool(counts["false alarm"]), f"{dict(counts)}\n")


if __name__ == "__main__":
    main()
