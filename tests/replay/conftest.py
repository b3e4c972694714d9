import importlib.metadata
import re

import pytest

from tests.models.conftest import hub, install, no_settings_of_this_machine  # noqa: F401


@pytest.fixture
def web(serve):
    """A server that a job knows as https://data.example. `flags` make fetch ask it."""
    server = serve()
    server.flags = ["--mirror", f"https://data.example={server.url}"]
    return server


@pytest.fixture
def with_clients():
    """A line for a script, after which it imports the real HTTP clients that lie beside the tests."""
    site = importlib.metadata.distribution("urllib3").locate_file("")
    return f"import sys; sys.path.append({str(site)!r})\n"


@pytest.fixture(scope="session")
def hub_client_files():
    """The real huggingface_hub that lies beside the tests, with all that it imports, as files for one wheel."""
    files = {}
    for name in ("huggingface_hub", "httpx2", "httpcore2", "h11", "anyio", "idna", "truststore", "filelock", "fsspec",
                 "packaging", "pyyaml", "tqdm", "typing_extensions"):  # fmt: skip
        paths = importlib.metadata.distribution(name).files
        files |= {
            str(path): path.read_binary() for path in paths if not re.search(r"^\.\.|\.pyc$|\.so$|dist-info", str(path))
        }
    # httpx2 reads its own version from its metadata, and a wheel has room for one .dist-info.
    for name in ("httpx2", "httpcore2"):
        files[f"{name}.egg-info/PKG-INFO"] = f"Name: {name}\nVersion: {importlib.metadata.version(name)}\n"
    return files
