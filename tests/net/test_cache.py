"""A cache that is shared, and cleaned."""

import os
from pathlib import Path

import pytest

from bundler.errors import BundleError
from bundler.net import cache, waiting
from bundler.net.cache import Cache
from bundler.system.threads import Stop
from tests.fakes.archives import wheel


def test_what_a_killed_build_left_in_the_cache_goes_in_time():
    cache = Cache()
    with cache.workspace() as killed, cache.workspace() as running:
        os.utime(killed, (0, 0))
        with cache.workspace():
            assert (killed.exists(), running.exists()) == (False, True)


def test_cache_info_and_clean(pypi, fetch, bundle):
    app = pypi.add(wheel("app"))
    fetch("none", "app")
    Path("cache/mine").write_text("kept")
    assert bundle("cache", "info", "--json").json["files"] == 1
    assert bundle("cache", "clean", "--json").json["size"] >= len(app.data)
    assert "0 files, 0 B" in bundle("cache", "info").out
    assert Path("cache/mine").exists()
    bundle("verify", "b")


def test_clean_leaves_a_running_fetch_alone(pypi, fetch):
    app, refusals = pypi.add(wheel("app"), metadata=True), []

    def clean_in_mid_download(headers):
        with pytest.raises(BundleError, match="in use") as refusal:
            Cache().clean()
        refusals.append(refusal.value)
        return app.data

    pypi.server.routes[f"/files/{app.filename}"] = clean_in_mid_download
    fetch("none", "app")
    assert refusals
    assert Cache().clean().files == 1


def test_the_lock_of_a_killed_run_does_not_keep_clean_away():
    left_behind = Cache().folder / "runs" / "killed.lock"
    left_behind.parent.mkdir(parents=True)
    left_behind.touch()
    Cache().clean()
    assert not left_behind.exists()


def test_a_wait_for_another_runs_download_is_announced_and_ends(monkeypatch):
    monkeypatch.setattr(waiting, "NOTICEABLE", 0)
    monkeypatch.setattr(cache, "LONGEST_IDLE_WAIT", 0.1)
    announcements = []
    with (
        Cache().lock("file", Stop(), pytest.fail),
        pytest.raises(BundleError, match="has done nothing"),
        Cache().lock("file", Stop(), lambda: announcements.append("waiting")),
    ):
        pytest.fail("two runs held one lock")
    assert announcements == ["waiting"]
