"""The real R torch, with a real libtorch and lantern."""

import os
import re
import tarfile
from pathlib import Path

import pytest

from bundler.catalog import archives
from tests.fakes.archives import Archive
from tests.helpers import AIR_GAP, BUNDLE, shell, versions

pytestmark = [pytest.mark.system, pytest.mark.usefixtures("tidy")]
LANTERN = "lantern-0.13.0+cpu+x86_64+pre-cxx11-Linux.zip"
TRAIN = """
library(torch)
torch_manual_seed(1)
x <- torch_randn(64, 3)
y <- x$mm(torch_tensor(matrix(c(1, -2, 3))))
network <- nn_sequential(nn_linear(3, 16), nn_relu(), nn_linear(16, 1))
optimizer <- optim_adam(network$parameters, lr = 0.05)
losses <- sapply(1:60, function(step) {
  optimizer$zero_grad()
  loss <- nnf_mse_loss(network(x), y)
  loss$backward()
  optimizer$step()
  loss$item()
})
added <- setdiff(loadedNamespaces(), rownames(installed.packages(priority = "base")))
cat(losses[1], losses[60], unique(dirname(find.package(added))), sep = "\\n")
"""


@pytest.fixture
def lantern():
    path = Path(os.environ.get("TEST_TOOLS", os.devnull), LANTERN)
    if not path.is_file():
        pytest.skip(f"needs {LANTERN} in TEST_TOOLS: no package registry has a lantern; see docs/developing.md")
    return path


def binary_packages(library):
    """R takes the tarball of an installed package for a binary one."""
    for description in sorted(library.glob("*/DESCRIPTION")):
        name = description.parent.name
        if not (archives.is_part_of_r(name) or name == "translations"):
            record = description.read_bytes()
            version = record.partition(b"\nVersion:")[2].split()[0].decode()
            with tarfile.open("package.tar.gz", "w:gz", compresslevel=1, dereference=True) as tar:
                tar.add(description.parent, name)
            yield Archive(f"{name}_{version}.tar.gz", Path("package.tar.gz").read_bytes(), record)


def test_r_trains_a_network_from_a_bundle_through_both_installers(lantern, tool, bundle, r_world, monkeypatch):
    rscript = tool("r-torch/bin/Rscript")
    build = archives.RBuild("0.13.0", "2.0.1", "cpu", "linux-x86_64", "pre-cxx11")
    r_world.publish(build.libtorch_url(), tool("libtorch-2.0.1.zip").read_bytes())
    r_world.publish(build.lantern_urls()[0], lantern.read_bytes())
    r_world.cran.add(*binary_packages(tool("r-torch/lib/R/library")))
    request = ["cpu", "torch==0.13.0", "--kind", "r", "--abi", "pre-cxx11", "--r-version", "4.2"]
    request += ["--target", "debian12"]
    manifest = bundle("fetch", *request, "--json", "-o", "b", *r_world.flags).json
    assert {"libtorch", "lantern", "torch", "Rcpp", "processx"} <= versions(manifest).keys()

    Path("train.R").write_text(TRAIN)
    installers = {
        "by-python": [*BUNDLE, "install", "b", "--interpreter", rscript],
        "by-r": [rscript, "--no-init-file", "b/install.R"],
    }
    for name, installer in installers.items():
        library = Path(name).absolute()
        monkeypatch.setenv("R_LIBS_USER", str(library))
        assert "make a tensor in R" in shell(*AIR_GAP, *installer).out
        first_loss, last_loss, *libraries_used = shell(*AIR_GAP, rscript, "train.R").out.splitlines()
        assert float(last_loss) < float(first_loss) / 50
        assert libraries_used == [str(library)]
        assert bundle("check", "--interpreter", rscript, "--json").json["ok"]
        assert re.search(r"Nothing to change|: [0-9]+ unchanged", shell(*installer, "--no-check").out)
