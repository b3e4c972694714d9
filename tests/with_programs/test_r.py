"""Real R installs from a bundle, with no network, by both installers."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.fakes.archives import r_package, zipped
from tests.fakes.r_world import TORCH_R
from tests.helpers import AIR_GAP, BUNDLE, flip, shell, snapshot

pytestmark = pytest.mark.system
USE = "cat(middle::quadruple(2), torch::torch_tensor(c(1, 2, 3))$sum())"
NO_CHANGE = r"Nothing to change|: [0-9]+ unchanged"


@pytest.fixture
def fetch(bundle, r_world, tmp_path, monkeypatch):
    monkeypatch.setenv("R_LIBS_USER", str(tmp_path / "my library"))
    r_world.add_working_release(tmp_path / "c")
    return lambda *words, o="the bundle": bundle("fetch", *words, "--kind", "r", "--json", "-o", o, *r_world.flags)


@pytest.fixture(params=["bundle install", "install.R"])
def install(request):
    def run(*words, code=0, folder="the bundle"):
        command = ["Rscript", f"{folder}/install.R"] if request.param == "install.R" else [*BUNDLE, "install", folder]
        return shell(*AIR_GAP, *command, *words, code=code)

    return run


def in_r(code, **variables):
    return shell(*AIR_GAP, "Rscript", "-e", code, env={**os.environ, **variables}).out


def test_an_empty_library_gets_everything_and_a_new_backend_leaves_nothing_of_the_old(
    fetch, install, r_world, tmp_path
):
    fetch("cu117")
    assert "make a tensor in R" in install().out
    assert in_r(USE) == "8 6"
    assert sorted(name for name in os.listdir("my library") if name[0] != ".") == ["fast", "middle", "torch"]
    r_world.add_working_release(tmp_path / "c", backend="cpu")
    fetch("cpu", "torch==0.13.0", "--r-packages", "none")
    install()
    assert sorted(os.listdir("my library/torch/lib")) == [
        "liblantern.so",
        "libtorch.so",
        "libtorch.so.2",
        "libtorch_cpu.so",
    ]


def test_a_prefix_is_printed_as_torch_home_and_another_releases_lantern_is_refused(fetch, install, r_world):
    fetch("cu117")
    assert f'TORCH_HOME="{Path("home").absolute()}"' in install("--prefix", "home").out
    assert in_r(USE, TORCH_HOME=str(Path("home").absolute())) == "8 6"
    r_world.add_release("0.12.0", "cu117")
    fetch("cu117", "torch==0.12.0", "--r-packages", "none")
    before = snapshot("home")
    assert "belongs to another release" in install("--prefix", "home", code=6).err
    assert snapshot("home") == before


def test_the_loaders_own_error_is_shown(fetch, install, r_world, tmp_path):
    r_world.add_release("0.13.0", "cu117", lantern=(tmp_path / "c/liblantern.so").read_bytes())
    fetch("cu117")
    assert "libtorch.so: file too short" in install(code=1).err


def test_damage_or_a_package_that_will_not_build_changes_nothing(fetch, install, r_world):
    r_world.cran.add(r_package("broken", files={"R/a.R": "this is not R"}))
    fetch("cu117", "broken")
    assert "could not install broken_1.0.tar.gz" in install(code=1).err
    flip(next(Path("the bundle/archives").glob("libtorch*")), 99)
    assert re.search(r"(?s)altered: (\S+).*--only \1 -o|is altered.*`verify` lists", install(code=5).err)
    assert snapshot("my library") == {}


def test_an_update_installs_with_its_base(fetch, install, r_world):
    fetch("cu117", o="old")
    r_world.cran.add(r_package("extra", files={"R/a.R": "one <- function() 1"}, Imports="torch"))
    assert fetch("extra", "--base", "old").json["changes"] == ["added extra 1.0"]
    install(code=5)
    install("--base", "old")
    assert in_r("cat(extra::one())") == "1"
    shutil.rmtree("my library")
    install(folder="old")
    before = snapshot("my library/torch")
    install()
    assert (in_r("cat(extra::one())"), snapshot("my library/torch")) == ("1", before)


def test_two_installs_take_turns_and_keep_other_libraries_in_the_prefix(fetch, install):
    fetch("cu117")
    archive = next(Path("the bundle/archives").glob("lantern*"))
    archive.rename(f"{archive}.scanned")
    Path("home/lib").mkdir(parents=True)
    Path("home/lib/libmine.so").touch()
    with ThreadPoolExecutor() as pool:
        assert [run.code for run in pool.map(lambda _: install("--prefix", "home", "--reinstall"), range(2))] == [0, 0]
    assert Path("home/lib/libmine.so").exists()
    assert "inside the bundle" in install("--prefix", "the bundle/home", code=2).err


def test_the_folder_is_a_repository_for_plain_r(fetch):
    fetch("cu117", o="b")
    Path("my library").mkdir()
    in_r(f"install.packages('torch', repos = '{Path('b/cran').absolute().as_uri()}', quiet = TRUE)")
    assert in_r("cat(middle::quadruple(1))") == "4"


@pytest.mark.parametrize(("backend", "cuda"), [("cpu", "cpu"), ("cu117", "11.7"), ("cu118", "11.8")])
@pytest.mark.parametrize("abi", ["cxx11", "pre-cxx11"])
def test_real_r_torch_prints_the_same_urls_and_finds_our_layout(
    fetch, bundle, r_world, tool, monkeypatch, backend, cuda, abi
):
    rscript = tool("r-torch/bin/Rscript")
    monkeypatch.setenv("PATH", f"{rscript.parent}{os.pathsep}{os.environ['PATH']}")
    quiet = {"TORCH_INSTALL": "0", "TORCH_LOAD": "0"}
    r_world.add_release("0.13.0", backend, abi=abi)
    ours = fetch(backend, "torch==0.13.0", "--abi", abi, "--r-packages", "none").json["files"]
    theirs = in_r(
        "writeLines(unlist(torch::get_install_libs_url()))", CUDA=cuda, PRECXX11ABI=str(int(abi != "cxx11")), **quiet
    )
    assert sorted(file["url"] for file in ours) == sorted(theirs.split())
    Path("home").mkdir()
    found = "cat(torch::torch_is_installed())"
    assert in_r(found, TORCH_HOME=str(Path("home").absolute()), **quiet) == "FALSE"
    bundle("install", "the bundle", "--prefix", "home", "--no-check")
    assert in_r(found, TORCH_HOME=str(Path("home").absolute()), **quiet) == "TRUE"


def test_the_check_has_the_users_own_settings(fetch, install, bundle, monkeypatch):
    fetch("cu117")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path(".Renviron").write_text("TORCH_HOME=/an/old/place\n")
    failed = install(code=1)
    assert "R torch looks in /an/old/place" in failed.out + failed.err
    assert "R torch looks in /an/old/place" in bundle("check", code=1).out
    Path(".Renviron").write_text("")
    assert [step["name"] for step in bundle("check", "--json").json["check"]] == ["make a tensor in R"]


def test_an_r_that_torch_starts_has_the_new_library_and_prefix_too(fetch, install, bundle, r_world, monkeypatch):
    """From 0.16.2 on, loading torch makes a tensor in a second R."""
    second_r = """
    .onLoad <- function(...) if (Sys.getenv("TORCH_LOAD") != "0" && !nzchar(Sys.getenv("IS_SECOND"))) {
      code <- shQuote("invisible(torch::torch_tensor(1)$sum())")
      stopifnot(system2(file.path(R.home("bin"), "Rscript"), c("-e", code), env = "IS_SECOND=1") == 0)
    }
    """
    r_world.cran.archive(r_package("torch", "0.13.0", {"R/torch.R": TORCH_R + second_r}))
    fetch("cu117")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path(".Renviron").write_text("R_LIBS=/elsewhere\nR_LIBS_USER=/elsewhere\nTORCH_HOME=/an/old/place\n")
    places = ["--prefix", "the home", "--r-library", "new library"]
    advice = re.findall(r"Add this line to ~/.Renviron: (.*)", install(*places).out)
    assert bundle("check", *places, "--json").json["ok"]
    Path(".Renviron").write_text("\n".join(advice) + "\n")
    assert in_r("cat(torch::torch_tensor(c(1, 2))$sum())") == "3"


@pytest.mark.parametrize(
    ("variable", "value", "lack"),
    [("MAKE", "no-such-make", "no-such-make"), ("R_MAKEVARS_USER", "{}/Makevars", "compiler no-such-c++")],
)
def test_a_missing_build_tool_is_found_before_any_work(fetch, install, bundle, monkeypatch, variable, value, lack):
    fetch("cu117")
    Path("Makevars").write_text("CXX = no-such-c++\n")
    monkeypatch.setenv(variable, value.format(Path.cwd()))
    for refusal in (install(code=6), bundle("install", "the bundle", "--dry-run", code=6)):
        assert "R cannot compile fast on this machine" in refusal.err
        assert lack in refusal.err
    assert snapshot("my library") == {}


def test_condas_r_compiles_without_being_activated_and_shows_progress(fetch, bundle, r_world, tool, monkeypatch):
    fetch("cu117")
    rscript = tool("r-torch/bin/Rscript")
    assert "compiling twice.c" in shell(rscript, "the bundle/install.R", "--r-library", "by-r").err
    monkeypatch.setattr("bundler.install.components.rscript.FIRST_REPORT_SECONDS", 0.01)
    monkeypatch.setattr("bundler.install.components.rscript.REPORT_SECONDS", 0.01)
    assert "fast: compiling twice.c (file 1)" in bundle("install", "the bundle", "--interpreter", rscript).err


def test_a_downgrade_warns(fetch, install):
    Path("my library").mkdir()
    shell("R", "CMD", "INSTALL", r_package("middle", "1.10").save(Path()))
    fetch("cu117")
    assert re.search("warning: middle 1.10 in .* is downgraded to 1.0", install("--no-check").err)


def test_a_file_that_both_the_package_and_lantern_have_is_no_damage(fetch, install, r_world):
    def publish_lantern(backend, files):
        url = r_world.add_release("0.13.0", backend, {"LICENSE": "libtorch's"}).lantern_urls()[0]
        r_world.publish(url, zipped({"lantern/lib/liblantern.so": "", **files}))

    r_world.cran.archive(r_package("torch", "0.13.0", {"inst/include/lantern/types.h": "the package's"}))
    publish_lantern("cu117", {"lantern/include/lantern/types.h": "another", "lantern/LICENSE": "lantern's own"})
    fetch("cu117")
    install("--no-check")
    assert re.search(NO_CHANGE, install("--no-check").out)
    publish_lantern("cpu", {})
    fetch("cpu", "torch==0.13.0")
    install("--no-check")
    assert Path("my library/torch/include/lantern/types.h").read_text() == "the package's"
    assert re.search(NO_CHANGE, install("--no-check").out)
