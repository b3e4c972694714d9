"""Installing from, and onto, other file systems. Each is an image on a loop device."""

import os
from contextlib import contextmanager
from pathlib import Path

from tests.bench.work import CU117, INSTALL, PYTHON, UV, Comparison, installers, run, timed

_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_STICK_RATE = 100 * 10**6


@contextmanager
def _mounted(folder, file_system, gigabytes):
    run(f"truncate -s {gigabytes}G {folder}.img && mkfs.{file_system} -q {folder}.img")
    run(f"mkdir -p {folder} && mount -o loop {folder}.img {folder}")
    try:
        yield
    finally:
        run(f"umount {folder} && rmdir {folder} && rm {folder}.img")


@contextmanager
def _bundle_on_a_stick():
    run(f"{CU117} -o cu117")
    with _mounted("stick", "ext4", 3):
        run("cp -r cu117/* stick && sync && mount -o remount,ro stick")
        yield


@contextmanager
def _limited(folder):
    """Yields the start of a shell command whose reads from *folder*'s device the kernel limits."""
    device = os.stat(folder).st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    if (_CONTROL_GROUPS / "blkio").is_dir():
        limit, setting = (
            _CONTROL_GROUPS / "blkio/bundle-bench/blkio.throttle.read_bps_device",
            f"{number} {_STICK_RATE}",
        )
    else:
        limit, setting = _CONTROL_GROUPS / "bundle-bench/io.max", f"{number} rbps={_STICK_RATE}"
    limit.parent.mkdir()
    try:
        limit.write_text(setting)
        yield f"echo $$ > {limit.parent}/cgroup.procs &&"
    finally:
        limit.parent.rmdir()


def stick():
    with _bundle_on_a_stick():
        yield Comparison("verify and install cu117, from another file system", installers("stick"))


def slow_stick():
    forget = "for file in stick/wheels/* stick/install.pyz; do dd if=$file iflag=nocache count=0 status=none; done"
    commands = {
        "install.pyz --no-check": INSTALL.replace("cu117", "stick"),
        "cat": "cat stick/install.pyz stick/wheels/*",
        "uv pip install": f"{UV} venv -q -p {PYTHON} out/v && {UV} pip install -q -p out/v --no-index stick/wheels/*",
    }
    with _bundle_on_a_stick(), _limited("stick") as limited:
        sides = {name: timed(f"{limited} {command}", forget, "stick.img") for name, command in commands.items()}
        yield Comparison("the same, at 100 MB/s", sides)


def _second_beside_uv(folder):
    def ours(name):
        return INSTALL.replace("out/v", f"{folder}/ours/{name}")

    def uv(name):
        venv, cache = f"{folder}/uv/{name}", f"--cache-dir {folder}/uv/cache"
        installing = f"{UV} pip install -q {cache} -p {venv} --no-index cu117/wheels/*"
        return f"{UV} venv -q {cache} -p {PYTHON} {venv} && {installing}"

    run(f"{ours('first')} && {uv('first')}")
    tidy = f"rm -rf {folder}/*/second"
    return {"install.pyz --no-check": timed(ours("second"), tidy), "uv, warm cache": timed(uv("second"), tidy)}


def second():
    run(f"{CU117} -o cu117")
    yield Comparison("a second environment, on the work folder's file system", _second_beside_uv("both"))
    run("rm -r both")
    with _mounted("xfs", "xfs", 16):
        yield Comparison("a second environment, on XFS", _second_beside_uv("xfs"))
        yield f"  of its bytes, it shares {_shared_share('xfs'):.0%}"


def _shared_share(folder):
    def free():
        run(f"sync -f {folder}")
        status = os.statvfs(folder)
        return status.f_bfree * status.f_frsize

    before = free()
    run(INSTALL.replace("out/v", f"{folder}/ours/third"))
    size = sum(path.lstat().st_size for path in Path(folder, "ours/third").rglob("*"))
    return 1 - (before - free()) / size
