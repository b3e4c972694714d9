"""Runs the command line, and strikes at its Nth operation on a file or socket: `saboteur.py FAULT N WORD...`.

With N of 0 it strikes never, and prints how many operations there were. Faults that a disk would give strike only
where the path has STRIKE_AT in it.
"""

import errno
import io
import itertools
import os
import signal
import sys
from pathlib import Path

from bundler.cli.main import main

fault, point = sys.argv[1], int(sys.argv[2])
del sys.argv[1:3]
counter = itertools.count(1)
SIGNALS = {"kill": signal.SIGKILL, "interrupt": signal.SIGINT, "terminate": signal.SIGTERM, "hang-up": signal.SIGHUP}
CHANGES = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.symlink", "socket.connect", "subprocess.Popen")


def concerns(event, arguments):
    path = str(arguments[0]) if arguments else ""
    if fault == "full":
        writes = event == "os.mkdir" or (event == "open" and arguments[2] & os.O_CREAT)
        return writes and os.getcwd() in os.path.abspath(path) and not os.path.exists(path)
    if fault == "unplugged":
        return event in ("open", "os.read") and os.environ["STRIKE_AT"] in path
    return event in CHANGES or (event == "open" and not path.endswith((".py", ".pyc")))


def hook(event, arguments):
    if event.startswith(("open", "os.", "socket.", "subprocess.")) and concerns(event, arguments):
        count = next(counter)
        if fault in SIGNALS and count == point:
            os.kill(os.getpid(), SIGNALS[fault])
        elif fault in ("full", "unplugged") and 0 < point <= count:
            number = errno.ENOSPC if fault == "full" else errno.EIO
            raise OSError(number, os.strerror(number), str(arguments[0]))


class Watched(io.FileIO):
    """Python raises no audit event for a read, so that a stick could otherwise vanish only between files."""

    def read(self, size=-1):
        sys.audit("os.read", self.name)
        return super().read(size)


def watching(path, mode="r", buffering=-1, *rest, opening=Path.open, **options):
    return Watched(path) if (mode, buffering) == ("rb", 0) else opening(path, mode, buffering, *rest, **options)


if fault == "unplugged":
    Path.open = watching
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sys.addaudithook(hook)
try:
    main()
finally:
    if not point:
        print(next(counter) - 1)
