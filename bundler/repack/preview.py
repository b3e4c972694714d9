"""Looks at the first bytes of a large sdist, so that one with compiled code need not be downloaded to be declined."""

from __future__ import annotations

import io
import re
import tarfile
import zlib
from contextlib import suppress

from bundler.repack.declined import DeclinedError

_COMPILED_SOURCE = re.compile(r"(^|/)(CMakeLists\.txt|Cargo\.toml|meson\.build)$|\.(c|cc|cpp|cxx|cu|pyx|rs|f90)$")
_MOST_UNPACKED_BYTES = 8 * 2**20


def require_no_compiled_source(beginning: bytes) -> None:
    """*beginning* is the start of a .tar.gz. To pass proves nothing: the rest may hold anything."""
    # The tar is cut short, so reading it always ends in an error.
    with suppress(tarfile.TarError, zlib.error, ValueError, RecursionError):
        unpacked = zlib.decompressobj(wbits=31).decompress(beginning, _MOST_UNPACKED_BYTES)
        with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r|", encoding="utf-8") as tar:
            for member in tar:
                if _COMPILED_SOURCE.search(member.name):
                    raise DeclinedError(f"it has code to compile, such as {member.name.partition('/')[2][:80]!r}")
