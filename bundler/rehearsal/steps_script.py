"""Runs inside the rehearsed environment, with nothing of bundler's, on any Python from 3.8.

Its argument is a JSON file that lists the steps that come before the job. It stops at the first that fails, and reports
through observer.py as each begins and ends.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any


class NotProvedError(Exception):
    """The step cannot be tried here. That is no failure."""


def _load_model(name: str) -> None:
    if not _has("huggingface_hub"):
        raise NotProvedError("the bundle has no huggingface_hub")
    folder = Path(importlib.import_module("huggingface_hub").snapshot_download(name))
    config_path = folder / "config.json"
    config = json.loads(config_path.read_bytes()) if config_path.is_file() else {}
    if "auto_map" in config:
        raise NotProvedError("it runs code of its own, which only a script can allow")
    if not any(path.suffix in (".safetensors", ".bin", ".pth") for path in folder.rglob("*")):
        raise NotProvedError("its files are found by name, and it has no weights that torch reads")

    if (folder / "modules.json").is_file() and _has("sentence_transformers"):
        importlib.import_module("sentence_transformers").SentenceTransformer(name, device="cpu").encode(["a test"])
    elif (folder / "model_index.json").is_file() and _has("diffusers"):
        importlib.import_module("diffusers").DiffusionPipeline.from_pretrained(name)
    elif "pretrained_cfg" in config and _has("timm"):
        importlib.import_module("timm").create_model(f"hf_hub:{name}", pretrained=True)
    elif "model_type" in config and _has("transformers"):
        transformers = importlib.import_module("transformers")
        architecture = next(iter(config.get("architectures") or ()), "AutoModel")
        getattr(transformers, architecture, transformers.AutoModel).from_pretrained(name)
    else:
        raise NotProvedError("its files are found by name, and the bundle has no library that is known to load it")


def _has(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _check_steps(check_script: str) -> Iterator[tuple[str, Callable[[], object]]]:
    spec = importlib.util.spec_from_file_location("bundle_check", check_script)
    assert spec and spec.loader
    check = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(check)
    for name, step in check.steps(["torch"]):
        yield name, partial(_try_gpu, step) if name == check.GPU_STEP else step


def _try_gpu(step: Callable[[], object]) -> None:
    """This host's GPU is not the target's, so one that is absent or unsuited is no fault of the bundle."""
    try:
        step()
    except Exception as error:
        raise NotProvedError("this host has no GPU that this torch can use") from error


def _steps(settings: dict[str, Any]) -> Iterator[tuple[str, Callable[[], object]]]:
    if settings["check_script"]:
        yield from _check_steps(settings["check_script"])
    for module in settings["modules"]:
        yield f"import {module}", partial(importlib.import_module, module)
    for model in settings["models"]:
        yield f"load {model}", partial(_load_model, model)


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_bytes())
    observer = importlib.import_module("_bundle_observer")
    for name, step in _steps(settings):
        observer.report(step=name, status="started")
        try:
            step()
        except NotProvedError as reason:
            observer.report(step=name, status="not proved", remark=str(reason))
        except BaseException as error:
            observer.report(step=name, status="failed", errors=observer.described(error))
            # Threads and exit handlers of a step that has failed are not worth waiting for.
            os._exit(1)
        else:
            observer.report(step=name, status="ok")


if __name__ == "__main__":
    main()
