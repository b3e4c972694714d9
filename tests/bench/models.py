"""Fetching models, beside `hf download`. The large one needs about 21 GB in the work folder."""

import mmap
import shlex
import shutil
import sys
from pathlib import Path

from tests.bench.work import BUNDLE, Comparison, fresh, peak, timed
from tests.fakes.hub import Hub
from tests.fakes.server import Server

HF = shlex.quote(str(Path(sys.executable).with_name("hf")))
DOWNLOAD = f"HF_HOME=out/hf HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_UPDATE_CHECK=1 {HF} download --quiet"
FETCH = f"{BUNDLE} fetch -q --no-installer --cache-dir out/cache -o out/b --model"


def _beside_hf(name, variables=""):
    return {
        "bundle fetch": timed(f"{variables} {FETCH} {name}"),
        "hf download": timed(f"{variables} {DOWNLOAD} {name}"),
    }


def _hub_with(size, rate=None):
    """It serves one model, whose weights are zeros that take no memory."""
    hub = Hub(Server(), Server(rate=rate))
    zeros = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
    hub.publish("acme/large", {"config.json": {}, "model.safetensors": zeros})
    return f"HF_ENDPOINT={hub.url}"


def models():
    yield Comparison("cold fetch of flan-t5-base, 993 MB", _beside_hf("google/flan-t5-base"))
    yield Comparison("1 GB from loopback, 40 MB/s to a connection", _beside_hf("acme/large", _hub_with(10**9, 40e6)))


def large_model():
    endpoint = _hub_with(10**10)
    yield Comparison("a model of 10 GB from loopback, with no cap", _beside_hf("acme/large", endpoint))
    fresh()
    yield f"peak memory for that model: fetch {peak(f'{endpoint} {FETCH} acme/large')}"
    shutil.rmtree("out/cache")
    yield f"  install {peak(f'{BUNDLE} install out/b -q --venv out/v')}"
    shutil.rmtree("out/v")
    yield f"  pack in volumes {peak(f'{BUNDLE} pack out/b -q -o out/p/p.zip --split fat32')}"
    shutil.rmtree("out/b")
    yield f"  install from those {peak(f'{BUNDLE} install out/p -q --venv out/v')}"
    fresh()
