"""What format 2 wrote opens, whole, in every later release. Never regenerate these files."""

from pathlib import Path

import pytest

from tests.helpers import installed, manifest_of, shell, snapshot

KEPT = Path(__file__).with_name("format-2") / "base"


def test_it_is_whole_and_packs_and_unpacks_unchanged(bundle):
    assert manifest_of(KEPT)["format_version"] == 2
    assert bundle("verify", KEPT, "--json").json["problems"] == []
    bundle("pack", KEPT, "-o", "p.zip")
    bundle("unpack", "p.zip", "-o", "back")
    assert snapshot("back") == snapshot(KEPT)


@pytest.mark.system
def test_its_wheel_program_and_model_install(bundle, channel):
    bundle("install", KEPT, "--venv", "v", "--force", "--no-check")

    assert installed("v") == {"app": "1.0"}
    assert shell("v/programs/bin/tool").out == "kept\n"
    assert len(list(Path("v").glob("**/models--lab--net/snapshots/*/model.safetensors"))) == 1
