"""Carry PyTorch onto machines with no internet.

The public names are in :mod:`bundler.api`. Read `fetch` first for the connected host and `install` for the air-gapped
machine. docs/developing.md lists the packages, and which may import which.
"""

__version__ = "0.3.0"
