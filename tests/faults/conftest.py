"""Seeded campaigns of faults. FAULT_POINTS sets how many points each tries; a large number tries every one."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import Result

POINTS = int(os.environ.get("FAULT_POINTS", 3))
# A signal that lands during the very last operation may find the work done.
EXIT_CODES = {
    "kill": (-9,),
    "interrupt": (130, 0, -2),
    "terminate": (143, 0, -15),
    "hang-up": (129, 0, -1),
    "full": (1,),
    "unplugged": (1,),
}
CAUSES = {"full": "the disk is full", "unplugged": "plug the medium in again"}


def strike(saboteur, fault, point, words):
    order = {"fault": fault, "point": point, "words": [*map(str, words), "-q"], "output": "strike.log"}
    print(json.dumps(order), file=saboteur.stdin, flush=True)
    code = int(saboteur.stdout.readline())
    return Result(code, "", Path("strike.log").read_text()).expect(None)


@pytest.fixture
def strikes(record_property):
    """`for point in strikes(fault, reset, *words)` yields after each strike. *reset* prepares for the command."""

    def campaign(fault, reset, *words):
        program = [sys.executable, Path(__file__).with_name("saboteur.py")]
        with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as saboteur:
            reset()
            total = int(strike(saboteur, fault, 0, words).expect(0).err.split()[-1])
            points = random.Random(fault).sample(range(1, total + 1), min(total, POINTS))
            for point in points:
                reset()
                result = strike(saboteur, fault, point, words)
                # Threads make the count vary a little, so the last points may never come.
                never_came = result.code == 0 and point > 0.9 * total
                assert result.code in EXIT_CODES[fault] or never_came, (point, total, result)
                assert result.code == 0 or CAUSES.get(fault, "") in result.err, (point, result)
                yield point
        record_property("points", len(points))

    return campaign
