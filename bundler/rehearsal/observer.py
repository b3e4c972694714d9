"""Runs in every Python that a rehearsal starts, the job's child processes too, through a .pth file.

It refuses the network, and appends a line of JSON to the report for each attempt and each error that ends a process.
For a job, it also hands fetch the HTTP requests that the environment cannot answer: see recording/mailbox.py. It
uses nothing of bundler's, and runs on any Python from 3.8. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import errno
import faulthandler
import gc
import hashlib
import importlib
import ipaddress
import json
import marshal
import os
import re
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

REPORT, REQUESTS, ANSWERS = "report.jsonl", "requests", "answers"
SHORTEST_PAUSE, LONGEST_PAUSE = 0.0002, 0.005  # between looks at the mailbox. Requests tend to come in runs.
_FOLDER = Path(__file__).parent
_HUB_OFFLINE_ERRORS = ("LocalEntryNotFoundError", "OfflineModeIsEnabled")
_SECONDS_TO_END = 5
_is_started = False


def start(*, raise_loopback: bool) -> None:
    global _is_started
    if _is_started:  # a venv reads its .pth files twice
        return
    _is_started = True
    with suppress(RuntimeError, OSError, ValueError):  # a process may have been started with no stderr
        faulthandler.enable(all_threads=False)
    if raise_loopback:
        _raise_loopback()
    _share_bytecode(_FOLDER / "bytecode")
    _report_handled_errors_at_exit()
    sys.addaudithook(_on_event)
    if (_FOLDER / REQUESTS).is_dir():
        hook: Any = importlib.import_module("_bundle_replay")
        hook.recorder = _ask_fetch
        hook.patch_on_import()


def report(**event: object) -> None:
    with open(_FOLDER / REPORT, "ab", buffering=0) as file:
        file.write(json.dumps(event).encode() + b"\n")


def longer(pause: float) -> float:
    return min(1.2 * pause, LONGEST_PAUSE)


def _ask_fetch(request: Any) -> Any:
    callers = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    message = {
        "method": request.method,
        "url": request.url,
        "body": request.body,
        "is_checkpoint": _download_in(callers).get("is_checkpoint", False),
        "is_own_server": _is_own_server(request.url),
    }
    name = os.urandom(16).hex()
    unfinished, answer = _FOLDER / REQUESTS / name, _FOLDER / ANSWERS / f"{name}.json"
    unfinished.write_text(json.dumps(message), "ascii")
    unfinished.rename(unfinished.with_suffix(".json"))
    pause = SHORTEST_PAUSE
    while not answer.exists():
        time.sleep(pause)
        pause = longer(pause)
    fields = json.loads(answer.read_bytes())
    answer.unlink()
    return fields and importlib.import_module("_bundle_replay.messages").Answer(*fields)


def _is_own_server(url: str) -> bool:
    """Whether the job itself listens there. To connect would use up a server that answers only once."""
    import socket
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    if not (parts.port and _is_local(parts.hostname)):
        return False
    is_version_6 = ":" in (parts.hostname or "")
    with socket.socket(socket.AF_INET6 if is_version_6 else socket.AF_INET) as probe:
        try:
            probe.bind(("::1" if is_version_6 else "127.0.0.1", parts.port))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
    return False


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event.startswith("socket."):
        _refuse_network(event, arguments)
    elif event == "sys.excepthook":  # an event, since libraries replace the hook itself
        report(errors=described(arguments[2]))
        # The threads and exit handlers of a job that has failed are not worth a long wait.
        timer = threading.Timer(_SECONDS_TO_END, os._exit, [1])
        timer.daemon = True
        timer.start()


def _report_handled_errors_at_exit() -> None:
    """hydra, click and many scripts catch an error, print it and exit."""
    real_exit = sys.exit

    def exit_and_report(status: Any = None) -> Any:
        error = sys.exc_info()[1]
        if status and isinstance(error, Exception):
            report(errors=described(error))
        real_exit(status)

    sys.exit = exit_and_report


def pytest_exception_interact(call: Any) -> None:
    """pytest loads this module as a plug-in, and calls this for each test that fails."""
    error = call.excinfo.value
    is_of_collecting = type(error).__name__ in ("CollectError", "ConftestImportFailure")
    report(errors=described(error.__cause__ if is_of_collecting and error.__cause__ else error))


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
        report(attempt={"host": str(host), **_download_in(callers[::-1])})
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
            # Under another file name, torch.hub would not find it by its URL.
            download["is_checkpoint"] = not arguments.get("file_name")
    return download


def _raise_loopback() -> None:
    """A new network namespace has it down, and torch.distributed and local servers need it."""
    import fcntl
    import socket
    import struct

    set_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def _chain(error: BaseException) -> list[BaseException]:
    """The error, then what led to it."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def described(error: BaseException) -> list[dict[str, Any]]:
    return [_one_described(link) for link in _chain(error)]


def _one_described(error: BaseException) -> dict[str, Any]:
    frames = list(traceback.walk_tb(error.__traceback__))
    if type(error).__name__ in _HUB_OFFLINE_ERRORS:
        report(attempt={"host": None, **_download_in([frame for frame, _ in frames])})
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
