"""The work that is measured. Each timed command starts with an empty folder `out` and nothing left to write."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tests.fakes.archives import noise, wheel
from tests.fakes.indexes import Index
from tests.fakes.server import Server

PYTHON = shlex.quote(sys.executable)
BUNDLE, PIP = f"{PYTHON} -m bundler", f"{PYTHON} -m pip"
UV = shlex.quote(str(Path(sys.executable).with_name("uv")))
CU117 = f"{BUNDLE} fetch cu117 --source pypi --platform linux-x86_64 --python 3.11 -q"
INSTALL = f"{PYTHON} -S cu117/install.pyz --no-check -q --venv out/v"
VENV = f"{PYTHON} -m venv --without-pip out/v"


@dataclass
class Comparison:
    work: str
    sides: dict  # ours first


def run(command):
    subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)


def fresh():
    shutil.rmtree("out", ignore_errors=True)
    os.mkdir("out")


def timed(command, before="true", cached="*/wheels/* cache/*/files/*"):
    """A function that gives the command's wall time, and the CPU time that it spent itself and in the kernel."""

    def measure():
        fresh()
        run(before)
        os.sync()
        # What was read long ago may have left the page cache, and one side would then read it in for the other.
        run(f"cat {cached} 2>&1 || true")
        began = os.times()
        run(command)
        ended = os.times()
        return [getattr(ended, kind) - getattr(began, kind) for kind in ("elapsed", "children_user", "children_system")]

    return measure


def peak(command):
    """In MB. It is asked of a small parent, since a child's peak starts at the size of the process that forked it."""
    report = "import os, resource, sys; assert not os.system(sys.argv[1]); print(resource.getrusage(-1).ru_maxrss)"
    output = subprocess.run([sys.executable, "-S", "-c", report, command], check=True, capture_output=True).stdout
    return f"{int(output.split()[-1]) * 1024 / 1e6:.0f} MB"


def installers(folder, peer="uv"):
    peers = {"uv": f"{UV} pip install -p out/v", "pip": f"{PIP} --python out/v install --no-compile"}
    return {
        "install.pyz --no-check": timed(INSTALL.replace("cu117", folder)),
        peer: timed(f"{peers[peer]} -q --no-index {folder}/wheels/*.whl", VENV),
    }


def install():
    run(f"{CU117} -o cu117")
    yield Comparison("verify and install cu117, on one disk", installers("cu117"))


def pip():
    run(f"{CU117} -o cu117")
    yield Comparison("verify and install cu117, on one disk", installers("cu117", "pip"))


def single():
    run(f"{BUNDLE} fetch none nvidia-cublas-cu11==11.11.3.6 -q -o cublas")
    yield Comparison("verify and install one wheel of 418 MB", installers("cublas"))


def status():
    run(f"{CU117} -o cu117 && {INSTALL.replace('out/v', 'kept')}")
    files = "find kept -type f -not -path '*/.bundler/*' -print0 | xargs -0"
    sides = {"bundle status": f"{BUNDLE} status -q --venv kept", "sha256sum": f"{files} sha256sum"}
    yield Comparison(
        "status of cu117", {name: timed(side, f"{files} cat", "/dev/null") for name, side in sides.items()}
    )
    shutil.rmtree("kept")


def start():
    def twenty(command):
        return timed(f"for _ in $(seq 20); do {command}; done", cached="/dev/null")

    yield Comparison("20 starts", {"bundle --help": twenty(f"{BUNDLE} --help"), "python": twenty(f"{PYTHON} -c pass")})


def programs():
    fetching = f"{BUNDLE} fetch none six -q --platform linux-x86_64 --python 3.11"
    run(f"{fetching} -o plain && {fetching} --with python -o carrying")
    sizes = [sum(path.stat().st_size for path in Path(folder).rglob("*")) for folder in ("carrying", "plain")]
    yield f"--with python adds {(sizes[0] - sizes[1]) / 1e6:.0f} MB"
    commands = {"install.sh": "sh carrying/install.sh", "install.pyz": f"{PYTHON} plain/install.pyz"}
    yield Comparison(
        "install six with a carried Python, and without",
        {
            name: timed(f"{command} -q --venv out/v", cached="carrying/programs/*/*")
            for name, command in commands.items()
        },
    )


def reinstall():
    run(f"{CU117} -o cu117")
    yield Comparison(
        "install again, with nothing to change", {"again": timed(INSTALL, INSTALL), "first": timed(INSTALL)}
    )


def fetch():
    run(f"{CU117} -o cu117")
    Path("pins.txt").write_text("\n".join(re.findall(r"(?m)^\S+==\S+", Path("cu117/requirements.txt").read_text())))
    pip = f"{PIP} download -q --no-cache-dir -r pins.txt -d out/b"
    yield Comparison(
        "cold fetch of cu117",
        {"bundle fetch": timed(f"{CU117} --cache-dir out/cache -o out/b"), "pip download": timed(pip)},
    )


def refetch():
    run(f"{CU117} -o cu117")
    plain = "cp -r --reflink=never cu117/wheels out && openssl dgst -sha256 out/wheels/* && sync out/wheels/*"
    yield Comparison(
        "fetch cu117 again, from the cache",
        {"bundle fetch": timed(f"{CU117} -o out/b"), "cp, openssl and sync": timed(plain)},
    )


def capped():
    index = Index(Server(rate=20e6))
    for size in (400, 100, 40):
        index.add(wheel(f"w{size}", files={f"w{size}/{n}": noise(20 * 10**6, n) for n in range(size // 20)}))
    names = f"w400 w100 w40 -q -i {index.url}"
    sides = {
        "bundle fetch": timed(f"{BUNDLE} fetch none {names} --no-installer --cache-dir out/cache -o out/b"),
        "pip download": timed(f"{PIP} download {names} --no-cache-dir -d out/b"),
    }
    yield Comparison("400, 100 and 40 MB at 20 MB/s a connection", sides)
    index.server.stop()


def verify():
    run(f"{CU117} -o cu117")
    yield Comparison(
        "verify cu117",
        {
            "bundle verify": timed(f"{BUNDLE} verify cu117 -q"),
            "openssl dgst": timed("openssl dgst -sha256 cu117/wheels/*"),
        },
    )


def _one_large_wheel(folder, megabytes):
    path, block = wheel("large").save(Path(folder)), noise(10**6)
    with zipfile.ZipFile(path, "a") as archive, archive.open("large/data", "w", force_zip64=True) as member:
        for _ in range(megabytes):
            member.write(block)


def memory():
    def peaks(fetching):
        commands = {"fetch": f"{fetching} --cache-dir out/cache -o out/b"}
        commands["pack"] = f"rm -r out/cache && {BUNDLE} pack out/b -q -o out/p/p.zip --split fat32"
        commands["install"] = f"rm -r out/b && {PYTHON} -S out/p/install.pyz --no-check -q --venv out/v"
        return ", ".join(f"{name} {peak(command)}" for name, command in commands.items())

    fresh()
    yield f"peak memory for cu117 with transformers: {peaks(f'{CU117} transformers')}"
    fresh()
    _one_large_wheel("out/site", 6200)
    serving = [sys.executable, "-um", "http.server", "-b", "127.0.0.1", "-d", "out/site", "0"]
    with subprocess.Popen(serving, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = re.search(r"http://[^)]+", server.stdout.readline())[0]
            fetching = f"{BUNDLE} fetch none {url}large-1.0-py3-none-any.whl -q"
            yield f"peak memory for one wheel of 6.2 GB: {peaks(fetching)}"
        finally:
            server.kill()


def medium():
    run(f"{CU117} -o cu117")
    forms = {
        "a folder": "cp -r cu117 out/stick",
        "volumes": "--split 700M",
        "encrypted volumes": "--split 700M --encrypt",
    }
    os.environ["BUNDLE_PASSWORD"] = "correct-horse-battery-staple-42"
    for name, making in forms.items():
        fresh()
        run(making if name == "a folder" else f"{BUNDLE} pack cu117 -o out/stick/p.zip -q {making}")
        run(
            f"strace -ff -y -s0 -e read,pread64 -o out/trace {PYTHON} -S out/stick/install.pyz --no-check -q --venv "
            "out/v"
        )
        reads = (re.findall(r"(?m)/out/stick/.* = (\d+)$", trace.read_text()) for trace in Path("out").glob("trace.*"))
        size = sum(path.stat().st_size for path in Path("out/stick").rglob("*"))
        total = sum(int(count) for each in reads for count in each)
        yield f"bytes read from {name}, against their size: {total / size:.3f}"


def scale():
    index = Index(Server())
    for count in (100, 1000):
        needs = [[f"p{count}x{child}" for child in (2 * n + 1, 2 * n + 2) if child < count] for n in range(count)]
        index.add(*(wheel(f"p{count}x{n}", requires=needs[n]) for n in range(count)))
        chain = {
            f"i{count}/m{n}.py": f"from .m{n // 2} import f\n" + "def f(x): return x\n" * 50
            for n in range(1, 10 * count)
        }
        top = "".join(f"from . import m{n}\n" for n in range(10 * count))
        index.add(wheel(f"i{count}", files={**chain, f"i{count}/m0.py": "f = 1", f"i{count}/__init__.py": top}))
        index.add(wheel(f"m{count}", files={f"m/{n // 100}/{n}.py": str(n) for n in range(100 * count)}))
    fetching = f"{BUNDLE} fetch none -q -i {index.url} --no-installer --cache-dir out/cache -o out/b"
    for work, names in (
        ("1,000 packages against 100", ("p1000x0", "p100x0")),
        ("100,000 members against 10,000", ("m1000", "m100")),
        ("10,000 imported modules against 1,000", ("i1000", "i100")),
    ):
        yield Comparison(f"fetch {work}", {name: timed(f"{fetching} {name}") for name in names})
        yield Comparison(
            f"install {work}",
            {name: timed(f"{BUNDLE} install out/b -q --venv out/v", f"{fetching} {name}") for name in names},
        )
    index.server.stop()
