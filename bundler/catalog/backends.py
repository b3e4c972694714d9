"""Backend names as people write them, and as they appear in URLs and version labels."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from bundler.catalog import torch

LABEL = re.compile(r"cpu|xpu|cu[0-9]{2,3}|rocm[0-9]+(\.[0-9]+){1,2}")
MAC_SPELLINGS = {"cpu-intel": "macos-x86_64", "cpu-m1": "macos-arm64"}


def parse(word: str) -> str | None:
    """The backend's own name, or ``None`` if *word* is not one."""
    word = word.strip().lower().lstrip("+")
    if word in ("cpu", "xpu", "none", "auto", *MAC_SPELLINGS):
        return word
    if match := re.fullmatch(r"(?:cu|cuda)?[-_ ]?(9|[1-9][0-9])[._-]([0-9])(?:[._-][0-9]+)*", word):
        return f"cu{match[1]}{match[2]}"
    if match := re.fullmatch(r"(?:cu|cuda)[-_]?([0-9]{3}|9[0-9])", word):
        return f"cu{match[1]}"
    if match := re.fullmatch(r"rocm[-_ ]?([0-9]+)[._-]([0-9]+)(?:[._-]([0-9]+))?(?:[._-][0-9]+)*", word):
        # Most ROCm indexes leave the patch level out, and a few have only one with it.
        series = f"rocm{match[1]}.{match[2]}"
        known = [name for name in torch.backends() if name == series or name.startswith(f"{series}.")]
        return next((name for name in known if name == f"{series}.{match[3]}"), known[0] if known else series)
    return None


def of_label(local: str | None) -> str | None:
    """The backend that a version's local label names, as in 2.0.1+cu117."""
    return local if local and LABEL.fullmatch(local) else None


def in_url(url: str) -> tuple[str | None, str | None]:
    """The backend and channel that an address on the PyTorch index, or on a copy of it, stands for."""
    parts = [unquote(part) for part in urlsplit(url).path.split("/")]
    backend = next((part for part in reversed(parts) if LABEL.fullmatch(part)), None)
    channel = next((part for part in parts if part in ("test", "nightly")), None)
    return backend, channel if backend or "whl" in parts else None


def of_torch(facts: Mapping[str, str]) -> str | None:
    """The backend that the values in torch/version.py mean."""
    if "__version__" not in facts:
        return None
    if label := of_label(facts["__version__"].partition("+")[2]):
        return label
    if "cuda" in facts:
        return parse(facts["cuda"])
    if rocm := facts.get("rocm") or facts.get("hip"):
        return parse(f"rocm{rocm}")
    return "xpu" if "xpu" in facts else "cpu"
