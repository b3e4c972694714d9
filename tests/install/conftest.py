import os
import venv

import pytest


@pytest.fixture
def put(pypi, fetch, bundle):
    """Fetch these wheels into b, the first by name and the rest as its dependencies, and install them into v."""

    def run(*wheels, code=0, flags=()):
        pypi.add(*wheels)
        name, version = wheels[0].filename.split("-")[:2]
        fetch("none", f"{name}==={version}")
        return bundle("install", "b", "--venv", "v", "--json", *flags, code=code)

    return run


@pytest.fixture
def empty_venv():
    """The venv v, as its user made it."""
    venv.create("v", symlinks=os.name != "nt")
