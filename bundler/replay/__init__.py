"""The hook through which an installed environment answers HTTP requests from its own files.

Install copies this package into site-packages as `_bundle_replay`, where a .pth file calls `start` at every start of
Python. Read this module first, then store.py. A rehearsal uses the same hook, with a recorder behind the store.

Invariants: it imports only the standard library, and runs on Python 3.8. Its other modules are loaded only when a
library that they patch is. It opens no socket and writes no file. A request that it has no answer to goes on unchanged.
"""

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

NAME = "_bundle_replay"
# The folders of a store.
HUB, CHECKPOINTS, RESPONSES, VARIABLES = "huggingface", "torch/hub/checkpoints", "responses", "variables"
# For each module to patch: our module, and its function that does so.
_PATCHES = {
    "http.client": "clients.patch_http_client",
    "urllib3.connectionpool": "clients.patch_urllib3",
    "requests.adapters": "clients.patch_requests",
    "httpx": "clients.patch_httpx",
    "httpx2": "clients.patch_httpx",
    "aiohttp.connector": "aiohttp_client.patch",
    "huggingface_hub.constants": "in_place.patch_offline_switch",
    "datasets.config": "in_place.patch_offline_switch",
    "evaluate.config": "in_place.patch_offline_switch",
    "huggingface_hub.file_download": "in_place.patch_file_download",
    "huggingface_hub._snapshot_download": "in_place.patch_snapshot_download",
    "torch.hub": "in_place.patch_torch_hub",
}

stores: "list[str]" = []  # the environment's own, and then those of the environments that it is layered on
recorder: "Any" = None  # in a rehearsal: a function that is asked what the stores cannot answer


def start(store_from_site: str) -> None:
    """The path is relative, so that the environment can be moved, or mounted at another place."""
    for site in sys.path:
        store = os.path.normpath(os.path.join(site, store_from_site))
        if store not in stores and os.path.isfile(os.path.join(site, f"{NAME}.pth")):
            stores.append(store)
            for name, value in variables_in(store).items():
                os.environ.setdefault(name, value)
    patch_on_import()


def variables_in(store: str) -> "dict[str, str]":
    """Those of `--env`, a file for each."""
    folder, variables = os.path.join(store, VARIABLES), {}
    for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
        with open(os.path.join(folder, name), "rb") as file:
            variables[name] = file.read().decode()
    return variables


def patch_on_import() -> None:
    if os.environ.get("BUNDLE_REPLAY") != "0" and _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
        for name in _PATCHES.keys() & sys.modules.keys():  # an earlier .pth file imported them
            _patch(sys.modules[name])


def _patch(module: "Any") -> None:
    ours, function = _PATCHES[module.__name__].split(".")
    __import__(f"{__name__}.{ours}")
    # One that has another shape than is expected, such as a user's own module of that name, is left as it is.
    try:  # noqa: SIM105 - contextlib is slow to import
        getattr(sys.modules[f"{__name__}.{ours}"], function)(module)
    except AttributeError:
        pass


class _Finder:
    """Leaves the finding to the other finders, and patches a module as soon as it has run."""

    @classmethod
    def find_spec(cls, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in _PATCHES:
            return None
        others = [finder for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :] if hasattr(finder, "find_spec")]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if hasattr(spec and spec.loader, "exec_module"):
            run = spec.loader.exec_module

            def run_and_patch(module: "Any") -> None:
                run(module)
                if module.__name__ == name:  # one loader serves a whole zip file
                    _patch(module)

            spec.loader.exec_module = run_and_patch
        return spec
