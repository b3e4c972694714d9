"""R packages as files: named in the request, or saved with a browser where bundle can reach nothing."""

from pathlib import Path

import pytest

from tests.fakes.archives import Archive, r_package, zipped
from tests.fakes.elf import shared_object
from tests.fakes.server import closed_port
from tests.helpers import filenames, notes, versions

REQUEST = ["fetch", "cu117", "--kind", "r", "--platform", "linux-x86_64", "--json", "-o", "b"]
NEEDED_BY_TORCH = "Rcpp R6 withr rlang bit64 magrittr coro callr cli ellipsis glue desc safetensors jsonlite"


@pytest.fixture
def fetch(bundle, r_world):
    r_world.add_release("0.13.0", "cu117", {"lib/libtorch.so": shared_object()}, shared_object())
    names = NEEDED_BY_TORCH.split()
    r_world.cran.add(*map(r_package, names), r_package("torch", "0.17.0"), r_package("ps"))
    r_world.cran.add(r_package("luz", Imports="torch, ps"))
    r_world.cran.archive(r_package("torch", "0.13.0", Imports=", ".join(names)))
    return lambda *words, code=0: bundle(*REQUEST, *words, *r_world.flags, code=code)


class Browser:
    """It reaches the hosts, which bundle does not."""

    def __init__(self, r_world):
        self._routes, self.cran_host = r_world.server.routes, closed_port()
        r_world.flags = [flag.replace(r_world.server.url, self.cran_host) for flag in r_world.flags]
        self.index_url = f"{self.cran_host}/cran/src/contrib/PACKAGES.gz"
        Path("Downloads").mkdir()

    def save(self, url, name=None):
        path = url.removeprefix(self.cran_host) if url.startswith(self.cran_host) else "/" + url.partition("://")[2]
        Path("Downloads", name or url.rpartition("/")[2]).write_bytes(self._routes[path.replace("+", "%2B")])


def test_a_site_with_only_a_browser_gets_every_link_and_supplies_every_file(fetch, r_world):
    browser = Browser(r_world)
    assert f"save {browser.index_url} into a folder" in notes(fetch("luz", "--dry-run").json, warning=True)
    browser.save(browser.index_url, "PACKAGES (1).gz")
    links = [file["url"] for file in fetch("luz", "--find-links", "Downloads", "--dry-run").json["files"]]
    assert len(links) == 19
    assert any(link.endswith("/Archive/torch/torch_0.13.0.tar.gz") for link in links)

    forgotten = [link for link in links if "lantern" in link or "/ps_" in link]
    for link in set(links) - set(forgotten):
        browser.save(link)
    for link in forgotten:
        assert link in fetch("luz", "--find-links", "Downloads", code=4).err
        browser.save(link)
    Path("Downloads/luz_1.0.tar.gz").rename("Downloads/luz_1.0 (1).tar.gz")
    result = fetch("luz", "--find-links", "Downloads").json
    assert set(versions(result)) == {"libtorch", "lantern", "torch", "luz", "ps", *NEEDED_BY_TORCH.split()}
    assert "luz_1.0.tar.gz" in filenames(result)
    assert not r_world.server.seen


def test_with_no_index_the_files_speak_for_themselves_and_what_they_lack_is_named(fetch):
    r_package("torch", "0.13.0", Imports="R6, mine").save(Path("folder"))
    r_package("mine").save(Path("folder"))
    flags = ["--find-links", "folder", "--no-index"]
    assert "/web/packages/R6/index.html" in fetch(*flags, code=4).err
    r_package("R6", "2.5.1").save(Path("folder"))
    Path("folder/R6_2.6.0.tar.gz").write_text("<html>Sign in</html>")
    result = fetch(*flags).json
    assert versions(result)["R6"] == "2.5.1"
    assert "R6_2.6.0.tar.gz is not an R package" in notes(result, warning=True)


def test_a_tarball_from_git_takes_the_place_of_the_repositorys_and_says_the_release(fetch, r_world):
    r_world.add_release("0.12.0", "cu117")
    Path("main.tar.gz").write_bytes(r_package("torch", "0.12.0", {"src/a.cpp": ""}, Imports="ps").data)
    result = fetch("main.tar.gz").json
    assert versions(result) == {"libtorch": "2.0.1", "lantern": "0.12.0", "ps": "1.0", "torch": "0.12.0"}
    assert "torch_0.12.0.tar.gz" in filenames(result)
    assert result["environments"][0]["needs"]["to_compile"] == ["torch"]


def test_a_development_version_needs_a_lantern_of_its_own(fetch):
    tarball = r_package("torch", "0.13.0.9000").save(Path())
    assert "give your own builds with --libtorch and --lantern" in fetch(tarball, code=3).err
    for name in ("libtorch.so", "liblantern.so"):
        Path(name).write_bytes(shared_object())
    chosen = versions(fetch(tarball, "--libtorch", "libtorch.so", "--lantern", "liblantern.so").json)
    assert (chosen["torch"], chosen["lantern"]) == ("0.13.0.9000", "0.13.0.9000")


@pytest.mark.parametrize(
    ("word", "code", "words"),
    [
        ("absent_1.0.tar.gz", 2, "does not exist"),
        ("./checkout", 2, "R CMD build ./checkout"),
        ("https://example.invalid/a_1.0.tar.gz", 2, "download the tarball"),
        ("cut_1.0.tar.gz", 5, "cut short"),
        ("source_1.0.zip", 5, "a zip must be a binary package for Windows"),
    ],
)
def test_what_is_no_package_gets_a_clear_error(fetch, word, code, words):
    Path("checkout").mkdir()
    Archive("cut_1.0.tar.gz", r_package("cut").data[:60]).save(Path())
    Archive("source_1.0.zip", zipped({"source/DESCRIPTION": r_package("source").metadata})).save(Path())
    assert words in fetch(word, code=code).err


def test_a_plan_from_where_cran_can_be_read_is_fetched_from_saved_files(fetch, bundle, r_world):
    plan = fetch("luz", "--dry-run")
    Path("plan.json").write_text(plan.out)
    cran_host = r_world.server.url
    browser = Browser(r_world)
    for file in plan.json["files"]:
        browser.save(file["url"].replace(cran_host, browser.cran_host))
    r_world.server.seen.clear()
    flags = ["--find-links", "Downloads", "--json", "-o", "b", *r_world.flags[2:]]
    assert versions(bundle("fetch", "--locked", "plan.json", *flags).json) == versions(plan.json)
    assert not r_world.server.seen
