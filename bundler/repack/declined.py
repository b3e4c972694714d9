"""The one exception of this package."""

from __future__ import annotations


class DeclinedError(Exception):
    """The sdist does not settle what its build would give. The message completes "cannot be repacked, since ..."."""
