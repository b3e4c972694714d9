"""Lists the files of a folder that `--add` names, leaving out what belongs to this host and not to the work.

A bundle passes through other people's hands, so secrets, links that leave the folder, earlier bundles and what Python
made for this host stay behind. A path that the user named itself is always carried.
"""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Collection
from enum import Enum
from pathlib import Path

from bundler.archive.members import ZIP_ERRORS
from bundler.archive.names import is_litter
from bundler.errors import UsageError
from bundler.format.manifest import MANIFEST, README, SUMS
from bundler.format.pack import companions, naming
from bundler.net.cache import FOLDER_NAME as CACHE_FOLDER
from bundler.report import names as papers
from bundler.system import text
from bundler.system.transaction import STATE

MOST_FILES = 20_000  # each is listed in the manifest, whose size is bounded

# Where common tools keep credentials, as the end of a path.
_SECRET_PATH = re.compile(
    r"""(^|/)(
        [^/]*\.env | \.env\.(?!(example|sample|template|dist)$)[^/]+ | \.envrc | \.Renviron
        | [._]netrc | \.pypirc | \.npmrc | \.git-credentials | \.pgpass | \.my\.cnf | \.htpasswd
        | \.s3cfg | \.boto | \.vault-token | \.databrickscfg | kaggle\.json | rclone\.conf
        | \.ssh | \.gnupg | \.aws | \.azure | \.kube | \.config/(gcloud|gh) | \.docker/config\.json
        | \.?huggingface/(token|stored_tokens) | \.streamlit/secrets\.toml | \.dvc/config\.local | pypoetry/auth\.toml
        | \.(bash_|zsh_|python_|psql_|mysql_|R)history | [^/]+\.(p12|pfx|jks|keytab|ppk|kdbx)
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
# These names say nothing either way, so the content decides. Source code that only mentions a key is not searched.
_MAY_HOLD_KEY = ("", ".pem", ".key", ".asc", ".json")
_PRIVATE_KEY = re.compile(rb'(^|"private_key": *")-----BEGIN [A-Z ]*PRIVATE KEY', re.MULTILINE)
_MAY_HOLD_LOGIN = ("pip.conf", "pip.ini", "uv.toml", ".condarc")
_LOGIN = re.compile(rb"://[^/\s$]*:[^/\s$]+@")
_LARGEST_SECRET = 2**16  # bytes


class Reason(Enum):
    """Why something stays behind, in the words of the note that says so."""

    HISTORY = "only the files of a clone are carried"
    SECRET = "such files hold secrets"
    OUTSIDE = "a link that leaves the folder is not followed"
    BUNDLE = "bundle itself wrote that"
    PYTHON = "Python made that for this host"
    IGNORED = "the project's ignore files name them, and --add does not"


class FolderListing:
    """`files` are what travels, and `left_out` is what does not. Both go by their paths from the folder."""

    def __init__(
        self,
        folder: Path,
        named: Collection[Path],
        *,
        is_project: bool = False,
        not_ignored: Collection[Path] | None = None,
    ) -> None:
        """*named* are the absolute paths of all that `--add` names. A job's project takes in those that lie in it.

        *not_ignored*, if given, are the only files and folders that travel without being named.
        """
        self.files: dict[str, Path] = {}
        self.left_out: dict[Reason, list[str]] = {}
        self.carried_by_name: set[Path] = set()  # those of *named* that travel in their place here, and not apart
        if is_project:
            self.carried_by_name.update(path for path in named if folder in path.parents)
        self._folder = folder
        self._named = named
        self._not_ignored = not_ignored
        self._walk(folder, root=folder.resolve(), above=())
        if not self.files:
            why = [f"left out {text.some(names)}: {reason.value}" for reason, names in self.left_out.items()]
            hint = "name each file that is to travel with --add" if why else "check the path"
            raise UsageError(f"{folder} holds no files to carry", *why, hint=hint)

    def _walk(self, folder: Path, root: Path, above: tuple[Path, ...]) -> None:
        """Links that stay under *root* are followed, since a bundle holds none."""
        real_folder = folder.resolve()
        if real_folder in above:
            raise UsageError(f"{folder} is a link to a folder that holds it", hint="remove the link")
        pack_files = files_of_packs(folder)
        for path in sorted(folder.iterdir()):
            if is_litter(path.name):
                continue
            reason = Reason.BUNDLE if path.name in pack_files else reason_to_leave_out(path, root)
            if not reason and self._is_ignored(path):
                reason = Reason.IGNORED
            if not reason:
                self._take(path, root, (*above, real_folder))
                continue
            named_here = [named for named in self._named if named.is_relative_to(path)]
            if path not in named_here:
                self.left_out.setdefault(reason, []).append(path.relative_to(self._folder).as_posix())
            for named in named_here:
                self.carried_by_name.add(named)
                self._take(named, named.resolve(), (*above, real_folder))

    def _is_ignored(self, path: Path) -> bool:
        if self._not_ignored is None or path in self._not_ignored:
            return False
        return not any(path.is_relative_to(named) for named in self.carried_by_name)

    def _take(self, path: Path, root: Path, above: tuple[Path, ...]) -> None:
        if path.is_dir():
            self._walk(path, root, above)
        elif path.is_file():
            self.files[path.relative_to(self._folder).as_posix()] = path
        else:
            what = "a link to nothing" if path.is_symlink() else "neither a file nor a folder"
            raise UsageError(f"{path} is {what}", hint="mend it, or move it out of the folder")
        if len(self.files) > MOST_FILES:
            raise UsageError(f"{self._folder} holds more than {MOST_FILES} files", hint="zip it, and add the zip")


def reason_to_leave_out(path: Path, root: Path) -> Reason | None:
    if path.name in (".git", ".hg", ".svn"):
        return Reason.HISTORY
    if _SECRET_PATH.search(path.as_posix()):
        return Reason.SECRET

    # Unlike is_symlink, this also sees a junction on Windows.
    real_path = Path(os.path.realpath(path))
    if not real_path.is_relative_to(root):
        return None if _is_hub_blob(path, real_path) else Reason.OUTSIDE
    # A link with a harmless name may lead to a secret, or into a folder of them.
    inner = real_path.relative_to(root)
    if any(_SECRET_PATH.search(step.as_posix()) for step in (inner, *inner.parents)):
        return Reason.SECRET

    if not path.is_dir():
        return Reason.SECRET if _holds_secret(real_path) else None
    if path.name == "__pycache__" or (path / "pyvenv.cfg").is_file() or (path / "conda-meta").is_dir():
        return Reason.PYTHON
    return Reason.BUNDLE if path.name in (STATE, CACHE_FOLDER) or _is_bundle_folder(path) else None


def _is_hub_blob(link: Path, real_path: Path) -> bool:
    """In a hub's cache, REPOSITORY/snapshots/COMMIT holds links to that repository's blobs, or the whole cache's."""
    for snapshots in link.parent.resolve().parents:
        if snapshots.name == "snapshots":
            repository = snapshots.parent
            if real_path.is_relative_to(repository / "blobs") or real_path.is_relative_to(repository.parent / "blobs"):
                return True
    return False


def _holds_secret(path: Path) -> bool:
    if path.name in _MAY_HOLD_LOGIN:
        pattern = _LOGIN
    elif path.suffix.lower() in _MAY_HOLD_KEY:
        pattern = _PRIVATE_KEY
    else:
        return False
    return path.is_file() and path.stat().st_size <= _LARGEST_SECRET and bool(pattern.search(path.read_bytes()))


def _is_bundle_folder(folder: Path) -> bool:
    """Whether it holds a bundle, or the papers that `bundle report` wrote of one."""
    if (folder / papers.COVERS).is_file() and (folder / papers.SUMS).is_file():
        return True
    manifest = folder / MANIFEST
    if not (manifest.is_file() and (folder / SUMS).is_file()):
        return False
    # Data sets use these two names too.
    content = manifest.read_bytes()
    return b'"format_version"' in content and b'"environments"' in content


def files_of_packs(folder: Path) -> set[str]:
    """The names in *folder* that belong to a pack: its volumes, its checksum list, and what lies beside them."""
    names: set[str] = set()
    for listing in folder.glob(f"*.[zZ][iI][pP]{naming.LIST_SUFFIX}"):
        pack_name = listing.name.removesuffix(naming.LIST_SUFFIX)
        listed = naming.listed_in(listing)
        if companions.readme_name(pack_name) in listed:
            names |= {listing.name, pack_name + naming.SIGNED_LIST_SUFFIX}
            names |= {path.partition("/")[0] for path in listed}
    return names | {path.name for path in folder.glob("*.[zZ][iI][pP]") if _is_pack(path)}


def _is_pack(path: Path) -> bool:
    """For a pack that was moved without its checksum list. The names inside can be read even if it is encrypted."""
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            below_top = {name.partition("/")[2] for name in archive.namelist()}
    except ZIP_ERRORS:
        return False
    return {MANIFEST, SUMS, README} <= below_top
