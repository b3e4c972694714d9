"""A change across two folders, cut short at every rename, and its undoing cut short in turn."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from bundler.system.transaction import Transaction
from tests.helpers import snapshot


class KilledError(Exception):
    pass


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def change():
    first, second = Path("top/first").absolute(), Path("top/second").absolute()
    with Transaction(first, second) as transaction:
        for root in (first, second):
            staged = transaction.scratch(root)
            write(staged, {"same": "new", "folder/added": "new", "fresh/deep/file": "new"})
            transaction.remove(root / "gone/deep/file")
            transaction.place(staged, root)
        transaction.commit()


def dying(monkeypatch, renames):
    """After so many renames nothing more reaches the disk, as after a kill."""
    left = itertools.count(renames, -1)
    dead = []

    def guard(real, counts):
        def call(*arguments, **options):
            if dead or (counts and next(left) <= 0):
                dead.append(True)
                raise KilledError
            return real(*arguments, **options)

        return call

    for name in ("rename", "replace", "rmdir"):
        monkeypatch.setattr(os, name, guard(getattr(os, name), name != "rmdir"))


def test_a_disk_with_no_locks_still_takes_a_change(monkeypatch):
    def refuse(*_, **__):
        raise NotImplementedError

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    change()
    assert Path("top/second/same").read_text() == "new"


@pytest.mark.parametrize("noticed_in", ["first", "second"])
def test_it_ends_old_or_new_whichever_folder_is_opened_next(monkeypatch, noticed_in):
    def reset():
        shutil.rmtree("top", ignore_errors=True)
        for root in ("first", "second"):
            write(Path("top", root), {"same": "old", "folder/kept": "old", "gone/deep/file": "old"})

    reset()
    old = snapshot("top", state=False)
    change()
    new = snapshot("top", state=False)
    endings = []
    for renames, undoings in itertools.product(range(15), (1, 99)):
        reset()
        for allowed, work in (
            (renames, change),
            (undoings, lambda: Transaction(Path("top/first")).__enter__().__exit__()),
        ):
            with monkeypatch.context() as patch, suppress(KilledError):
                dying(patch, allowed)
                work()
        with Transaction(Path("top", noticed_in)):
            endings.append([old, new].index(snapshot("top", state=False)))
    assert endings == sorted(endings)
    assert set(endings) == {0, 1}


@pytest.mark.parametrize(
    ("durable", "old", "flushed"), [(True, {}, True), (False, {"a": "old"}, True), (False, {}, False)]
)
def test_the_journal_is_flushed_if_asked_or_if_old_files_are_at_stake(monkeypatch, durable, old, flushed):
    flushes = []
    monkeypatch.setattr(os, "fsync", flushes.append)
    write(Path("top"), old)
    with Transaction(Path("top"), durable=durable) as transaction:
        write(staged := transaction.scratch(), {"a": "new"})
        transaction.place(staged, transaction.root)
        transaction.commit()
    assert (bool(flushes), Path("top/a").read_text()) == (flushed, "new")


def test_a_journal_that_a_power_cut_left_empty_does_not_block_the_next_run():
    write(Path("top/first"), {".bundler/journal": "", ".bundler/work/0/staged": "x"})
    change()
    assert Path("top/first/same").read_text() == "new"
    assert not Path("top/first/.bundler").exists()
