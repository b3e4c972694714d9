"""What other tools, and the first release, leave in the environment v."""

import csv
import io
import json
import shutil
import sys
import zipfile
from pathlib import Path

from bundler.install.receipt import RECEIPT
from tests.helpers import python_in, shell, site_of


def install_as(tool, archive, venv="v"):
    """Unpack a wheel as the installer *tool* would, in a fraction of its time."""
    site = site_of(venv)
    zipfile.ZipFile(io.BytesIO(archive.data)).extractall(site)
    info = site / ("-".join(archive.filename.split("-")[:2]) + ".dist-info")
    (info / "INSTALLER").write_text(f"{tool}\n")
    return info


def uninstall(name, venv="v"):
    """As pip would: the files in RECORD, and the folders that they leave empty."""
    site = site_of(venv)
    for info in site.glob(f"{name}-*.dist-info"):
        for row in csv.reader((info / "RECORD").read_text().splitlines()):
            (site / row[0]).unlink()
        shutil.rmtree(info)
    for folder in sorted(site.glob(f"{name}/**/"), reverse=True):
        if not any(folder.iterdir()):
            folder.rmdir()


def pip(*arguments, venv="v"):
    return shell(sys.executable, "-m", "pip", "--python", python_in(venv), *arguments)


def uv(*arguments, venv="v"):
    return shell(sys.executable, "-m", "uv", "pip", *arguments, "--python", python_in(venv))


def rewrite_as_released(root):
    """Keep only the keys that the first release knew, as it does when it rewrites a receipt."""
    receipt = json.loads(Path(root, RECEIPT).read_text())
    packages = {}
    for key, entry in receipt["packages"].items():
        packages[key] = {name: entry[name] for name in ("version", "sha256", "requested", "fingerprint")}
        packages[key]["files"] = {} if key.startswith("wheel ") else entry["files"]
    Path(root, RECEIPT).write_text(json.dumps({"bundle": receipt["bundle"], "packages": packages}))
