"""Writes install.dcf, which install.R reads, and the PACKAGES files, which install.packages reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from bundler.format.manifest import Manifest


def _paragraph(record: Mapping[str, str | None]) -> str:
    return "".join(f"{key}: {value}\n" for key, value in record.items() if value)


def install_dcf(manifest: Manifest) -> bytes:
    """What install.R needs of the manifest. Base R reads this format, and has no JSON parser."""
    paragraphs = []
    for environment in manifest.environments:
        for package in environment.having("libtorch", "lantern", "r-package"):
            record = {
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
            paragraphs.append(_paragraph(record))
    return "\n".join(paragraphs).encode()


def cran_indexes(manifest: Manifest) -> Iterator[tuple[str, bytes]]:
    """A PACKAGES file for each folder of R packages, which makes cran/ a repository for install.packages."""
    folders: dict[str, dict[str, str]] = {}
    for environment in manifest.environments:
        for package in environment.having("r-package"):
            folder, _, name = package.file.rpartition("/")
            if manifest.by_path[package.file].carried:
                depends = ", ".join(dict.fromkeys(package.requires))
                record = {"Package": package.name, "Version": package.version, "Depends": depends, "File": name}
                folders.setdefault(folder, {})[name] = _paragraph(record)
    for folder, paragraphs in sorted(folders.items()):
        yield f"{folder}/PACKAGES", "\n".join(paragraphs[name] for name in sorted(paragraphs)).encode()
