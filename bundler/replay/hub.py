"""Reads what a URL asks of the Hugging Face hub, and answers it from the listing of one repository. It is pure.

The store answers so from what is installed, and a rehearsal from what the real hub has listed.
"""

from __future__ import annotations

import hashlib
import json
import posixpath
import re
from typing import Any, Callable, Iterable, Mapping, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from .messages import Answer, HttpRequest

ENDPOINT = "https://huggingface.co"
DEFAULT_REVISION = "main"
_NAME = r"(?P<name>[\w.-]+(/[\w.-]+)??)"
_ABOUT = "revision|tree|paths-info|refs|commits|auth-check"
_API = re.compile(rf"/api/(?P<kind>model|dataset)s/{_NAME}(/(?P<about>{_ABOUT})(/(?P<revision>[^/]+)(?P<path>.*))?)?/?")
_FILE = re.compile(rf"(/(?P<kind>dataset)s)?/{_NAME}/(?P<about>resolve)/(?P<revision>[^/]+)(?P<path>/.+)")
_SHORTEST_COMMIT = 7


class Question(NamedTuple):
    kind: str  # model or dataset
    name: str
    about: str  # "resolve" for a file, and otherwise the API's own word
    revision: str
    path: str  # inside the repository


def question_in(url: str) -> Question | None:
    if not url.startswith(f"{ENDPOINT}/"):
        return None
    route = urlsplit(url).path
    match = _API.fullmatch(route) or _FILE.fullmatch(route)
    if not match:
        return None
    revision, path = unquote(match["revision"] or DEFAULT_REVISION), unquote(match["path"] or "").strip("/")
    return Question(match["kind"] or "model", match["name"], match["about"] or "revision", revision, path)


def info_url(kind: str, name: str) -> str:
    return f"{ENDPOINT}/api/{kind}s/{name}/revision/{DEFAULT_REVISION}"


def folder_name(kind: str, name: str) -> str:
    """As the hub's cache has it."""
    return f"{kind}s--{name.replace('/', '--')}"


class Listing(NamedTuple):
    """A repository at one commit."""

    name: str
    commit: str
    revisions: list[str]  # the branches and tags that stand for the commit
    info: dict[str, Any]  # what the hub said of it, such as its tags
    files: Mapping[str, tuple[int, str]]  # by path: the size, and the SHA-256 or "" if that is not known

    def answers_to(self, revision: str) -> bool:
        return revision in self.revisions or (len(revision) >= _SHORTEST_COMMIT and self.commit.startswith(revision))

    def answer(self, request: HttpRequest, question: Question, locate: Callable[[str], str]) -> Answer:
        """*locate* gives the place on this machine of a file that is to be sent."""
        if question.about == "resolve":
            return self._file(question.path, locate if request.method == "GET" else None)
        if question.about == "tree":
            is_recursive = parse_qs(urlsplit(request.url).query.lower()).get("recursive", [""])[0] in ("true", "1")
            return self._tree(question.path, is_recursive)
        if question.about == "paths-info":
            asked = json.loads(request.body) if request.body.startswith("{") else parse_qs(request.body)
            known = {*self.files, *self._folders()}
            return Answer.of_json([self._entry(path) for path in asked.get("paths", ()) if path in known])
        if question.about == "refs":
            branches = [
                {"name": name, "ref": f"refs/heads/{name}", "targetCommit": self.commit} for name in self.revisions
            ]
            return Answer.of_json({"branches": branches, "tags": [], "converts": [], "pullRequests": []})
        if question.about == "commits":
            return Answer.of_json([{**self._last_commit(), "message": "", "authors": []}])
        return Answer.of_json(self._description())

    def _file(self, path: str, locate: Callable[[str], str] | None) -> Answer:
        if path not in self.files:
            return self._absent(path)
        headers = {"X-Repo-Commit": self.commit, "ETag": f'"{self._id_of(path)}"'}
        return Answer(200, headers, self.files[path][0], locate(path) if locate else None)

    def _absent(self, path: str) -> Answer:
        """It names no commit, or the client would note in the user's own cache that the hub has no such file."""
        return Answer.of_json({"error": f"{self.name} has no {path}"}, 404, {"X-Error-Code": "EntryNotFound"})

    def _tree(self, folder: str, is_recursive: bool) -> Answer:
        folders = self._folders()
        if folder and folder not in folders:
            return self._absent(folder)
        paths: Iterable[str] = (*sorted(folders), *sorted(self.files))
        if is_recursive:
            paths = [path for path in paths if path.startswith(f"{folder}/") or not folder]
        else:
            paths = [path for path in paths if posixpath.dirname(path) == folder]
        return Answer.of_json([self._entry(path) for path in paths])

    def _folders(self) -> set[str]:
        folders = set()
        for path in self.files:
            while path := posixpath.dirname(path):
                folders.add(path)
        return folders

    def _entry(self, path: str) -> dict[str, Any]:
        entry = {"path": path, "oid": self._id_of(path)[:40], "lastCommit": self._last_commit()}
        if path not in self.files:
            return {"type": "directory", "size": 0, **entry}
        size, sha256 = self.files[path]
        lfs = {"lfs": {"oid": sha256, "size": size, "pointerSize": 0}} if sha256 else {}
        return {"type": "file", "size": size, **entry, **lfs}

    def _id_of(self, path: str) -> str:
        """A client takes an id of 64 digits for the content's SHA-256, so any other has 40."""
        _, sha256 = self.files.get(path, (0, ""))
        return sha256 or hashlib.sha256(f"{self.commit} {path}".encode()).hexdigest()[:40]

    def _last_commit(self) -> dict[str, str]:
        return {"id": self.commit, "title": "", "date": self.info.get("lastModified") or "1970-01-01T00:00:00.000Z"}

    def _description(self) -> dict[str, Any]:
        siblings = [{"rfilename": path, "size": size} for path, (size, _) in sorted(self.files.items())]
        fixed = {"id": self.name, "modelId": self.name, "sha": self.commit, "siblings": siblings}
        # Some releases of the client demand each of these.
        return {"tags": [], "likes": 0, "downloads": 0, "private": False, "gated": False, **self.info, **fixed}
