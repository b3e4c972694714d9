"""Points this environment's Python at the models that bundle installed. A variable that you set yourself wins.

Install copies this file into site-packages, where a .pth file has it run at every start, so it imports only `os`.
"""

from __future__ import annotations

import os

HUB_FOLDER = "huggingface"
TORCH_FOLDER = "torch"
# Any of these moves the hub's cache. huggingface_hub obeys the first that is set.
HUB_LOCATIONS = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME")
OFFLINE_SWITCHES = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
# Lists what was set here, so that another environment's Python, such as a notebook's kernel, does not take it for
# the user's own when it inherits it.
_OURS = "BUNDLE_MODEL_DEFAULTS"


def users_own(variables: dict[str, str]) -> dict[str, str]:
    """The variables, less those that are empty or were set by this file."""
    ours = variables.get(_OURS, "").split("\n")
    return {name: value for name, value in variables.items() if value and f"{name}={value}" not in ours}


def holds_models(hub: str) -> bool:
    try:
        return any(name.startswith("models--") for name in os.listdir(hub))
    except OSError:
        return False


def defaults(store: str, own: dict[str, str]) -> dict[str, str]:
    """What to set, for the models in the folder *store* and a user with these variables of their *own*."""
    values = {}
    hub, torch_home = os.path.join(store, HUB_FOLDER), os.path.join(store, TORCH_FOLDER)
    if holds_models(hub):
        # Not HF_HOME: tokens, data sets and code are written there, and this folder may be read-only.
        if own.keys().isdisjoint(HUB_LOCATIONS):
            values["HF_HUB_CACHE"] = values["HUGGINGFACE_HUB_CACHE"] = hub
        # Without these, each file is asked for online first, which takes minutes to fail.
        if own.keys().isdisjoint(OFFLINE_SWITCHES):
            values["HF_HUB_OFFLINE"] = values["TRANSFORMERS_OFFLINE"] = "1"
    if os.path.isdir(torch_home) and "TORCH_HOME" not in own:
        values["TORCH_HOME"] = torch_home
    return values


def apply(store_from_here: str) -> None:
    """The path is relative, so that the environment can be moved, or mounted at another place."""
    store = os.path.abspath(os.path.join(os.path.dirname(__file__), store_from_here))
    own = users_own(dict(os.environ))
    for line in os.environ.pop(_OURS, "").split("\n"):
        name = line.partition("=")[0]
        if name in os.environ and name not in own:
            del os.environ[name]

    values = defaults(store, own)
    if values:
        os.environ.update(values)
        os.environ[_OURS] = "\n".join(f"{name}={value}" for name, value in values.items())
    # R torch looks for libtorch in TORCH_HOME. This keeps it from R and other programs, and Python still sees it.
    if "TORCH_HOME" in values and hasattr(os, "unsetenv"):
        os.unsetenv("TORCH_HOME")
