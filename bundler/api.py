"""The public Python API. docs/api.md describes it; every other module may change. It needs Python 3.10."""

from bundler.errors import BundleError, IntegrityError, MisfitError, NetworkError, NoSolutionError, UsageError
from bundler.events import Listener, Note
from bundler.fetch.driver import fetch, plan
from bundler.format.bundle import open_bundle
from bundler.format.integrity.verify import verify
from bundler.format.pack.writer import PackOptions, pack
from bundler.format.writer import sign, unpack
from bundler.install.check import check
from bundler.install.driver import install
from bundler.install.options import InstallOptions
from bundler.install.requests.description import probe_environment
from bundler.install.rollback import rollback
from bundler.install.status import status
from bundler.report.papers import report
from bundler.request.model import Request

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
    "probe_environment",
    "report",
    "rollback",
    "sign",
    "status",
    "unpack",
    "verify",
]
