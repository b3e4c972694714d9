"""The flags for libtorch, R torch and source trees."""

import click

from bundler.cli.options import PATH, together
from bundler.request.model import CHOICES

flags = together(
    click.option("--libtorch", type=PATH, help="Your own libtorch: a folder, zip or library."),
    click.option("--lantern", type=PATH, help="Your own lantern: a folder, zip or library."),
    click.option(
        "--r-packages", type=click.Choice(CHOICES["r_packages"]), help="How the R side travels. By default, cran."
    ),
    click.option("--cran-url", metavar="URL", help="A CRAN mirror or Posit Package Manager snapshot."),
    click.option("--git", multiple=True, metavar="URL[@REF]", help="A repository for `--kind source`."),
)
