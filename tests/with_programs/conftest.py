import shutil

import pytest


@pytest.fixture
def tidy(tmp_path):
    """For tests that leave gigabytes."""
    yield
    shutil.rmtree(tmp_path)
