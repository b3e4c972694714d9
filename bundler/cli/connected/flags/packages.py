"""The flags that say which packages to carry."""

import click

from bundler.cli.options import PATH, together
from bundler.request.model import CHOICES

flags = together(
    click.option(
        "-r",
        "--requirement",
        "requirement_files",
        multiple=True,
        type=PATH,
        help="A requirements file or pyproject.toml.",
    ),
    click.option("-c", "--constraint", "constraint_files", multiple=True, type=PATH, help="A constraints file."),
    click.option("--locked", type=PATH, help="Fetch exactly what this pylock.toml or manifest.json names."),
    click.option("--channel", type=click.Choice(CHOICES["channel"]), help="By default, release."),
    click.option("--exclude-newer", metavar="DATE", help="Ignore files published after this day."),
    click.option("--pre", is_flag=True, help="Take pre-releases too."),
)
