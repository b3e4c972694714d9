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
        help="A requirements file, pyproject.toml, environment.yml, conda export or lock.",
    ),
    click.option(
        "-c",
        "--constraint",
        "constraint_files",
        multiple=True,
        type=PATH,
        help="A constraints file, or a lock whose versions are to hold.",
    ),
    click.option(
        "--override",
        "override_files",
        multiple=True,
        type=PATH,
        help="Requirements that replace all others on their packages.",
    ),
    click.option("--extra", multiple=True, metavar="NAME", help="Add this extra of the project or lock."),
    click.option("--group", multiple=True, metavar="NAME", help="Add this dependency group of the project or lock."),
    click.option("--locked", type=PATH, help="Fetch exactly what this lock or manifest.json names."),
    click.option("--channel", type=click.Choice(CHOICES["channel"]), help="By default, release."),
    click.option("--exclude-newer", metavar="DATE", help="Ignore files published after this day."),
    click.option("--pre", is_flag=True, help="Take pre-releases too."),
)
