"""Today's code beside the released commits, so that a regression shows as a ratio."""

import shlex
from pathlib import Path

from tests.bench.work import BUNDLE, CU117, PYTHON, Comparison, run, timed

RELEASES = {"0.2.0": "481ec74", "0.1.0": "7eea397"}
_REPOSITORY = shlex.quote(str(Path(__file__).parents[2]))


def _released(name):
    """What to put before a command, so that it is that release's."""
    run(f"mkdir -p source-{name} && git -C {_REPOSITORY} archive {RELEASES[name]} | tar -x -C source-{name}")
    return f"PYTHONPATH=source-{name}"


def released_install():
    """Each release's install.pyz installs one bundle, which the oldest fetched."""
    prefixes = {"today": "", **{name: _released(name) for name in RELEASES}}
    for name, prefix in prefixes.items():
        run(f"{prefix} {BUNDLE} fetch none six -q -o installer-{name}")
    run(f"{prefixes['0.1.0']} {CU117} -o released")
    command = "install released --no-check -q --venv out/v"
    sides = {name: timed(f"{PYTHON} -S installer-{name}/install.pyz {command}") for name in prefixes}
    yield Comparison("verify and install cu117, beside the releases", sides)


def released_fetch():
    commands = {"today": f"{CU117} transformers", "0.2.0": f"{_released('0.2.0')} {CU117} transformers"}
    for command in commands.values():
        run(f"{command} -o warm && rm -r warm")
    warm = {name: timed(f"{command} -o out/b") for name, command in commands.items()}
    yield Comparison("warm fetch of cu117 with transformers", warm)
    cold = {
        name: timed(f"{command} -o out/b --cache-dir out/cache", cached="/dev/null")
        for name, command in commands.items()
    }
    yield Comparison("the same with an empty cache", cold)
