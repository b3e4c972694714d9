"""Run by pipenv's own Python, in a project's folder. Prints what `pipenv sync` would install, for each question.

The command has no flag for another machine, so this gives it that machine's markers, and notes what it hands to pip.
"""

import json
import sys
from contextlib import redirect_stdout
from unittest.mock import patch

from pipenv.cli import cli


def answer(question):
    installed = []

    def note(project, context, lines, sources, *rest):
        for line in lines:
            name, _, version = line.partition(";")[0].partition(" --hash")[0].strip().partition("==")
            installed.append([name.partition("[")[0], version, sources[0]["name"]])

    with (
        patch("pipenv.routines.install.batch_install_iteration", note),
        patch("pipenv.routines.install._target_marker_environment", return_value=question["markers"]),
        patch("pipenv.environment.Environment.is_satisfied", return_value=False),
        patch("pipenv.utils.prefetch.prefetch_wheels", return_value=None),
        patch("sys.argv", ["pipenv", "sync", "--categories", " ".join(["packages", *question["groups"]])]),
        redirect_stdout(sys.stderr),
    ):
        try:
            cli()
        except SystemExit as end:
            if end.code:
                raise
    return installed


print(json.dumps([answer(question) for question in json.loads(sys.argv[1])]))
