"""The flags that say where packages come from."""

import click

from bundler.cli.options import together
from bundler.request.model import CHOICES

flags = together(
    click.option("--source", type=click.Choice(CHOICES["source"]), help="Where torch comes from. By default, auto."),
    click.option("-i", "--index-url", metavar="URL", help="The general package index. By default pip's, else PyPI."),
    click.option("--extra-index-url", multiple=True, metavar="URL", help="Another index, asked before that one."),
    click.option("--no-index", is_flag=True, help="Use only --find-links."),
    click.option("--torch-index-url", metavar="URL", help="A copy of the PyTorch index, or of one backend of it."),
    click.option(
        "-f", "--find-links", multiple=True, metavar="DIR|URL", help="Files downloaded by hand, or a page of links."
    ),
)
