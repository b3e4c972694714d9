"""A stand-in for the Hugging Face hub, with what a read-only mirror of it hides.

Trees come in pages, large files are redirected to a second host, and a gated model lists its files to anyone but
gives out only its card.
"""

import hashlib
import json
from functools import partial
from urllib.parse import quote

from tests.fakes.server import Reply

TOKEN = "hf_aTokenThatMustNeverBeShown"
_PAGE_SIZE = 3
_IN_LFS = (".safetensors", ".bin", ".onnx", ".h5", ".gguf", ".pt")


def _json(document, **headers):
    return Reply(json.dumps(document).encode(), headers=headers)


def _refusal(status, code):
    return Reply(status=status, headers={"X-Error-Code": code})


def _entry(path, content):
    entry = {"type": "file", "path": path, "size": len(content)}
    in_git = content
    if path.endswith(_IN_LFS):
        entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
        in_git = f"a pointer to {entry['lfs']['oid']}".encode()
    return {**entry, "oid": hashlib.sha1(b"blob %d\0%s" % (len(in_git), in_git)).hexdigest()}


def _as_bytes(content):
    return json.dumps(content).encode() if isinstance(content, dict | list) else content


class Hub:
    def __init__(self, server, storage):
        self.server, self.storage = server, storage
        self.url = server.url
        server.absent = 401  # what a stranger is told of a model that does not exist

    def publish(self, name, files, *, revision="main", gated=False, private=False, kind="model", **info):
        """Make a commit that holds *files*, and return it. A dict or a list is written as JSON."""
        files = {path: _as_bytes(content) for path, content in files.items()}
        entries = [_entry(path, content) for path, content in files.items()]
        commit = hashlib.sha1(repr((name, entries)).encode()).hexdigest()
        routes, api, page = {}, f"/api/{kind}s/{name}", f"/{name}" if kind == "model" else f"/{kind}s/{name}"
        info = {"id": name, "sha": commit, "gated": gated and "manual", "cardData": {"license": "mit"}, **info}
        info["siblings"] = [{"rfilename": path} for path in files]
        for spelling in (revision, commit):
            routes[f"{api}/revision/{quote(spelling, safe='')}"] = _json(info)
        routes.update(self._tree(f"{api}/tree/{commit}", entries))
        for entry in entries:
            path = entry["path"]
            reply = self._delivery(entry, files[path], commit)
            is_guarded = gated and path != "README.md"
            for spelling in (quote(revision, safe=""), commit):
                routes[f"{page}/resolve/{spelling}/{quote(path)}"] = (
                    _guarded(reply, "GatedRepo") if is_guarded else reply
                )
        for route, reply in routes.items():
            self.server.routes[route] = _guarded(reply, "RepoNotFound") if private else reply
        return commit

    def lacks_revision(self, name, revision):
        self.server.routes[f"/api/models/{name}/revision/{revision}"] = _refusal(404, "RevisionNotFound")

    def _tree(self, route, file_entries):
        entries = [{"type": "directory", "path": "a-folder", "oid": "0" * 40}, *file_entries]
        pages = {}
        for start in range(0, len(entries), _PAGE_SIZE):
            following = start + _PAGE_SIZE
            link = {"Link": f'<{self.url}{route}/from-{following}>; rel="next"'} if following < len(entries) else {}
            pages[f"{route}/from-{start}" if start else route] = _json(entries[start:following], **link)
        return pages

    def _delivery(self, entry, content, commit):
        if "lfs" not in entry:
            return Reply(content, headers={"X-Repo-Commit": commit})
        sha256 = entry["lfs"]["oid"]
        self.storage.routes[f"/lfs/{sha256}"] = Reply(content, etag=False, headers={"ETag": f'"{sha256}"'})
        headers = {"X-Repo-Commit": commit, "X-Linked-Etag": f'"{sha256}"', "X-Linked-Size": entry["size"]}
        return Reply(status=302, headers={"Location": f"{self.storage.url}/lfs/{sha256}?Signature=signed", **headers})


def _guarded(reply, code):
    return partial(_for_the_token_alone, reply, code)


def _for_the_token_alone(reply, code, headers):
    if headers.get("Authorization") == f"Bearer {TOKEN}":
        return reply
    status_with_another_token = 403 if code == "GatedRepo" else 404
    return _refusal(status_with_another_token if "Authorization" in headers else 401, code)
