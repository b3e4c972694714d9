"""Files that were downloaded by hand."""

import json
from pathlib import Path

from tests.fakes.archives import wheel
from tests.helpers import snapshot


def test_files_from_a_browser_need_no_network(pypi, fetch, bundle, installer_libraries):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib"))
    planned = fetch("none", "app", "--dry-run", installer=True).json
    text = bundle("fetch", "none", "app", "--dry-run").out
    Path("plan.json").write_text(json.dumps(planned), "utf-16")
    Path("downloads").mkdir()
    for number, file in enumerate(planned["files"] + planned["installer"]):
        assert f"{file['url']}\n    {file['size']} bytes, sha256 {file['sha256']}" in text
        Path("downloads", f"download ({number})").write_bytes(
            pypi.server.routes[file["url"].removeprefix(pypi.server.url)]
        )
    fetch("none", "app", o="online", installer=True)
    pypi.server.seen.clear()
    fetch("--locked", "plan.json", "-f", "downloads", "--cache-dir", "empty", installer=True)
    assert not pypi.server.seen
    assert snapshot("b/wheels") == snapshot("online/wheels")
    assert snapshot("b")["install.pyz"] == snapshot("online")["install.pyz"]


def test_find_links_fetches_only_the_rest_and_ignores_a_bad_copy(pypi, fetch):
    good, bad = wheel("good"), wheel("bad")
    pypi.add(good, bad)
    good.save(Path("downloads"))
    bad.save(Path("downloads")).write_bytes(bad.data[:-9])
    assert "is not the published file" in fetch("none", "good", "bad", "-f", "downloads").err
    assert not pypi.server.asked(good.filename)
    assert Path("b/wheels", bad.filename).read_bytes() == bad.data
