"""What rehearsing, recording, replaying and updating cost."""

import shutil
from pathlib import Path

from tests.bench.work import BUNDLE, CU117, PYTHON, Comparison, run, timed
from tests.fakes.server import Server

DOWNLOADS = """
import sys, urllib.request
for number in range(int(sys.argv[1])):
    assert urllib.request.urlopen(f"{sys.argv[2]}/{number}").read() == str(number).encode()
"""


def _quick(command, before="true"):
    return timed(command, before, cached="/dev/null")


def twin():
    Path("nothing.py").write_text("")
    fetching = f"{BUNDLE} fetch none six -q --target rhel8 --python 3.11 --rehearse-script nothing.py -o out/b"
    run(fetching)
    yield Comparison("a warm rehearsal", {"in a twin": _quick(fetching), "--no-twin": _quick(f"{fetching} --no-twin")})


def recording():
    Path("work.py").write_text("import requests\nfor _ in range(10): sum(range(50_000_000))\n")
    fetching = f"{BUNDLE} fetch none requests -q --rehearse-script work.py -o out/b"
    run(fetching)
    sides = {"recorded": _quick(fetching), "--no-record": _quick(f"{fetching} --no-record")}
    yield Comparison("rehearse a job that computes", sides)


def responses():
    server = Server()
    server.routes.update({f"/{number}": str(number).encode() for number in range(10_000)})
    Path("downloads.py").write_text(DOWNLOADS)

    def job(count, url="http://data.example"):
        return f"python downloads.py {count} {url}"

    def fetching(count, output):
        mirror = f"--mirror http://data.example={server.url}"
        return f"{BUNDLE} fetch none six -q --no-twin {mirror} --rehearse-command '{job(count)}' -o {output}"

    counts = (10_000, 1_000)
    sides = {f"{count:,}": _quick(fetching(count, f"responses-{count}")) for count in counts}
    yield Comparison("fetch a job that downloads many URLs", sides)
    installing = {count: f"{PYTHON} responses-{count}/install.pyz -q --no-check --venv out/v" for count in counts}
    yield Comparison("install that", {f"{count:,}": _quick(installing[count]) for count in counts})
    sides = {f"{count:,}": _quick(f"out/v/bin/{job(count)}", installing[count]) for count in counts}
    yield Comparison("replay them", {**sides, "1,000 from loopback": _quick(f"{PYTHON} {job(1000, server.url)[7:]}")})
    server.stop()

    starts = "for _ in $(seq 200); do out/v/bin/python -c pass; done"
    without = f"{installing[1000]} && rm out/v/lib/*/site-packages/_bundle_replay.pth"
    yield Comparison(
        "200 starts of Python", {"with the hook": _quick(starts, installing[1000]), "without": _quick(starts, without)}
    )


def update():
    run(f"{CU117} -o cu117 && {PYTHON} cu117/install.pyz -q --venv kept && {BUNDLE} probe --venv kept -o probe.json")
    fetching = {base: f"{BUNDLE} fetch einops -q --base {base} -o update" for base in ("cu117", "probe.json")}
    run(fetching["cu117"])
    yield Comparison(
        "fetch an update that adds einops to cu117", {base: _quick(each) for base, each in fetching.items()}
    )
    installing = f"{PYTHON} update/install.pyz -q --venv kept"
    undoing = f"test ! -e kept/lib/python3.11/site-packages/einops || {BUNDLE} rollback -q --venv kept"
    sides = {"--no-check": _quick(f"{installing} --no-check", undoing), "with the check": _quick(installing, undoing)}
    yield Comparison("install it", sides)
    shutil.rmtree("kept")
