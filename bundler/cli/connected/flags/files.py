"""The flags for what travels beside the packages."""

import click

from bundler.cli.options import together

flags = together(
    click.option(
        "--model", multiple=True, metavar="ORG/NAME[@REVISION]", help="Carry this model from the Hugging Face hub."
    ),
    click.option("--model-include", multiple=True, metavar="GLOB", help="Carry these files of the models too."),
    click.option("--model-exclude", multiple=True, metavar="GLOB", help="Leave these files of the models out."),
    click.option(
        "--checkpoint", multiple=True, metavar="FILE|URL", help="Carry these weights, for torch.hub and torchvision."
    ),
    click.option("--add", multiple=True, metavar="FILE|DIR|URL", help="Carry this file or folder too."),
)
