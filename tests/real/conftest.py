import shutil

import pytest

from tests.fakes.server import closed_port


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def fetch(bundle, shared_cache):
    """From real PyPI, and from nowhere else."""
    flags = ["--cache-dir", shared_cache, "--mirror", f"https://download.pytorch.org={closed_port()}", "--json"]
    return lambda *words, o="b", code=0: bundle("fetch", *words, *flags, "-o", o, code=code)


@pytest.fixture(autouse=True)
def tidy(tmp_path):
    """These tests leave gigabytes."""
    yield
    shutil.rmtree(tmp_path)
