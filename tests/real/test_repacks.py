"""Repacked wheels are those that the real build back ends give."""

from contextlib import closing

import pytest

from bundler.events import SILENT
from bundler.net.cache import Cache
from bundler.net.client import Client
from bundler.net.local_files import LocalFiles
from bundler.net.session import Network, Session
from maintain.repacks.__main__ import download
from maintain.repacks.comparison import Outcome, RealBuilds, compare
from tests.repack.projects import PROJECTS

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    return RealBuilds(tmp_path_factory.mktemp("builds"))


@pytest.mark.parametrize(
    "release",
    [
        "langdetect==1.0.9",
        "docrep==0.3.2",
        "antlr4-python3-runtime==4.9.3",
        "nflows==0.14",
        "lit==15.0.7",
        "torchreid==0.2.5",
        "grad-cam==1.5.5",
    ],
)
def test_a_published_sdist(release, builds):
    with closing(Client(Session(Network(), SILENT), Cache(None), LocalFiles([], warn=print))) as client:
        assert compare(*download(client, release), builds) == (Outcome.SAME, [])


@pytest.mark.parametrize(("number", "name"), list(enumerate(PROJECTS)))
def test_a_small_project(number, name, builds, tmp_path):
    assert compare(PROJECTS[name].sdist.save(tmp_path), f"{number}.tar.gz", builds) == (Outcome.SAME, [])
