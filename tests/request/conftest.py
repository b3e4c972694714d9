import pytest

from tests.fakes.archives import wheel
from tests.fakes.indexes import Index


@pytest.fixture
def private(pypi, serve):
    """A company's index with acme-core 1.0. On the public one, a stranger has published 9.0."""
    index = Index(serve(), "/private")
    index.add(wheel("acme-core", "1.0"))
    pypi.add(wheel("acme-core", "9.0"))
    return index
