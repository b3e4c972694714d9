"""Running the product, and looking at what it did."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUNDLE = [sys.executable, "-m", "bundler"]
LINUX = ["--platform", "linux-x86_64", "--python", "3.11"]
AIR_GAP = ["unshare", "--net", *([] if getattr(os, "geteuid", int)() == 0 else ["--map-root-user"])]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def expect(self, code):
        assert "Traceback" not in self.err, self.err
        assert code is None or self.code == code, f"exit {self.code}, not {code}\n{self.out}\n{self.err}"
        return self


def shell(*command, code=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    return Result(done.returncode, done.stdout, done.stderr).expect(code)


def python_in(venv):
    return Path(venv, "Scripts/python.exe" if os.name == "nt" else "bin/python").absolute()


def evaluate(venv, code):
    return shell(python_in(venv), "-I", "-B", "-c", code).out.strip()


def site_of(venv):
    return next(Path(venv).glob("[lL]ib/**/site-packages"))


def installed(venv):
    return dict(folder.stem.split("-") for folder in site_of(venv).glob("*.dist-info"))


def snapshot(folder, *, state=True):
    """Every name under a folder, with its content. Without *state*, what lies in .bundler is left out."""
    found = {}
    for path in sorted(Path(folder).rglob("*")):
        name = path.relative_to(folder).as_posix()
        if name.endswith(".bundler/lock") or (not state and ".bundler" in path.parts):
            continue
        if path.is_symlink():
            found[name] = f"-> {os.readlink(path)}"
        else:
            found[name] = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "folder"
    return found


def manifest_of(folder):
    return json.loads(Path(folder, "manifest.json").read_text())


def versions(manifest, index=0):
    return {package["name"]: package["version"] for package in manifest["environments"][index]["packages"]}


def filenames(manifest):
    return sorted(file["path"].rpartition("/")[2] for file in manifest["files"])


def notes(manifest, warning=None):
    return "\n".join(note["text"] for note in manifest["notes"] if warning in (None, note["warning"]))


def probed(platform, python, **system):
    """The flags for a target of which the probe saw this."""
    Path("target.json").write_text(json.dumps({"platform": platform, "python": python, "system": system}))
    return ["--target", "target.json"]


def flip(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x55]))


def reseal(folder, change=lambda manifest: None):
    """Edit a bundle as a forger would: the manifest, its id and the checksum list all agree afterwards."""
    from bundler.format.manifest import Manifest
    from bundler.system import records

    manifest = manifest_of(folder)
    change(manifest)
    for file in manifest["files"]:
        if (path := Path(folder, file["path"])).is_file():
            file.update(size=path.stat().st_size, sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    manifest["id"] = records.load(Manifest, manifest).identity()
    Path(folder, "manifest.json").write_text(json.dumps(manifest))
    hashes = {name: digest for name, digest in snapshot(folder).items() if digest != "folder" and "SHA256" not in name}
    Path(folder, "SHA256SUMS").write_text("".join(f"{digest}  {name}\n" for name, digest in hashes.items()))
