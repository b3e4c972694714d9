"""Describes a bundle to base R: to install.R, and to install.packages."""

from __future__ import annotations

from collections.abc import Iterator

from bundler.format.manifest import Manifest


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
                "Compiled": "yes" if package.name in environment.needs.to_compile else None,
                "CudaToolkit": environment.needs.cuda_toolkit,
                "Role": package.role,
                "Name": package.name,
                "Version": package.version,
                "File": package.file,
                "Size": str(manifest.by_path[package.file].size),
                "SHA256": manifest.by_path[package.file].sha256,
            }
            for environment in manifest.environments
            for package in environment.having("libtorch", "lantern", "r-package")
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
