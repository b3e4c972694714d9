import importlib.metadata
import ipaddress
import os
import platform
import re
import socket
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from packaging.tags import sys_tags

from bundler.catalog import packages
from bundler.cli.main import bundle as command
from bundler.net import session
from tests.fakes.archives import Archive, zipped
from tests.fakes.conda import Channel
from tests.fakes.indexes import Index, TorchIndex
from tests.fakes.r_world import RWorld
from tests.fakes.server import Server
from tests.helpers import Result, shell

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_SETTINGS = re.compile(
    r"PIP_|UV_|POETRY_|BUNDLE_|CUDA|ROCM|TRITON|TORCH|VIRTUAL_ENV|CONDA|NETRC|LD_LIBRARY_PATH|R_LIBS"
)
_NETWORK = re.compile(r".*_PROXY|SSL_CERT_FILE|REQUESTS_CA_BUNDLE")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a server or a child."""
    return min(os.cpu_count() + 1, 8)


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """No test sees this machine's settings, and only those marked `real` reach beyond loopback."""
    real = request.node.get_closest_marker("real")
    for name in list(os.environ):
        if _SETTINGS.match(name) or (not real and _NETWORK.fullmatch(name.upper())):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("BUNDLE_CACHE_DIR", str(tmp_path / "cache"))
    for name, value in {
        "CACHE_DIR": tmp_path / "uv",
        "NO_CONFIG": 1,
        "PYTHON_DOWNLOADS": "never",
        "SYSTEM_CERTS": 1,
    }.items():
        monkeypatch.setenv(f"UV_{name}", str(value))
    monkeypatch.chdir(tmp_path)
    if real:
        return
    monkeypatch.setenv("BUNDLE_NO_TWIN", "1")  # a twin is made of conda-forge's packages
    # What was measured of real packages says nothing of the fakes that share their names.
    monkeypatch.setattr("bundler.catalog.measured.FOLDER", tmp_path / "measured")
    # Version managers put a slow shim on PATH for every Python that they know.
    monkeypatch.setenv("PATH", os.pathsep.join(each for each in os.get_exec_path() if "shims" not in each))
    monkeypatch.setattr(session, "FIRST_PAUSE", 0.001)
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert re.fullmatch(r"[\d.:]+", host) and ipaddress.ip_address(host).is_loopback, f"a test asked for {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def bundle():
    """Run the command in this process, expecting an exit code."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        return Result(result.exit_code, result.stdout, result.stderr).expect(code)

    return run


@pytest.fixture
def serve():
    servers = []

    def start(**options):
        servers.append(Server(**options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def pypi(serve, monkeypatch):
    """An empty index, in the place of PyPI. Where conda-forge would be, there is nothing."""
    index = Index(serve())
    monkeypatch.setattr("bundler.components.programs.channel.CONDA_FORGE", f"{index.server.url}/conda-forge")
    monkeypatch.setattr("bundler.request.sources.PYPI", index.url)
    return index


@pytest.fixture
def torch_index(serve):
    return TorchIndex(serve(), serve())


@pytest.fixture
def r_world(serve):
    return RWorld(serve())


@pytest.fixture
def channel(serve, monkeypatch):
    """A conda channel. Its Python is the one that runs the tests."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return Channel(serve(), platform.python_version())


@pytest.fixture
def fetch(bundle, pypi, torch_index):
    """Fetch from the fakes, with no installer unless asked. Returns the result, whose JSON is the manifest."""

    def run(*arguments, o="b", code=0, installer=False):
        mirror = ["--mirror", f"https://download.pytorch.org={torch_index.pages.url}"]
        flags = ["--json", *mirror, *(["-o", o] if o else []), *([] if installer else ["--no-installer"])]
        return bundle("fetch", *arguments, *flags, code=code)

    return run


@pytest.fixture
def plan(fetch):
    return lambda *arguments: fetch(*arguments, "--dry-run").json


@pytest.fixture(scope="session")
def library_wheels():
    """The installer's libraries, made from those installed here, so that no test needs the network for them."""
    found = {}
    for library in packages.installer_libraries():
        try:
            distribution = importlib.metadata.distribution(library.name)
        except importlib.metadata.PackageNotFoundError:
            continue  # colorama, off Windows
        paths = [path for path in distribution.files if not re.search(r"^\.\.|__pycache__|SelfTest", str(path))]
        tag = (
            next(str(tag) for tag in sys_tags() if "manylinux" not in tag.platform)
            if library.native
            else "py3-none-any"
        )
        data = zipped({path.as_posix(): path.read_binary() for path in paths})
        found[library.name] = Archive(f"{library.name}-{distribution.version}-{tag}.whl", data)
    return found


@pytest.fixture
def installer_libraries(library_wheels, pypi, monkeypatch):
    pypi.add(*library_wheels.values())
    pinned = [
        packages.InstallerLibrary(name, (packages.Pin(each.filename, len(each.data), each.sha256),))
        for name, each in library_wheels.items()
    ]
    monkeypatch.setattr(packages, "installer_libraries", lambda: pinned)


@pytest.fixture
def tool():
    """Something that .ci/run puts in the folder TEST_TOOLS. In CI, its absence is a failure."""

    def find(pattern):
        found = next(Path(os.environ.get("TEST_TOOLS", os.devnull)).glob(pattern), None)
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {pattern} in TEST_TOOLS; see .ci/run")
        return found

    return find


@pytest.fixture
def ssh_key(tmp_path):
    def make(name="key"):
        shell("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", tmp_path / name)
        return Path(tmp_path / name), Path(tmp_path / f"{name}.pub")

    return make
