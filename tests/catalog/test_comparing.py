"""`python -m maintain.catalog`, against a small index and a small PyPI."""

import gzip
import json
from pathlib import Path

import pytest

from bundler.catalog import data
from maintain.catalog import __main__ as command
from maintain.catalog import table
from tests.fakes.archives import family_wheel, wheel
from tests.fakes.server import Reply, closed_port

CATALOG = """# A remark.

[[series]]
releases = [
    { torch = "2.9.0", torchvision = "0.24.0", torchaudio = "2.9.0", date = "2025-10-15" },
]
pythons = ["3.12"]
pypi.linux-x86_64 = "cu128"
glibc = "2.28"
macos = "11.0"
backends.linux-x86_64 = ["cpu", "cu128", "rocm6.4"]
"""


def on_linux(python="312", glibc="2_28"):
    return f"cp{python.rstrip('t')}-cp{python}-manylinux_{glibc}_x86_64"


class World:
    def __init__(self, pypi, index, capsys):
        self.pypi, self.index, self._capsys = pypi, index, capsys
        self.publish("2.9.0", "2025-10-15", "cu128", ["cpu", "cu128", "rocm6.4"])

    def publish(self, version, day, on_pypi, on_index, **tag):
        self.pypi.add(family_wheel("torch", version, on_pypi, tag=on_linux(**tag)), upload_time=f"{day}T09:00:00Z")
        for backend in on_index:
            self.index.add(backend, wheel("torch", f"{version}+{backend}", tag=on_linux(**tag)))

    def lists(self):
        lists = {}
        for (folder, project), entries in self.index.entries.items():
            lists.setdefault(folder, {})[project] = [entry["url"] for entry in entries]
        return lists

    def run(self, *words, code=0):
        routes = self.index.pages.routes
        paths = [path for projects in self.lists().values() for path in projects.get("torch", [])]
        routes["/whl/torch/"] = page_of(paths)
        routes |= {f"/whl/{folder}/": page_of(f"{name}/" for name in names) for folder, names in self.lists().items()}
        source = [] if {"--lists", "--index"} & set(words) else ["--index", self.index.url]
        assert command.main([*source, "--pypi", self.pypi.url, *words]) == code
        return "".join(self._capsys.readouterr())


def page_of(addresses):
    anchors = "".join(f'<a href="{address}">{address}</a>' for address in addresses)
    return Reply(anchors.encode(), headers={"Content-Type": "text/html"})


def written():
    return table.read_table(Path("torch.toml").read_text())


@pytest.fixture
def world(pypi, torch_index, capsys, monkeypatch):
    Path("torch.toml").write_text(CATALOG)
    monkeypatch.setattr(command, "TABLE", Path("torch.toml"))
    for version, day in (("0.24.0", "2025-10-15"), ("0.25.0", "2026-01-22"), ("0.26.0", "2026-03-23")):
        pypi.add(wheel("torchvision", version), upload_time=f"{day}T09:00:00Z")
    pypi.add(wheel("torchaudio", "2.9.0"), upload_time="2025-10-15T09:00:00Z")
    return World(pypi, torch_index, capsys)


def test_the_real_catalog_is_in_the_layout_that_the_command_writes():
    content = (data.FOLDER / "torch.toml").read_text("utf-8")
    assert table.rewritten(content, table.read_table(content)) == content


def test_a_new_release_takes_one_command(world):
    assert "agrees with what is published" in world.run()
    world.publish("2.10.0", "2026-01-21", "cu130", ["cpu", "cu130", "cu150"], python="313", glibc="2_34")
    world.publish("2.11.0rc1", "2026-02-01", "cu130", ["cpu"])
    assert '+ backends.linux-x86_64 = ["cpu", "cu130", "cu150"]' in world.run(code=1)
    assert Path("torch.toml").read_text() == CATALOG

    report = world.run("--write")
    assert "no kernels for cu150 on linux-x86_64" in report
    assert "no driver for cu150" in report
    assert Path("torch.toml").read_text().startswith(CATALOG)
    _, new = written()
    assert new.releases == ({"torch": "2.10.0", "torchvision": "0.25.0", "torchaudio": "2.9.0", "date": "2026-01-21"},)
    assert (new.pythons, new.pypi, new.glibc, new.complete) == (("3.13",), {"linux-x86_64": "cu130"}, "2.34", True)
    assert "agrees with what is published" in world.run()


def test_a_patch_release_joins_its_series_and_a_skipped_build_is_recorded(world):
    world.publish("2.9.1", "2025-11-12", "cu128", ["cpu", "cu128"])
    world.run("--write")
    (series,) = written()
    pythons = [series.pythons_of(version, "rocm6.4", "linux-x86_64") for version in ("2.9.0", "2.9.1")]
    assert pythons == [("3.12",), ()]


def test_a_python_that_only_the_index_has_is_recorded_as_such(world):
    world.index.add("cu128", wheel("torch", "2.9.0+cu128", tag=on_linux("313t")))
    world.index.add("cpu", wheel("torch", "2.9.0+cpu.cxx11.abi", tag=on_linux("314")))
    world.run("--write")
    (series,) = written()
    assert series.pypi_lacks == {"linux-x86_64": ("3.13t",)}
    assert series.pythons_of("2.9.0", "cu128", "linux-x86_64") == ("3.12", "3.13t")
    assert series.pythons_of("2.9.0", "cpu", "linux-x86_64") == ("3.12",)


def test_old_or_partial_lists_take_nothing_away(world):
    lists = world.lists()
    del lists["rocm6.4"]
    Path("lists.json.gz").write_bytes(gzip.compress(json.dumps(lists).encode()))
    world.publish("2.10.0", "2026-01-21", "cu130", [])
    report = world.run("--lists", "lists.json.gz", "--write")
    assert "not compared: the index has no torch 2.10.0" in report
    assert "not compared: the index has no page for cu130 or rocm6.4" in report
    old, new = written()
    assert (old, new.backends, new.complete) == (table.read_table(CATALOG)[0], {"linux-x86_64": ("cu130",)}, False)
    assert not world.index.pages.seen


def test_a_new_project_that_is_built_for_a_backend_wants_a_route(world):
    world.index.add("cu128", wheel("torchnew", "0.1+cu128"), wheel("numpy"), wheel("xformers", "0.1+cu128"))
    assert [line for line in world.run().splitlines() if "route" in line] == [
        "by hand: packages.toml has no route for torchnew, which the index builds for a backend"
    ]


def test_what_cannot_be_read_is_an_error_and_no_verdict(world):
    Path("lists.json").write_text('{"cpu": ["torch"]}')
    assert "cannot read the lists in lists.json" in world.run("--lists", "lists.json", code=2)
    Path("lists.json").write_text("{}")
    assert "lists no torch" in world.run("--lists", "lists.json", code=2)
    assert "cannot reach" in world.run("--index", closed_port(), code=4)
