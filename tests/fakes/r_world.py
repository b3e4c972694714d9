"""libtorch, lantern and a small R torch, on hosts that answer as upstream's are reported to."""

import subprocess
from urllib.parse import urlsplit

from bundler.catalog import archives
from tests.fakes.archives import Link, Runnable, r_package, zipped
from tests.fakes.indexes import Cran

HOSTS = (
    "https://download.pytorch.org",
    "https://torch-cdn.mlverse.org",
    "https://storage.googleapis.com",
    "https://github.com",
)
# Like the real one, it finds lantern under TORCH_HOME or its own folder, and hides why it would not load.
TORCH_R = """
torch_tensor <- function(x) {
  home <- Sys.getenv("TORCH_HOME", system.file(package = "torch"))
  loaded <- try(dyn.load(file.path(home, "lib", "liblantern.so")), silent = TRUE)
  if (inherits(loaded, "try-error")) stop("Lantern is not loaded.")
  list(sum = function() .C("lantern_sum", as.double(x), length(x), total = 0)$total)
}
"""
LANTERN_C = """
double add(double, double);
void lantern_sum(double *x, int *n, double *total) { for (int i = 0; i < *n; i++) *total = add(*total, x[i]); }
"""


def shared_library(folder, name, code, *flags, language="c", run_path="$ORIGIN"):
    folder.mkdir(parents=True, exist_ok=True)
    command = ["g++" if language == "c++" else "gcc", "-shared", "-fPIC", "-o", name, f"-Wl,-soname,{name}"]
    command += ["-x", language, "-", "-x", "none", "-L.", *([f"-Wl,-rpath,{run_path}"] if run_path else []), *flags]
    subprocess.run(command, input=code, text=True, cwd=folder, check=True)
    return (folder / name).read_bytes()


def needing(folder, name, version):
    """A library that needs this symbol version, such as GLIBC_2.29, whatever the compiler here would ask for."""
    folder.mkdir(exist_ok=True)
    (folder / "versions").write_text(f"{version} {{ global: special; }};")
    shared_library(folder, "libm.so.6", "int special(void) { return 1; }", "-Wl,--version-script=versions")
    return shared_library(folder, name, "int special(void); int f(void) { return special(); }", "libm.so.6")


class RWorld:
    def __init__(self, server):
        self.server = server
        server.absent = 403
        self.cran = Cran(server)
        self.flags = ["--cran-url", self.cran.url, "--no-installer"]
        for host in HOSTS:
            self.flags += ["--mirror", f"{host}={server.url}/{urlsplit(host).netloc}"]

    def publish(self, url, data):
        self.server.routes["/" + url.partition("://")[2].replace("+", "%2B")] = data

    def add_libtorch(self, version, backend, files=None, platform="linux-x86_64", abi="cxx11", channel="release"):
        members = {"lib/libtorch.so": backend, "lib/libtorch.so.2": Link("libtorch.so"), "bin/tool": Runnable("")}
        members |= {"build-version": f"{version}+{backend}", f"lib/libtorch_{backend}.so": "", **(files or {})}
        data = zipped({f"libtorch/{name}": content for name, content in members.items()})
        self.publish(archives.libtorch_url(version, backend, platform, abi, channel), data)

    def add_release(self, release, backend, libtorch=None, lantern=b"", platform="linux-x86_64", abi="cxx11", host=0):
        build = archives.RBuild(release, archives.r_releases()[release], backend, platform, abi)
        self.add_libtorch(build.libtorch, backend, libtorch, platform, abi)
        name = "lantern.dll" if platform.startswith("windows") else "liblantern.so"
        self.publish(
            build.lantern_urls()[host], zipped({name if release.startswith("0.9.") else f"lantern/lib/{name}": lantern})
        )
        return build

    def add_working_release(self, folder, release="0.13.0", backend="cu117"):
        """One that real R can install and use: a chain of packages, one compiled, and libraries that load."""
        libtorch = shared_library(folder, "libtorch.so", "double add(double a, double b) { return a + b; }")
        lantern = shared_library(folder, "liblantern.so", LANTERN_C, "-ltorch")
        self.add_release(release, backend, {"lib/libtorch.so": libtorch}, lantern)
        compiled = {
            "src/twice.c": "void twice(int *x) { *x *= 2; }\n",
            "R/twice.R": "twice <- function(x) .C('twice', x = as.integer(x), PACKAGE = 'fast')$x\n",
            "NAMESPACE": "useDynLib(fast)\nexport(twice)\n",
        }
        self.cran.add(r_package("fast", files=compiled, NeedsCompilation="yes"), r_package("torch", "0.99.0"))
        middle = {"R/a.R": "quadruple <- function(x) fast::twice(fast::twice(x))\n"}
        self.cran.add(r_package("middle", files=middle, Imports="fast (>= 1.0), utils"))
        self.cran.archive(r_package("torch", release, {"R/torch.R": TORCH_R}, Imports="middle"))
