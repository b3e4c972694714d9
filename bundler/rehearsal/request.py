"""What a rehearsal asks of the request, settled before anything is downloaded."""

from __future__ import annotations

from dataclasses import replace

from bundler.errors import UsageError
from bundler.format.components import DEFAULT_KIND
from bundler.request.model import Request


def prepared(request: Request) -> Request:
    """The request, with its script among the files to carry."""
    if request.wants_rehearsal and request.kind not in (None, DEFAULT_KIND):
        raise UsageError(
            f"a bundle of kind {request.kind} cannot be rehearsed",
            "a rehearsal runs Python packages",
            hint="leave out --rehearse, and try the bundle with `bundle install` on this host",
        )
    script = request.rehearse_script
    if not script:
        return request
    if not script.is_file():
        raise UsageError(f"{script} is not a file", hint="--rehearse-script takes a Python script")
    if script.suffix.lower() in (".ipynb", ".sh", ".r"):
        raise UsageError(
            f"{script} is not a Python script",
            hint="for a notebook, `jupyter nbconvert --to script` makes one; a script can start any other program",
        )
    return replace(request, add=(*request.add, str(script.absolute())))
