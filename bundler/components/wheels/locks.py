"""Writes an environment as requirements.txt and pylock.toml, for pip and uv."""

from __future__ import annotations

from itertools import chain

import tomli_w

from bundler.format.manifest import Environment, Manifest
from bundler.target import tags


def lock_names(environment: Environment, manifest: Manifest) -> tuple[str, str]:
    """The requirements file and the pylock of an environment."""
    if len(manifest.environments) == 1:
        return "requirements.txt", "pylock.toml"
    name = environment.name.replace(".", "")
    return f"requirements-{name}.txt", f"pylock.{name}.toml"


def requirements_txt(environment: Environment, manifest: Manifest) -> bytes:
    packages = environment.having("wheel")
    everything = chain.from_iterable(other.packages for other in manifest.environments)
    labelled = {(each.name, each.version.partition("+")[0]) for each in everything if "+" in each.version}
    folders = sorted({each.file.rpartition("/")[0] for each in packages if manifest.by_path[each.file].carried})
    limit = f", with Python {environment.needs.requires_python}" if environment.needs.requires_python else ""
    lines = [f"# {environment.backend} for {environment.target.describe()}{limit}", "--no-index"]
    lines += [f"--find-links {folder}" for folder in folders]
    for package in packages:
        # == would let pip take another environment's 2.6.0+cpu for 2.6.0.
        exactly = "===" if (package.name, package.version) in labelled else "=="
        line = f"{package.name}{exactly}{package.version}" + (f"; {package.marker}" if package.marker else "")
        lines.append(f"{line} --hash=sha256:{manifest.by_path[package.file].sha256}")
    return "".join(f"{line}\n" for line in lines).encode()


def pylock_toml(environment: Environment, manifest: Manifest) -> bytes:
    marker = tags.marker_for(environment.target)
    packages = []
    for package in environment.having("wheel"):
        file = manifest.by_path[package.file]
        # No URL, so that no installer is tempted by the network.
        wheel = {"name": file.name, "path": file.path, "size": file.size, "hashes": {"sha256": file.sha256}}
        own_marker = {"marker": package.marker} if package.marker else {}
        packages.append({"name": package.name, "version": package.version, **own_marker, "wheels": [wheel]})
    lock = {"lock-version": "1.0", "created-by": "torch-bundler", "environments": [marker], "packages": packages}
    if environment.needs.requires_python:
        lock["requires-python"] = environment.needs.requires_python
    return tomli_w.dumps(lock).encode()
