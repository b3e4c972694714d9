"""The flags for reaching servers, and for the cache."""

import click

from bundler.cli.options import PATH, together

flags = together(
    click.option("--mirror", multiple=True, metavar="FROM=TO", help="Rewrite URLs that begin with FROM."),
    click.option("--cert", type=PATH, help="A CA certificate to trust, besides the system's."),
    click.option("--client-cert", type=PATH, help="Your certificate and its key, as PEM, for servers that ask."),
    click.option("--no-strict-x509", is_flag=True, help="Verify certificates as Python did before 3.13."),
    click.option("--cache-dir", type=PATH, help="Where downloads are kept. Or set BUNDLE_CACHE_DIR."),
    click.option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="When a silent or trickling server counts as stalled. By default 30.",
    ),
    click.option(
        "--retries", type=click.IntRange(0), metavar="N", help="Tries in a row that may make no progress. By default 5."
    ),
)
