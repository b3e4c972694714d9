import pytest

from tests.fakes.archives import wheel


@pytest.fixture
def carry(fetch, pypi, channel):
    """Fetch an app, and these programs from the fake channel."""
    pypi.add(wheel("app"))

    def run(*programs, flags=(), **options):
        specs = [word for program in programs for word in ("--with", program)]
        return fetch("none", "app", *specs, "--conda-channel", channel.url, *flags, **options)

    return run
