"""Runs inside the checked environment, with nothing of bundler's. It prints a line as each step begins and ends."""

from __future__ import annotations

import importlib.util
import json
import platform
import sys
import warnings
from typing import Callable, Iterator

MARK = "bundle-check "
GPU_STEP = "GPU kernel"


def _expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise ArithmeticError(f"got {actual}, not {expected}")


def _product(device: str = "cpu") -> str:
    import torch

    matrix = torch.tensor([[1.0, 2.0], [3.0, 4.0]], device=device)
    _expect((matrix @ matrix + 1).tolist(), [[8.0, 11.0], [16.0, 23.0]])
    return ""


def _convolution(device: str = "cpu") -> str:
    import torch

    image, kernel = torch.ones(1, 2, 8, 8, device=device), torch.ones(3, 2, 3, 3, device=device)
    _expect(round(torch.nn.functional.conv2d(image, kernel).mean().item()), 18)
    return ""


def _suppression(device: str = "cpu") -> str:
    import torch
    import torchvision

    boxes = torch.tensor([[0.0, 0.0, 9.0, 9.0], [1.0, 1.0, 9.0, 9.0], [20.0, 20.0, 30.0, 30.0]], device=device)
    _expect(torchvision.ops.nms(boxes, torch.tensor([0.9, 0.8, 0.7], device=device), 0.5).tolist(), [0, 2])
    return str(torchvision.__version__)


def _numpy() -> str:
    import numpy
    import torch

    _expect(torch.tensor([1.0, 2.0]).numpy().tolist(), [1.0, 2.0])
    return f"NumPy {numpy.__version__}"


def _version(name: str) -> Callable[[], str]:
    return lambda: str(getattr(importlib.import_module(name), "__version__", ""))


def _has(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


class NoGpuError(Exception):
    """Not a failure."""


def _gpu() -> str:
    import torch

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        backends = {"cuda": torch.cuda, "xpu": getattr(torch, "xpu", None), "mps": getattr(torch.backends, "mps", None)}
        device = next((name for name, backend in backends.items() if backend and backend.is_available()), None)
    if device is None:
        raise NoGpuError(" ".join(str(warning.message) for warning in caught))
    # is_available() says yes to a GPU that the build has no kernels for, so launch some.
    _product(device)
    _convolution(device)
    if device == "cuda" and _has("torchvision"):
        _suppression(device)
    return str(torch.cuda.get_device_name(0)) if device == "cuda" else device


def _report(name: str, status: str, detail: str = "") -> None:
    print(f"\n{MARK}{json.dumps([name, status, detail])}", flush=True)


def steps(modules: list[str]) -> Iterator[tuple[str, Callable[[], str]]]:
    if "torch" not in modules:
        yield "start Python", platform.python_version
    else:
        yield from _steps_of_torch()
    yield from ((f"import {module}", _version(module)) for module in modules if module != "torch")


def _steps_of_torch() -> Iterator[tuple[str, Callable[[], str]]]:
    yield "import torch", _version("torch")
    yield "matrix product", _product
    yield "convolution", _convolution
    if _has("numpy"):
        yield "tensor.numpy()", _numpy
    if _has("torchvision"):
        yield "torchvision operator", _suppression
    if _has("torchaudio"):
        yield "import torchaudio", _version("torchaudio")
    yield GPU_STEP, _gpu


def main() -> None:
    for name, step in steps(sys.argv[1:]):
        _report(name, "started")
        try:
            _report(name, "ok", step())
        except NoGpuError as remark:
            _report(name, "remark", f"no GPU is available to torch here. {remark}".strip())
        except Exception as error:
            _report(name, "failed", f"{type(error).__name__}: {error}".strip())
            if name == "import torch":
                return


if __name__ == "__main__":
    main()
