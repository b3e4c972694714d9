"""The flags for running the environment before it travels."""

import click

from bundler.cli.options import PATH, together

flags = together(
    click.option("--rehearse", is_flag=True, help="Install and run it here with no network, and mend what fails."),
    click.option("--rehearse-script", type=PATH, help="Rehearse, and run this Python job too. It travels."),
    click.option(
        "--rehearse-timeout", type=float, metavar="SECONDS", help="How long each run may take. By default, 600."
    ),
)
