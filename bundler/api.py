"""The public Python API. docs/api.md describes it; every other module may change. It needs Python 3.10."""

from bundler.errors import BundleError, IntegrityError, MisfitError, NetworkError, NoSolutionError, UsageError
from bundler.events import Listener, Note
from bundler.fetch.run import fetch, plan
from bundler.format.bundle import open_bundle
from bundler.format.pack_writer import PackOptions, pack
from bundler.format.verify import verify
from bundler.format.writer import sign, unpack
from bundler.install.check import check
from bundler.install.job import InstallOptions
from bundler.install.run import install
from bundler.report.papers import report
from bundler.resolve.request import Request

__all__ = [
    "BundleError",
    "InstallOptions",
    "IntegrityError",
    "Listener",
    "MisfitError",
    "NetworkError",
    "NoSolutionError",
    "Note",
    "PackOptions",
    "Request",
    "UsageError",
    "check",
    "fetch",
    "install",
    "open_bundle",
    "pack",
    "plan",
    "report",
    "sign",
    "unpack",
    "verify",
]
