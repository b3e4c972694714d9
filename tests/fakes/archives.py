"""Tiny wheels, sdists, zips and R packages."""

import base64
import hashlib
import io
import random
import stat
import tarfile
import zipfile
from dataclasses import dataclass


@dataclass(frozen=True)
class Link:
    to: str


@dataclass(frozen=True)
class Runnable:
    content: str


@dataclass(frozen=True)
class Archive:
    filename: str
    data: bytes
    metadata: bytes = b""

    @property
    def sha256(self):
        return hashlib.sha256(self.data).hexdigest()

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.filename).write_bytes(self.data)
        return folder / self.filename


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def _bytes(content):
    content = content.to if isinstance(content, Link) else getattr(content, "content", content)
    return content.encode() if isinstance(content, str) else content


def zipped(files):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name)
            mode = {Link: stat.S_IFLNK | 0o777, Runnable: stat.S_IFREG | 0o755}.get(type(content), stat.S_IFREG | 0o644)
            info.external_attr = mode << 16
            archive.writestr(info, _bytes(content), zipfile.ZIP_DEFLATED, 1)
    return output.getvalue()


def tarred(files):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:gz") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(_bytes(content))
            archive.addfile(info, io.BytesIO(_bytes(content)))
    return output.getvalue()


def wheel(name, version="1.0", requires=(), *, tag="py3-none-any", files=None, scripts=None, headers=(), build=None):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    extras = sorted({line.split("extra")[1].split("'")[1] for line in requires if "extra ==" in line})
    lines = ["Metadata-Version: 2.4", f"Name: {name}", f"Version: {version}", *headers]
    lines += [f"Provides-Extra: {extra}" for extra in extras] + [f"Requires-Dist: {line}" for line in requires]
    members = {f"{module}/__init__.py": f"__version__ = {version!r}\n", **(files or {})}
    members[f"{info}/METADATA"] = "\n".join(lines) + "\n"
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: {str(tag.endswith('any')).lower()}\nTag: {tag}\n"
    if scripts:
        members[f"{info}/entry_points.txt"] = "[console_scripts]\n" + "".join(f"{line}\n" for line in scripts)
    rows = []
    for path, content in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(_bytes(content)).digest()).decode().rstrip("=")
        rows.append(f"{path},sha256={digest},{len(_bytes(content))}\n")
    members[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    filename = "-".join(filter(None, [module, version, build, tag])) + ".whl"
    return Archive(filename, zipped(members), members[f"{info}/METADATA"].encode())


def family_wheel(name, version, backend, requires=(), *, files=None, **options):
    """A member of the torch family, with the version.py that says which build it is."""
    stated = {f"{name}/version.py": f"__version__ = '{version.partition('+')[0]}+{backend}'\n"}
    return wheel(name, version, requires, files={**stated, **(files or {})}, **options)


_BACKEND = """
import shutil
def build_wheel(folder, *args, **kwargs):
    {code}
    shutil.copy({name!r}, folder)
    return {name!r}
"""


def project_files(built, build_requires=(), code="pass"):
    """A project whose own build back end runs *code*, then hands over the wheel *built*."""
    system = f"[build-system]\nrequires = {list(build_requires)!r}\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    backend = _BACKEND.format(name=built.filename, code=code)
    return {"pyproject.toml": system, "backend.py": backend, built.filename: built.data}


def sdist(built, build_requires=(), code="pass"):
    stem = "-".join(built.filename.split("-")[:2])
    files = project_files(built, build_requires, code)
    return Archive(f"{stem}.tar.gz", tarred({f"{stem}/{name}": content for name, content in files.items()}))


def r_package(name, version="1.0", files=None, **fields):
    fields = {"Package": name, "Version": version, "License": "MIT + file LICENSE", **fields}
    more = "Title: Test\nDescription: Test.\nAuthor: Tests\nMaintainer: Tests <tests@example.invalid>\n"
    record = "".join(f"{key}: {value}\n" for key, value in fields.items())
    members = {"DESCRIPTION": record + more, "NAMESPACE": "exportPattern('.')\n", **(files or {})}
    data = tarred({f"{name}/{path}": content for path, content in members.items()})
    return Archive(f"{name}_{version}.tar.gz", data, record.encode())
