"""Well-known releases whose metadata or setup.py today's tools stumble over."""

import pytest

from tests.helpers import LINUX, notes, versions

pytestmark = pytest.mark.real

FLAGS = [*LINUX, "--no-installer", "--dry-run"]


def test_loose_metadata_is_read(fetch):
    assert versions(fetch("cu117", "pytorch-lightning==1.7.6", *FLAGS).json)["torch"] == "2.0.1"


@pytest.mark.parametrize(
    ("requirement", "words"),
    [("openai-whisper==20240930", "it imports pkg_resources"), ("basicsr==1.4.2", "the target needs a compiler")],
)
def test_old_source_is_built(fetch, requirement, words):
    said = notes(fetch("cu117", requirement, "--build-sdists", *FLAGS).json)
    assert words in said
    assert f"built {requirement.replace('-', '_').replace('==', '-')}-py3-none-any.whl" in said


def test_source_that_would_drop_its_extension_is_refused(fetch):
    assert "compiles against torch" in fetch("cu117", "mmcv==2.1.0", "--build-sdists", *FLAGS, code=3).err
