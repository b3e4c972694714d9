"""Checks out a git repository with all of its submodules."""

from __future__ import annotations

import base64
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bundler.errors import BundleError, NetworkError, NoSolutionError, UsageError
from bundler.net import urls
from bundler.net.session import Session
from bundler.system import text


@dataclass(frozen=True)
class Repository:
    url: str
    ref: str | None = None

    @classmethod
    def parse(cls, words: str) -> Repository:
        """``URL`` or ``URL@REF``. An @ before the path belongs to the user name."""
        words = words.strip().removeprefix("git+")
        start = re.match(r"[\w+]+://[^/]*|[\w.-]+@[\w.-]+:|", words)
        head = start[0] if start else ""
        path, _, ref = words[len(head) :].rpartition("@") if "@" in words[len(head) :] else (words[len(head) :], "", "")
        if words.startswith("-") or ref.startswith("-") or not path:
            raise UsageError(f"{urls.redact(words)!r} is not a repository", hint="write it as URL or URL@REF")
        return cls(head + path if head else urls.local_path(path).absolute().as_uri(), ref or None)

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file:")

    @property
    def name(self) -> str:
        last = re.split(r"[/:]", urls.filename(self.url.removesuffix("/.git")))[-1].removesuffix(".git")
        return re.sub(r"[^A-Za-z0-9._-]+", "-", last).strip("._-") or "source"

    def origin(self, commit: str) -> str:
        """Where it came from, with no credentials and no path of this host."""
        return f"{'the local repository ' + self.name if self.is_local else 'git+' + urls.redact(self.url)}@{commit}"


class Checkout:
    def __init__(self, session: Session, repository: Repository, folder: Path) -> None:
        self._session, self._repository, self.folder = session, repository, folder
        self._url = session.admit(repository.url) if urls.is_remote(repository.url) else repository.url
        # The same bytes on every host, and the session's mirrors, CA and logins. Passed in the environment, which
        # other users cannot read, unlike a command line.
        settings = [("core.autocrlf", "false"), ("core.eol", "lf"), ("core.longpaths", "true")]
        settings += [("protocol.file.allow", "always")] if repository.is_local else []
        settings += [
            (f"url.{urls.redact(mirror)}/.insteadOf", f"{upstream}/") for upstream, mirror in session.mirrors.pairs
        ]
        settings += [("http.proxy", session.network.proxy)] if session.network.proxy else []
        actual = urls.redact(session.mirrors.apply(self._url))
        if urls.is_remote(actual):
            session.hosts.add(urls.host(actual))
            if login := session.login(actual):
                token = base64.b64encode(":".join(login).encode()).decode()
                site = f"{actual.partition('://')[0]}://{urls.host(actual)}/"
                settings += [
                    (f"http.{site}.extraHeader", f"Authorization: Basic {token}"),
                    ("http.followRedirects", "false"),
                ]
        self._environment = {
            **os.environ,
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": str(len(settings)),
            "LC_ALL": "C",
        }
        for number, (key, value) in enumerate(settings):
            self._environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        if session.network.cert:
            self._environment["GIT_SSL_CAINFO"] = str(session.network.cert.absolute())

    def _git(self, *arguments: str) -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.folder,
                env=self._environment,
                capture_output=True,
                stdin=subprocess.DEVNULL,
            )
        except FileNotFoundError:
            raise BundleError(
                "git is not on PATH", hint="install it on this host; the target does not need it"
            ) from None
        if done.returncode:
            lines = self._session.redact(text.decode(done.stderr)).strip().splitlines()[-4:]
            kind = UsageError if self._repository.is_local else NetworkError
            raise kind(
                f"cannot check out {self._session.redact(self._url)}",
                *lines,
                hint="check the URL, and your access to it and its submodules",
            )
        return done.stdout

    def fetch(self) -> dict[str, str]:
        """Return the commit of the tree (".") and of each submodule, by its folder."""
        ref = self._repository.ref or "HEAD"
        self._git("init", "--quiet")
        self._git("remote", "add", "origin", self._url)
        try:
            self._git("fetch", "--quiet", "--depth=1", "origin", ref)
            ref = "FETCH_HEAD"
        except BundleError:
            # A short commit id, or a server that gives no shallow copies.
            self._git("fetch", "--quiet", "--tags", "origin")
        try:
            self._git("checkout", "--quiet", "--detach", ref)
        except BundleError:
            raise NoSolutionError(
                f"{self._session.redact(self._url)} has no branch, tag or commit {ref}",
                hint="check the part after the @",
            ) from None
        try:
            self._git("submodule", "update", "--quiet", "--init", "--recursive", "--checkout", "--depth=1", "--jobs=8")
        except BundleError:
            self._git("submodule", "update", "--quiet", "--init", "--recursive", "--checkout", "--no-recommend-shallow")
        listing = self._git(
            "submodule", "foreach", "--quiet", "--recursive", 'printf "%s %s\\0" "$sha1" "$displaypath"'
        )
        rows = (os.fsdecode(row).partition(" ") for row in listing.split(b"\0") if row)
        return {".": text.decode(self._git("rev-parse", "HEAD")).strip(), **{path: commit for commit, _, path in rows}}

    def files(self) -> Iterator[tuple[str, int]]:
        """Each tracked file with its mode, as git has it: a Windows host knows neither links nor run bits."""
        for row in self._git("ls-files", "-z", "--stage", "--recurse-submodules").split(b"\0"):
            if row and not row.startswith(b"160000"):
                yield os.fsdecode(row.partition(b"\t")[2]), int(row[:6], 8)
