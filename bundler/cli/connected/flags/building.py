"""The flags for packages that have no wheel."""

import click

from bundler.cli.options import together

flags = together(
    click.option("--build-sdists", is_flag=True, help="Build what has no wheel. This runs the package's code."),
)
