"""What bounds an install on many cores: one thread reads each wheel in order, and inflates its large members."""

import time
from pathlib import Path
from unittest import mock

from bundler.archive import unpacker
from bundler.system import disk
from tests.bench.work import CU117, fresh, run


def _inflating_times(wheel):
    """The CPU time that the wheel's own thread spends, with the rest spread over others, and each large member's."""
    members = {}
    write_large = unpacker._Tree._write_large

    def timing(tree, member, stored):
        began = time.thread_time()
        write_large(tree, member, stored)
        members[member.name] = time.thread_time() - began

    fresh()
    sha256 = disk.sha256_of(wheel)
    with wheel.open("rb") as source, mock.patch.object(unpacker._Tree, "_write_large", timing):
        began = time.thread_time()
        unpacker.unpack(source, wheel.name, wheel.stat().st_size, sha256, Path("out"), spread=True)
        return time.thread_time() - began, members


def critical_path():
    run(f"{CU117} -o cu117")
    largest_first = sorted(Path("cu117/wheels").iterdir(), key=lambda wheel: -wheel.stat().st_size)
    for wheel in largest_first[:5]:
        seconds, members = _inflating_times(wheel)
        longest = max(members, key=members.get)
        yield f"{wheel.name}: {seconds:.2f} s on its thread, {members[longest]:.2f} s of it for {Path(longest).name}"
