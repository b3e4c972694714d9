"""The flags for what travels beside the packages."""

import click

from bundler.cli.options import together

flags = together(
    click.option("--add", multiple=True, metavar="FILE|URL", help="Carry this file too."),
)
