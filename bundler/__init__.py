"""Carry PyTorch onto machines with no internet.

The public names are in :mod:`bundler.api`. Read `fetch` first for the connected host and `install` for the air-gapped
machine. docs/developing.md lists the packages, and which may import which.
"""

__version__ = "0.3.0"

# install.sh gives the installer its own path in this -X option. A variable would pass on to every program we start.
LAUNCHER_OPTION = "bundle_launcher"
