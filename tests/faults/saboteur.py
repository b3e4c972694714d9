"""Runs the command line again and again, and strikes each run at its Nth operation on a file or socket.

Each line on stdin is one run, as JSON: the fault, N, the command's words, and a file for its output. Each is answered
by its exit code. A run is a fork of this process, so the program is loaded only once. With N of 0 it strikes never,
and the output ends with the number of operations. A stick is unplugged only for paths that have STRIKE_AT in them.
"""

import errno
import importlib
import io
import itertools
import json
import os
import signal
import sys
from pathlib import Path

from bundler.cli.main import COMMANDS, main

SIGNALS = {"kill": signal.SIGKILL, "interrupt": signal.SIGINT, "terminate": signal.SIGTERM, "hang-up": signal.SIGHUP}
ERRORS = {"full": errno.ENOSPC, "unplugged": errno.EIO}
CHANGES = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.symlink", "socket.connect", "subprocess.Popen")


def can_strike(fault, event, arguments):
    path = str(arguments[0]) if arguments else ""
    if fault == "full":
        creates = event == "os.mkdir" or (event == "open" and arguments[2] & os.O_CREAT)
        return creates and os.getcwd() in os.path.abspath(path) and not os.path.exists(path)
    if fault == "unplugged":
        return event in ("open", "os.read") and os.environ["STRIKE_AT"] in path
    return event in CHANGES or (event == "open" and not path.endswith((".py", ".pyc")))


class WatchedFile(io.FileIO):
    """Python raises no audit event for a read, so that a stick could otherwise vanish only between files."""

    def read(self, size=-1):
        sys.audit("os.read", self.name)
        return super().read(size)


def watch_reads():
    real_open = Path.open

    def watching_open(path, mode="r", buffering=-1, *rest, **options):
        if (mode, buffering) == ("rb", 0):
            return WatchedFile(path)
        return real_open(path, mode, buffering, *rest, **options)

    Path.open = watching_open


def run(fault, point, words, output):
    counter = itertools.count(1)

    def strike(event, arguments):
        if not (event.startswith(("open", "os.", "socket.", "subprocess.")) and can_strike(fault, event, arguments)):
            return
        count = next(counter)
        if fault in SIGNALS and count == point:
            os.kill(os.getpid(), SIGNALS[fault])
        elif fault in ERRORS and 0 < point <= count:  # a disk stays full, and a stick stays out
            raise OSError(ERRORS[fault], os.strerror(ERRORS[fault]), str(arguments[0]))

    with open(os.devnull) as nothing, open(output, "w") as log:
        os.dup2(nothing.fileno(), 0)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    if fault == "unplugged":
        watch_reads()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    sys.argv[1:] = words
    sys.addaudithook(strike)
    try:
        main()
    except SystemExit as ending:
        if not point:
            print(next(counter) - 1, flush=True)
        os._exit(ending.code or 0)  # tearing the interpreter down takes longer than most runs


for line in sys.stdin:
    order = json.loads(line)
    importlib.import_module(f"bundler.cli.{COMMANDS[order['words'][0]].module}")
    child = os.fork()
    if not child:
        run(**order)
    _, status = os.waitpid(child, 0)
    print(os.waitstatus_to_exitcode(status), flush=True)
