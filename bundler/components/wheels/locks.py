"""Describes an environment to tools other than ours: pip, uv, and base R."""

from __future__ import annotations

from collections.abc import Iterator

import tomli_w

from bundler.format.manifest import Environment, Manifest
from bundler.target import tags


def requirements_txt(environment: Environment, manifest: Manifest) -> bytes:
    packages = environment.having("wheel")
    labelled = {
        (each.name, each.version.partition("+")[0])
        for other in manifest.environments
        for each in other.packages
        if "+" in each.version
    }
    folders = sorted(
        {package.file.rpartition("/")[0] for package in packages if manifest.by_path[package.file].carried}
    )
    lines = [f"# {environment.backend} for {environment.target.describe()}", "--no-index"]
    lines += [f"--find-links {folder}" for folder in folders]
    for package in packages:
        # == would let pip take another environment's 2.6.0+cpu for 2.6.0.
        exactly = "===" if (package.name, package.version) in labelled else "=="
        lines.append(f"{package.name}{exactly}{package.version} --hash=sha256:{manifest.by_path[package.file].sha256}")
    return "".join(f"{line}\n" for line in lines).encode()


def pylock_toml(environment: Environment, manifest: Manifest) -> bytes:
    values = tags.marker_values(environment.target)
    marker = " and ".join(f"{key} == '{values[key]}'" for key in ("sys_platform", "platform_machine", "python_version"))
    packages = []
    for package in environment.having("wheel"):
        file = manifest.by_path[package.file]
        # No URL, so that no installer is tempted by the network.
        wheel = {"name": file.name, "path": file.path, "size": file.size, "hashes": {"sha256": file.sha256}}
        packages.append({"name": package.name, "version": package.version, "wheels": [wheel]})
    lock = {"lock-version": "1.0", "created-by": "torch-bundler", "environments": [marker], "packages": packages}
    return tomli_w.dumps(lock).encode()


def _records(records: list[dict[str, str | None]]) -> bytes:
    paragraphs = ("".join(f"{key}: {value}\n" for key, value in record.items() if value) for record in records)
    return "\n".join(paragraphs).encode()


def install_dcf(manifest: Manifest) -> bytes:
    """What install.R needs of the manifest. Base R reads this format, and has no JSON parser."""
    return _records(
        [
            {
                "Environment": environment.name,
                "Backend": environment.backend,
                "Platform": environment.target.platform,
                "Glibc": environment.needs.glibc,
                "RSeries": environment.needs.r_series,
                "RVersion": environment.needs.r_version,
                "Role": package.role,
                "Name": package.name,
                "Version": package.version,
                "File": package.file,
                "Size": str(manifest.by_path[package.file].size),
                "SHA256": manifest.by_path[package.file].sha256,
            }
            for environment in manifest.environments
            for package in environment.packages
        ]
    )


def cran_indexes(manifest: Manifest) -> Iterator[tuple[str, bytes]]:
    """A PACKAGES file for each folder of R packages, which makes cran/ a repository for install.packages."""
    folders: dict[str, dict[str, dict[str, str | None]]] = {}
    for environment in manifest.environments:
        for package in environment.having("r-package"):
            folder, _, name = package.file.rpartition("/")
            if manifest.by_path[package.file].carried:
                depends = ", ".join(dict.fromkeys(package.requires))
                folders.setdefault(folder, {})[name] = {
                    "Package": package.name,
                    "Version": package.version,
                    "Depends": depends,
                    "File": name,
                }
    for folder, records in sorted(folders.items()):
        yield f"{folder}/PACKAGES", _records([records[name] for name in sorted(records)])
