"""Which destinations a command means when it has no bundle to go by."""

from __future__ import annotations

from pathlib import Path

from bundler.errors import BundleError, UsageError
from bundler.install.components import INSTALLERS
from bundler.install.options import InstallOptions
from bundler.install.receipt import RECEIPT

_HINT = "name the folder that install was given, with --venv, --prefix or --r-library"


def destinations(options: InstallOptions) -> list[Path]:
    """The folders that *options* name; or else the first component's default that has been installed into."""
    named = [folder for folder in (options.venv, options.prefix, options.r_library) if folder]
    for folder in named:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder", hint=_HINT)
    if named:
        return list(dict.fromkeys(folder.resolve() for folder in named))

    reasons = []
    for installer in INSTALLERS:
        try:
            default = installer.default_destination(options)
        except BundleError as error:
            # --interpreter is a Python to one component and an Rscript to another.
            reasons.append(error.what)
            continue
        if default and (default / RECEIPT).is_file():
            return [default.resolve()]
        if default:
            reasons.append(f"nothing was installed in {default}")
    raise UsageError("found no install to look at", *reasons, hint=_HINT)
