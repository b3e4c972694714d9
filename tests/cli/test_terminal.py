"""What a person at a terminal sees."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from bundler.cli.console import Console
from bundler.cli.main import COMMANDS
from bundler.cli.terminal.screen import Screen
from bundler.errors import UsageError
from bundler.events import HELD_BACK, TARGET, Note
from tests.fakes.archives import noise, wheel
from tests.helpers import BUNDLE, shell

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal and a POSIX shell")


@pytest.fixture
def terminal(monkeypatch):
    """Both streams pass for a terminal of 60 columns. click still strips the colours, as it knows better."""
    monkeypatch.setattr(Screen, "is_terminal", True)
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "xterm")


def test_the_list_of_commands_is_whole_and_loads_none_of_them():
    result = shell(sys.executable, "-X", "importtime", "-m", "bundler", "--help", env={**os.environ, "COLUMNS": "80"})
    for name, entry in COMMANDS.items():
        assert re.search(rf"^  {name} +{re.escape(entry.summary)}$", result.out, re.MULTILINE)
    assert not re.search(r"bundler\.(format|net|cli\.(console|offline|connected))", result.err)


def test_the_help_of_fetch_fits_one_screen_and_names_only_flags_that_exist(bundle):
    page, everything = bundle("help", "fetch").out, bundle("fetch", "--help-all").out
    assert len(page.splitlines()) <= 23 and max(map(len, page.splitlines())) < 80
    flags = re.findall(r"(?m)^  (-[\w-]+)", page)
    assert "--help-all" in flags
    assert all(re.search(rf"(?m)^  (-\w, )?{flag}[ ,]", everything) for flag in flags)


def test_the_whole_help_of_fetch_opens_with_examples_and_has_its_options_in_groups(bundle):
    page = bundle("fetch", "--help-all").out
    opening, *sections = re.split(r"\n\n(?=\S.*:\n)", page)
    assert "bundle fetch cu126" in opening
    assert next(section for section in sections if "--glibc " in section).startswith("The target:")
    assert max(section.count("\n  -") for section in sections) < 20


@pytest.mark.parametrize(("typed", "meant"), [("fecth", "fetch"), ("Verify", "verify"), ("download", "fetch")])
def test_a_mistyped_command_gets_a_suggestion(bundle, typed, meant):
    assert f"Did you mean '{meant}'?" in bundle(typed, code=2).err


def test_the_installer_tells_a_mistyped_command_from_a_bundle(pypi, fetch, installer_libraries):
    pypi.add(wheel("app"))
    fetch("none", "app", o="shown", installer=True)
    installer = [sys.executable, "-I", "-S", "shown/install.pyz"]
    assert "Did you mean 'verify'?" in shell(*installer, "verfy", code=2).err
    assert "would install app" in shell(*installer, "shown", "--venv", "v", "--dry-run").out


@posix_only
@pytest.mark.system
@pytest.mark.parametrize(
    ("words", "offered"), [("ver", "verify"), ("fetch cu11", "cu117"), ("install --rein", "--reinstall")]
)
def test_tab_completes_in_bash(monkeypatch, words, offered):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    script = f"""
        eval "$(bundle completion bash)"
        COMP_WORDS=(bundle {words}); COMP_CWORD={len(words.split())}
        _bundle_completion bundle; echo "${{COMPREPLY[@]}}"
    """
    assert offered in shell(shutil.which("bash"), "-c", script).out.split()


def test_notes_are_gathered_by_weight_and_shown_before_the_long_wait(terminal, capsys):
    console = Console()
    with console.gathering_notes():
        console.note(Note("a", "this may hurt", warning=True, topic=HELD_BACK))
        console.note(Note("b", "took numpy 1, not 2: " + "and the reason is long " * 3, topic=HELD_BACK))
        console.note(Note("c", "it needs a driver", topic=TARGET))
        assert capsys.readouterr().err == ""
        with console.progress("Downloading", 10):
            shown = capsys.readouterr().err
    assert shown.split("\n")[1:8] == [
        "Held back or left out",
        "  took numpy 1, not 2: and the reason is long and the",
        "    reason is long and the reason is long",
        "What the target needs",
        "  it needs a driver",
        "Warnings",
        "  this may hurt",
    ]


def test_a_failure_does_not_swallow_the_notes_before_it(terminal, pypi, bundle):
    shown = bundle("fetch", "none", "absent", code=3).err
    assert shown.index("assumed") < shown.index("error:")


def test_a_command_in_a_hint_is_never_broken_and_a_log_is_never_wrapped(request, capsys):
    error = UsageError("no", hint="a few words first, and then `bundle pack BUNDLE --only 7K20-D4M -o DIR` over there")
    Console().error(error)
    assert capsys.readouterr().err.splitlines() == ["error: no", f"hint: {error.hint}"]
    request.getfixturevalue("terminal")
    Console().error(error)
    assert capsys.readouterr().err.splitlines()[2] == "  `bundle pack BUNDLE --only 7K20-D4M -o DIR` over there"


def test_a_dry_run_fits_a_screen_unless_all_of_it_is_asked_for(terminal, pypi, bundle):
    names = [f"lib{number}" for number in range(30)]
    pypi.add(wheel("app", requires=names, files={"app/data": noise(9000)}), *map(wheel, names))
    words = ["fetch", "none", "app", "--no-installer", "--dry-run"]
    brief = bundle(*words)
    assert len((brief.err + brief.out).splitlines()) < 24
    assert "The largest are app (" in " ".join(brief.out.split())
    assert bundle(*words, "-v").out.count("sha256 ") == 31


def on_a_pseudo_terminal(*words, **variables):
    import pty

    reading_end, writing_end = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    with subprocess.Popen([*BUNDLE, *words], stdout=writing_end, stderr=writing_end, env=environment):
        os.close(writing_end)
        pieces = []
        with open(reading_end, "rb", buffering=0) as screen, pytest.raises(OSError):  # how Linux says that it closed
            while True:
                pieces.append(screen.read(4096))
    return b"".join(pieces).decode()


@posix_only
@pytest.mark.system
def test_a_real_terminal_gets_colour_and_times_unless_it_declines(pypi):
    pypi.add(wheel("app"))
    words = ["fetch", "none", "app", "--no-installer", "-i", pypi.url, "-o", "b"]
    coloured = on_a_pseudo_terminal(*words)
    assert click.style("Wrote", fg="green", bold=True) in coloured
    assert re.search(r"Resolving .* \.\.\. \d+\.\d s\r\n", click.unstyle(coloured))
    assert re.search(r"\d+ B \.\.\. \d+\.\d s", click.unstyle(coloured))
    assert "\x1b" not in on_a_pseudo_terminal(*words, NO_COLOR="1")


def test_the_bar_names_the_file_that_has_been_going_longest(terminal, capsys):
    console = Console()
    with console.progress("Copying", 10), console.working_on("wheels/large.whl"), console.working_on("small.whl"):
        console.note(Note("any", "a line across the bar makes it draw itself again"))
    assert "left, large.whl" in capsys.readouterr().err
