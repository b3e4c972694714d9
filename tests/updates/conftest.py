import pytest

from tests.fakes.archives import wheel


@pytest.fixture
def install(bundle):
    """Install these bundles into v, in turn. Returns the last result."""

    def run(*names, flags=(), code=0):
        for name in names[:-1]:
            bundle("install", name, "--venv", "v", "--no-check")
        return bundle("install", names[-1], "--venv", "v", "--no-check", *flags, code=code)

    return run


@pytest.fixture
def world(pypi):
    """app needs lib, and with its extra, plot. Each has one release until `later` is called."""
    pypi.add(wheel("app", "1", ["lib", "plot; extra == 'viz'"]), wheel("lib", "2"), wheel("plot"), wheel("six"))
    pypi.add(wheel("lib", "1"), wheel("old-user", requires=["lib<2"]), wheel("tool", requires=["lib"]))

    def later():
        pypi.add(wheel("lib", "3"), wheel("app", "2", ["lib"]), wheel("six", "2"))

    return later
