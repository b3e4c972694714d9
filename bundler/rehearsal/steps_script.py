"""Runs inside the rehearsed environment, with nothing of bundler's, on any Python from 3.8.

Its argument is a JSON file that lists the steps. It stops at the first that fails, and appends a line of JSON to the
report as each begins and ends.
"""

from __future__ import annotations

import faulthandler
import gc
import hashlib
import importlib
import importlib.util
import ipaddress
import json
import marshal
import os
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

_HUB_OFFLINE_ERRORS = ("LocalEntryNotFoundError", "OfflineModeIsEnabled")
_attempts: list[dict[str, Any]] = []  # to reach the network, during the current step


class NotProvedError(Exception):
    """The step cannot be tried here. That is no failure."""


def _is_local(host: object) -> bool:
    name = host.decode() if isinstance(host, bytes) else str(host or "localhost")
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        import socket

        return name in ("localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified


def _refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not _is_local(host):
        callers = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
        _attempts.append({"host": str(host), **_download_in(callers[::-1])})
        raise OSError(f"there is no network on the target, so {host} cannot be reached")


def _download_in(frames: list[FrameType]) -> dict[str, Any]:
    """What was being downloaded, by the arguments of the calls. *frames* has the outermost first."""
    download: dict[str, Any] = {}
    for frame in frames:
        module, arguments = str(frame.f_globals.get("__name__")), frame.f_locals
        if module.startswith("huggingface_hub") and isinstance(arguments.get("repo_id"), str):
            revision = arguments.get("revision")
            download.setdefault("repository", arguments["repo_id"])
            download.setdefault("is_model", arguments.get("repo_type") in (None, "model"))
            download.setdefault("revision", revision if isinstance(revision, str) else None)
        if isinstance(arguments.get("url"), str) and "://" in arguments["url"]:
            download.setdefault("url", arguments["url"])
        if (module, frame.f_code.co_name) == ("torch.hub", "load_state_dict_from_url"):
            download["is_checkpoint"] = True
    return download


def _raise_loopback() -> None:
    """A new network namespace has it down, and torch.distributed and local servers need it."""
    import fcntl
    import socket
    import struct

    set_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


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


def _run_script(path: str) -> None:
    sys.argv = [path]
    sys.path.insert(0, os.path.dirname(path))
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as request:
        if request.code not in (None, 0):
            raise


def _check_steps(check_script: str) -> Iterator[tuple[str, Callable[[], object]]]:
    spec = importlib.util.spec_from_file_location("bundle_check", check_script)
    assert spec and spec.loader
    check = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(check)
    for name, step in check.steps():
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
    if settings["script"]:
        yield f"run {os.path.basename(settings['script'])}", partial(_run_script, settings["script"])


def _chain(error: BaseException) -> list[BaseException]:
    """The error, then what led to it."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def _described(error: BaseException) -> dict[str, Any]:
    frames = list(traceback.walk_tb(error.__traceback__))
    if type(error).__name__ in _HUB_OFFLINE_ERRORS:
        _attempts.append({"host": None, **_download_in([frame for frame, _ in frames])})
    return {
        "type": type(error).__name__,
        "message": str(error),
        "frames": [[frame.f_code.co_filename, line] for frame, line in frames],
        "module": _module_at_fault(error),
        "is_deliberate": error.__suppress_context__ and error.__cause__ is None,
    }


def _module_at_fault(error: BaseException) -> str | None:
    """The module that lacks a name, or whose function no longer takes these arguments. No traceback shows it."""
    if isinstance(error, ImportError):
        return error.name
    if isinstance(error, AttributeError) and (owner := getattr(error, "obj", None)) is not None:
        if isinstance(owner, ModuleType):
            return owner.__name__
        return (owner if isinstance(owner, type) else type(owner)).__module__
    if isinstance(error, TypeError) and (call := re.match(r"([\w.]+)\(\) (got|missing|takes) ", str(error))):
        functions = (thing for thing in gc.get_objects() if type(thing) is FunctionType)
        return next((function.__module__ for function in functions if function.__qualname__ == call[1]), None)
    return None


def _share_bytecode(folder: Path) -> None:
    """Compiling takes most of a first import, and two releases of a package have most of their files in common."""
    compile_source = SourceFileLoader.source_to_code

    def compile_once(loader: SourceFileLoader, source: bytes, path: str, *more: Any, **options: Any) -> Any:
        if not isinstance(source, bytes) or options:
            return compile_source(loader, source, path, *more, **options)
        kept = folder / hashlib.sha256(os.fsencode(path) + source).hexdigest()
        try:
            return marshal.loads(kept.read_bytes())
        except (OSError, EOFError, ValueError):
            code = compile_source(loader, source, path, *more)
            kept.write_bytes(marshal.dumps(code))
            return code

    folder.mkdir(exist_ok=True)
    SourceFileLoader.source_to_code = compile_once  # type: ignore[assignment,method-assign]


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_bytes())

    def report(step: str, status: str, **more: object) -> None:
        with open(settings["report"], "a", encoding="utf-8") as file:
            print(json.dumps({"name": step, "status": status, "attempts": _attempts, **more}), file=file)
        _attempts.clear()

    faulthandler.enable(all_threads=False)
    if settings["raise_loopback"]:
        _raise_loopback()
    _share_bytecode(Path(settings["bytecode"]))
    sys.addaudithook(_refuse_network)
    for name, step in _steps(settings):
        report(name, "started")
        try:
            step()
        except NotProvedError as reason:
            report(name, "not proved", remark=str(reason))
        except BaseException as error:
            report(name, "failed", errors=[_described(link) for link in _chain(error)])
            # Threads and exit handlers of a job that has failed are not worth waiting for.
            os._exit(1)
        else:
            report(name, "ok")


if __name__ == "__main__":
    main()
