"""A change across two folders, cut short at every rename, and its undoing cut short in turn."""

import itertools
import json
import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from bundler.errors import IntegrityError
from bundler.events import Listener
from bundler.system import disk
from bundler.system.journal import stamp
from bundler.system.transaction import Transaction
from tests.helpers import ROOT, shell, snapshot

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs links and signals")
OLD_FILES = {"same": "old", "folder/kept": "old", "gone/deep/file": "old"}
NEW_FILES = {"same": "newer", "folder/added": "newer", "fresh/deep/file": "newer"}


class KilledError(Exception):
    pass


class Heard(Listener):
    def __init__(self):
        self.warnings = []
        self.waiting = threading.Event()

    def note(self, note):
        if note.warning:
            self.warnings.append(note.text)

    def step(self, text):
        self.waiting.set()


@pytest.fixture(autouse=True)
def flushed(monkeypatch):
    """What was flushed, by inode. Nothing here needs to reach the device."""
    inodes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: inodes.append(os.fstat(descriptor).st_ino))
    return inodes


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(content)


def stage(transaction, files, root=None):
    staged = transaction.scratch(root)
    write(staged, files)
    transaction.place(staged, root or transaction.root)


def reset():
    shutil.rmtree("top", ignore_errors=True)
    for root in ("top/first", "top/second"):
        write(root, OLD_FILES)
    return visible()


def visible():
    return snapshot("top", state=False)


def change(keep=False):
    first, second = Path("top/first").absolute(), Path("top/second").absolute()
    with Transaction(first, second) as transaction:
        for root in (first, second):
            transaction.remove(root / "gone/deep/file")
            stage(transaction, NEW_FILES, root)
        transaction.commit(keep=keep)


def change_in_two_steps():
    with Transaction(Path("top/first")) as transaction:
        stage(transaction, NEW_FILES)
        transaction.apply()
        write("top/first", {"fresh/written-in-place": "newer"})
        transaction.remove(transaction.root / "fresh/deep/file")
        transaction.remove(transaction.root / "folder")
        stage(transaction, {"same": "newest", "fresh/more": "newest", "gone/deep/file": "newest"})
        transaction.commit()


def open_and_close(root="top/first"):
    heard = Heard()
    with Transaction(Path(root), listener=heard):
        return "\n".join(heard.warnings)


def killed_after(renames, work):
    """Run *work*, but let nothing reach the disk after so many renames. Return whether it came to that."""
    left = itertools.count(renames, -1)
    dead = []

    def guard(real, counts):
        def call(*arguments, **options):
            if dead or (counts and os.path.lexists(arguments[0]) and next(left) <= 0):
                dead.append(True)
                raise KilledError
            return real(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch, suppress(KilledError):
        for name in ("rename", "replace", "rmdir", "unlink"):
            patch.setattr(os, name, guard(getattr(os, name), name in ("rename", "replace")))
        work()
    return bool(dead)


def endings(prepare, work, noticed_in="top/first"):
    """What is visible after a kill at each rename, a kill of the recovery, and then a recovery that runs to its end."""
    for renames in itertools.count():
        prepare()
        was_killed = killed_after(renames, work)
        killed_after(1, open_and_close)
        assert not open_and_close(noticed_in)
        yield visible()
        if not was_killed:
            return


@pytest.mark.parametrize(
    ("work", "noticed_in"), [(change, "top/first"), (change, "top/second"), (change_in_two_steps, "top/first")]
)
def test_it_ends_old_or_new_whichever_folder_is_opened_next(work, noticed_in):
    old = reset()
    work()
    new = visible()
    *cut_short, finished = endings(reset, work, noticed_in)
    assert len(cut_short) > 5
    assert cut_short == [old] * len(cut_short)
    assert finished == new != old
    assert snapshot("top") == new


def test_what_a_kept_change_replaced_stays_until_a_later_one_discards_it():
    reset()
    change(keep=True)
    folders = list(Path("top").absolute().glob("*/.bundler/replaced-*"))
    assert [path.read_text() for path in Path("top").glob("*/.bundler/replaced-*/**/*") if path.is_file()] == [
        "old"
    ] * 4
    with Transaction(Path("top/first")) as transaction:
        stage(transaction, {"same": "newest"})
        transaction.commit(discard=[os.path.realpath(folder) for folder in folders])
    assert not list(Path("top").glob("*/.bundler/replaced-*"))


@pytest.mark.parametrize("mend", ["same", "gone/deep/file", "fresh/deep/file"])
@pytest.mark.parametrize("renames", [4, 12])
def test_a_folder_that_was_mended_after_a_kill_is_left_as_it_is(renames, mend):
    reset()
    assert killed_after(renames, change)
    write("top/first", {mend: "mended by another tool"})
    mended = visible()
    assert "has changed since" in open_and_close()
    assert visible() == mended
    assert "old" in [Path(path).read_text() for path in disk.files_under("top/first/.bundler")]
    assert not open_and_close()


def test_work_elsewhere_in_the_folder_does_not_stop_the_undoing():
    old = reset()
    assert killed_after(12, change)
    write("top/first", {"unrelated": "x"})
    assert not open_and_close()
    Path("top/first/unrelated").unlink()
    assert visible() == old


def forge(live, name="journal", **fields):
    """A journal which claims that *live* is a file that it brought, and that should therefore go."""
    move = {"live": live, "parked": ".bundler/work/x", "arriving": True, "stamp": stamp("home/thesis")}
    journal = {"replaced_name": f"replaced-{16 * '0'}", "followers": [], "moves": [move], **fields}
    write("stick", {f".bundler/{name}": json.dumps(journal)})


@posix_only
@pytest.mark.parametrize(
    "forgery",
    [
        lambda: forge("../home/thesis"),
        lambda: forge(os.path.abspath("home/thesis")),
        lambda: forge("../home/thesis", followers=[os.path.abspath("home")]),
        lambda: (forge("link/thesis"), Path("stick/link").symlink_to("../home")),
        lambda: forge("x", "committed", discard=["../home"]),
        lambda: forge("x", replaced_name="../../home"),
        lambda: write("stick", {".bundler/leader": os.path.abspath("home")}),
        lambda: Path("stick/.bundler/lock").symlink_to("../../home/thesis"),
        lambda: Path("stick/.bundler/work").symlink_to("../../home"),
        lambda: (Path("stick/.bundler").rmdir(), Path("stick/.bundler").symlink_to("../home")),
    ],
)
def test_nothing_written_on_a_stick_reaches_beyond_it(forgery):
    write("home", {"thesis": "mine", "work/notes": "mine", ".bundler/journal": "{}"})
    Path("stick/.bundler").mkdir(parents=True)
    before = snapshot("home")
    forgery()
    with suppress(IntegrityError):
        open_and_close("stick")
    assert snapshot("home") == before


@pytest.mark.parametrize("content", ["{}", "[]", "null", "\x00\x00", '{"moves": [["a", "b"]], "removed": 0}'])
def test_a_journal_that_is_not_ours_gets_a_warning_and_is_dropped(content):
    write("stick", {".bundler/journal": content})
    assert "was not followed" in open_and_close("stick")
    assert os.listdir("stick") == []


def test_a_journal_that_a_power_cut_left_empty_does_not_block_the_next_run():
    write("top/first", {".bundler/journal": "", ".bundler/work/0/staged": "x"})
    assert not open_and_close()
    assert os.listdir("top/first") == []


def test_a_change_whose_other_folder_is_away_waits_for_it():
    old = reset()
    assert killed_after(12, change)
    os.rename("top/second", "away")
    with pytest.raises(IntegrityError, match="knows nothing of it"):
        open_and_close()
    os.rename("away", "top/second")
    open_and_close()
    assert visible() == old


@posix_only
def test_a_link_that_leads_out_of_the_folder_is_followed_and_stays_a_link():
    def prepare():
        shutil.rmtree("top", ignore_errors=True)
        write("top/elsewhere", OLD_FILES)
        Path("top/first").mkdir()
        Path("top/first/site").symlink_to("../elsewhere")

    def work():
        with Transaction(Path("top/first")) as transaction:
            transaction.remove(transaction.root / "site/gone/deep/file")
            stage(transaction, {"site/same": "newer", "script": "newer"})
            transaction.commit()

    prepare()
    old = visible()
    *cut_short, _ = endings(prepare, work)
    assert cut_short == [old] * len(cut_short)
    assert Path("top/first/site").is_symlink()
    assert sorted(os.listdir("top/elsewhere")) == ["folder", "same"]
    assert Path("top/elsewhere/same").read_text() == "newer"


CHANGE_IN_A_CHILD = """
import os, pathlib, sys
from bundler.system.transaction import Transaction
with Transaction(pathlib.Path("top/first")) as transaction:
    staged = transaction.scratch()
    (staged / "folder").mkdir()
    (staged / "folder/kept").write_text("newer")
    transaction.place(staged, transaction.root)
    transaction.apply()
    os.kill(os.getpid(), int(sys.argv[1]))
    transaction.commit()
"""


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_undoes_the_change_and_then_ends_the_process(name):
    old, number = reset(), int(getattr(signal, name))
    script = f"import signal; signal.signal({number}, signal.SIG_DFL){CHANGE_IN_A_CHILD}"
    shell(sys.executable, "-c", script, number, code=-number, env={**os.environ, "PYTHONPATH": str(ROOT)})
    assert snapshot("top") == old


@posix_only
def test_a_signal_that_arrives_inside_a_destructor_still_ends_the_process():
    script = """if True:
        import signal, time
        from bundler.system.signals import unwinding_on_signals
        class Doomed:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)
        with unwinding_on_signals():
            Doomed()
            time.sleep(20)
    """
    shell(sys.executable, "-c", script, code=-signal.SIGTERM, env={**os.environ, "PYTHONPATH": str(ROOT)})


@pytest.mark.system
@pytest.mark.parametrize("mount", ["-t tmpfs none", "--bind top/second"])
def test_a_folder_that_is_a_mount_of_its_own_takes_its_part_of_the_change(monkeypatch, mount):
    reset()
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    script = f'mount {mount} top/first/folder && "$0" -c "$1" 0 && ls -A top/first/folder && cat top/first/folder/kept'
    result = shell("unshare", "--mount", "--map-root-user", "sh", "-c", script, sys.executable, CHANGE_IN_A_CHILD)
    assert result.out.endswith("newer")
    assert ".bundler" not in result.out


def test_a_run_that_waits_goes_on_when_the_first_removes_the_folder_with_the_lock():
    heard = Heard()

    def second_run():
        with Transaction(Path("new/folder"), listener=heard) as transaction:
            stage(transaction, {"file": "second"})
            transaction.commit()

    waiter = threading.Thread(target=second_run)
    with Transaction(Path("new/folder")):
        waiter.start()
        heard.waiting.wait()
    waiter.join()
    assert Path("new/folder/file").read_text() == "second"


def test_a_disk_with_no_locks_still_takes_a_change(monkeypatch):
    def refuse(*_, **__):
        raise NotImplementedError

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    change()
    assert Path("top/second/same").read_text() == "newer"


def test_each_step_is_on_the_device_before_the_next_relies_on_it(monkeypatch, flushed):
    flushed_before = {}

    def watching(real):
        def call(source, destination):
            flushed_before[Path(destination).name] = set(flushed), os.lstat(source).st_ino
            flushed.clear()
            real(source, destination)

        return call

    write("top", {"folder/file": "old"})
    with Transaction(Path("top"), durable=False) as transaction:
        stage(transaction, {"folder/file": "newer"})
        monkeypatch.setattr(os, "rename", watching(os.rename))
        monkeypatch.setattr(os, "replace", watching(os.replace))
        transaction.commit()
        file, folder, state, top = (os.stat(f"top/{name}").st_ino for name in ("folder/file", "folder", ".bundler", ""))
        before_journal, journal = flushed_before["journal"]
        assert {file, journal} <= before_journal
        assert {state, top} <= flushed_before["0"][0]
        assert folder in flushed_before["committed"][0]
        assert state in flushed


@pytest.mark.parametrize("durable", [True, False])
def test_with_no_old_files_at_stake_it_flushes_only_if_asked(flushed, durable):
    with Transaction(Path("top"), durable=durable) as transaction:
        stage(transaction, {"file": "newer"})
        transaction.commit()
    assert (os.stat("top/file").st_ino in flushed) == bool(flushed) == durable
