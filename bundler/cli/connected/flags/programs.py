"""The flags for Python itself, and for the programs that pip cannot supply."""

import click

from bundler.cli.options import together

flags = together(
    click.option(
        "--with",
        "with_",
        multiple=True,
        metavar="NAME[=VERSION]",
        help="Carry python, or another conda-forge package such as ffmpeg, libgl or r-base.",
    ),
    click.option("--conda-channel", metavar="URL", help="A mirror of conda-forge."),
)
