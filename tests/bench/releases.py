"""Today's code beside the released commits, so that a regression shows as a ratio."""

import shlex
from pathlib import Path

from tests.bench.work import BUNDLE, CU117, PYTHON, Comparison, run, timed

RELEASES = {"0.2.0": "481ec74", "0.1.0": "7eea397"}
_REPOSITORY = shlex.quote(str(Path(__file__).parents[2]))


def _released(name):
    """The `bundle` command of that release, in a venv of its own."""
    folder = f"release-{name}"
    if not Path(folder, "bin/bundle").exists():
        run(f"mkdir -p {folder}/source && git -C {_REPOSITORY} archive {RELEASES[name]} | tar -x -C {folder}/source")
        run(f"{PYTHON} -m venv {folder} && {folder}/bin/pip install -q ./{folder}/source")
    return f"{folder}/bin/bundle"


def released_install():
    """Each release's install.pyz installs one bundle, which the oldest fetched."""
    commands = {"today": BUNDLE, **{name: _released(name) for name in RELEASES}}
    for name, command in commands.items():
        run(f"{command} fetch none six -q -o installer-{name}")
    run(f"{CU117.replace(BUNDLE, commands['0.1.0'])} -o released")
    command = "install released --no-check -q --venv out/v"
    sides = {name: timed(f"{PYTHON} -S installer-{name}/install.pyz {command}") for name in commands}
    yield Comparison("verify and install cu117, beside the releases", sides)


def released_fetch():
    today = f"{CU117} transformers"
    commands = {"today": today, "0.2.0": today.replace(BUNDLE, _released("0.2.0"))}
    for command in commands.values():
        run(f"{command} -o warm && rm -r warm")
    warm = {name: timed(f"{command} -o out/b") for name, command in commands.items()}
    yield Comparison("warm fetch of cu117 with transformers", warm)
    cold = {
        name: timed(f"{command} -o out/b --cache-dir out/cache", cached="/dev/null")
        for name, command in commands.items()
    }
    yield Comparison("the same with an empty cache", cold)
