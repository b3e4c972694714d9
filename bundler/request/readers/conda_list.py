"""What `conda list` prints: with --export, with --explicit, or as its plain table."""

from __future__ import annotations

import re

from bundler.request.inputs import Stated
from bundler.request.readers import conda
from bundler.request.readers.reader import InputFile, Reader, Reading

_HEADER = r"#\s*\$ conda create --name|# packages in environment at|List of packages in environment|@EXPLICIT"
_EXPORTED_LINE = r"[\w.-]+=[^=\s]+=[\w.]+\s*$"
_NO_PACKAGE = re.compile(r"#|@EXPLICIT|List of packages|Name\s+Version|[^\w]*$")


class CondaListReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        """With no header, most lines must be conda's. One among pip's is a slip, and is reported as that."""
        lines = [line for line in file.content.split("\n") if not _NO_PACKAGE.match(line)]
        exported = [line for line in lines if re.match(_EXPORTED_LINE, line.strip())]
        return file.has(_HEADER) or len(exported) > len(lines) / 2

    def read(self, file: InputFile, reading: Reading) -> None:
        packages = []
        for number, line in enumerate(file.content.split("\n"), 1):
            words, origin = re.sub(r"\s#.*", "", line).strip(), f"{file.path}:{number}"
            if not _NO_PACKAGE.match(words):
                with reading.catch_errors(origin, words):
                    packages.append(conda.CondaPackage.parse(_as_spec(words), origin))
        conda.add_packages(packages, file, reading)
        conda.add_backend_clues(packages, reading)

        platform = re.search(r"(?m)^# platform: *(\S+)", file.content)
        if platform and platform[1] in conda.SUBDIRS:
            stated = Stated(conda.SUBDIRS[platform[1]], str(file.path))
            reading.inputs.target_defaults.setdefault("platform", stated)


def _as_spec(words: str) -> str:
    """--explicit lists the URLs of files that are named NAME-VERSION-BUILD."""
    filename = re.fullmatch(r"(.+)-([^-]+)-([^-]+)\.(conda|tar\.bz2)", words.partition("#")[0].rpartition("/")[2])
    return "=".join(filename.groups()[:3]) if filename else words
