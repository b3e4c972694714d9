"""The flags for packages that have no wheel, and for projects that are built on the target."""

import click

from bundler.cli.options import PATH, together

flags = together(
    click.option("--build-sdists", is_flag=True, help="Build what has no wheel. This runs the package's code."),
    click.option("--build-constraint", multiple=True, type=PATH, help="A file of limits on the tools that build."),
    click.option("--build-tools", is_flag=True, help="Carry what `pip install -e .` needs for the project."),
)
