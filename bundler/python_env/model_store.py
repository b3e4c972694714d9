"""The folder of an environment that holds its models, and whether its Python looks there."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Iterator

from bundler.python_env import model_defaults
from bundler.python_env.check import Step
from bundler.python_env.interpreter import Interpreter
from bundler.python_env.model_defaults import HUB_FOLDER, HUB_LOCATIONS, OFFLINE_SWITCHES, TORCH_FOLDER
from bundler.python_env.start_hook import StartHook
from bundler.system import disk, process, text

_MODULE = "_bundle_model_defaults"
# Each of these moves one library's cache, whatever the hub's is.
_LIBRARY_LOCATIONS = {
    "SENTENCE_TRANSFORMERS_HOME": "sentence-transformers",
    "TRANSFORMERS_CACHE": "transformers 4",
    "PYTORCH_TRANSFORMERS_CACHE": "transformers 4",
    "PYTORCH_PRETRAINED_BERT_CACHE": "transformers 4",
}
_TRUE = ("1", "ON", "YES", "TRUE")  # as huggingface_hub reads a switch
_ASK = "import json, os; print(json.dumps(dict(os.environ)))"


class ModelStore:
    def __init__(self, python: Interpreter) -> None:
        self._python = python
        self.folder = python.root / "share" / "bundle"
        self.hub = self.folder / HUB_FOLDER
        self.torch_home = self.folder / TORCH_FOLDER
        self.checkpoints = self.torch_home / "hub" / "checkpoints"

    @property
    def has_models(self) -> bool:
        return model_defaults.holds_models(str(self.hub))

    @property
    def has_checkpoints(self) -> bool:
        return self.checkpoints.is_dir()

    def hook_files(self) -> dict[Path, bytes]:
        """What makes every start of this Python look here, activated or not."""
        site = self._python.schemes["purelib"]
        from_site = Path(os.path.relpath(self.folder, site)).as_posix()
        return {
            **StartHook(self._python, _MODULE, "model_defaults.py").files(from_site),
            # Without these, older transformers and diffusers set about converting the cache, and complain if they
            # cannot write to it.
            self.hub / "version.txt": b"1",
            self.hub / "version_diffusers_cache.txt": b"1",
        }

    def check(self) -> Step:
        """Start the environment's Python, and see that it sets what it should."""
        expected = model_defaults.defaults(str(self.folder), model_defaults.users_own(dict(os.environ)))
        run = process.run([self._python.executable, "-I", "-B", "-c", _ASK])
        try:
            actual = json.loads(run.stdout.splitlines()[-1])
        except (ValueError, IndexError):
            return Step("models", "failed", f"Python did not start: {text.decode(run.stderr).strip()}")
        unset = [name for name, value in expected.items() if not disk.is_same_path(actual.get(name, ""), value)]
        if unset:
            return Step("models", "failed", f"Python starts without {text.listing(unset)}; install the bundle again")
        return Step("models", "ok", f"they are in {self.folder}")

    def obstacles(self, *, models: bool, checkpoints: bool) -> list[str]:
        """How this user's variables would hide what is here, and what of their own would be hidden by it."""
        own = model_defaults.users_own(dict(os.environ))
        obstacles = list(self._obstacles_to_models(own)) if models else []
        return obstacles + (list(self._obstacles_to_checkpoints(own)) if checkpoints else [])

    def _obstacles_to_models(self, own: dict[str, str]) -> Iterator[str]:
        hub = text.quoted(self.hub)
        location = next((name for name in HUB_LOCATIONS if name in own), None)
        if location:
            their_hub = os.path.join(own[location], "hub") if location == "HF_HOME" else own[location]
            if not disk.is_same_path(their_hub, str(self.hub)):
                yield f"{location} is set, which hides the models: unset it, or set HF_HUB_CACHE={hub}"
        elif model_defaults.holds_models(usual_hub := str(_user_cache(own) / "huggingface" / "hub")):
            yield (
                f"this environment no longer sees your models in {usual_hub}: "
                "to load one of those, give that folder as cache_dir="
            )
        for name, library in _LIBRARY_LOCATIONS.items():
            if name in own and not disk.is_same_path(own[name], str(self.hub)):
                yield f"{name} is set, which hides the models from {library}: unset it, or set it to {hub}"

        switch = next((name for name in OFFLINE_SWITCHES if name in own), None)
        if switch and own[switch].upper() not in _TRUE:
            yield f"{switch} is {own[switch]}, so each model is sought online first, which can take minutes: unset it"
        elif not switch and "HF_ENDPOINT" in own:
            yield "this environment no longer asks the hub that HF_ENDPOINT names: set HF_HUB_OFFLINE=0 to have it ask"

    def _obstacles_to_checkpoints(self, own: dict[str, str]) -> Iterator[str]:
        usual_home = _user_cache(own) / "torch"
        if "TORCH_HOME" in own:
            if not disk.is_same_path(own["TORCH_HOME"], str(self.torch_home)):
                home = text.quoted(self.torch_home)
                yield f"TORCH_HOME is set, which hides the checkpoints: unset it, or set it to {home}"
        elif next(usual_home.glob("hub/checkpoints/*"), None):
            yield (
                f"this environment no longer sees your checkpoints in {usual_home}: "
                "carry those with --checkpoint too, or set TORCH_HOME to that folder to see them in place of these"
            )


def _user_cache(own: dict[str, str]) -> Path:
    """As both huggingface_hub and torch.hub work it out, on every system."""
    return Path(os.path.expanduser(own.get("XDG_CACHE_HOME", "~/.cache")))
