"""Checks out a git repository with all of its submodules."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bundler.errors import BundleError, NetworkError, NoSolutionError, UsageError
from bundler.net import git_settings, urls, waiting
from bundler.net.session import Session
from bundler.system import disk, text

# `scheme://user@host` or scp's `user@host:`. An @ in there belongs to the user name, and does not begin the ref.
_SERVER = re.compile(r"[\w+]+://[^/]*|[\w.-]+@[\w.-]+:")
_PROGRESS = re.compile(r"(remote: )?[A-Z][\w ]+: +[0-9]+(%|,|\s*$)|remote: Total |Cloning into ")
_SUBMODULE_MODE = 0o160000
_LEAST_TIMEOUT = 10  # seconds; git prints its progress once a second, and only after two


@dataclass(frozen=True)
class GitRepository:
    url: str
    ref: str | None = None

    @classmethod
    def parse(cls, words: str) -> GitRepository:
        """``URL`` or ``URL@REF``."""
        words = words.strip().removeprefix("git+")
        match = _SERVER.match(words)
        server = match[0] if match else ""
        path, ref = words.removeprefix(server), ""
        if "@" in path:
            path, _, ref = path.rpartition("@")
        # Git would take a leading dash for an option.
        if words.startswith("-") or ref.startswith("-") or not path:
            raise UsageError(f"{urls.redact(words)!r} is not a repository", hint="write it as URL or URL@REF")
        url = server + path if server else urls.local_path(path).absolute().as_uri()
        return cls(url, ref or None)

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file:")

    @property
    def name(self) -> str:
        last_folder = re.split(r"[/:]", urls.filename(self.url.removesuffix("/.git")))[-1]
        portable = re.sub(r"[^A-Za-z0-9._-]+", "-", last_folder.removesuffix(".git"))
        return portable.strip("._-") or "source"

    def origin(self, commit: str) -> str:
        """Where it came from, with no credentials and no path of this host."""
        if self.is_local:
            return f"commit {commit} of a local repository"
        return f"git+{urls.redact(self.url)}@{commit}"


class _GitFailedError(Exception):
    """Git ended with an error. The arguments are its last lines."""


class Checkout:
    def __init__(self, session: Session, repository: GitRepository, folder: Path) -> None:
        self._session, self._repository, self.folder = session, repository, folder
        self._url = session.admit(repository.url) if urls.is_remote(repository.url) else repository.url
        self._environment = git_settings.inherited_environment()

    def fetch(self) -> dict[str, str]:
        """Return the commit of the tree (".") and of each submodule, by its folder."""
        with tempfile.TemporaryDirectory() as scratch:
            self._environment = git_settings.environment(self._session, self._url, Path(scratch))
            try:
                self._git("init", "--quiet")
                self._git("remote", "add", "origin", self._url)
                self._git("checkout", "--progress", "--detach", self._fetch_commit())
                self._fetch_submodules()
                return self._commits()
            except _GitFailedError as error:
                raise self._cannot_check_out(*error.args) from error

    def files(self) -> Iterator[tuple[str, int]]:
        """Each tracked file with its mode, as git has it: a Windows host knows neither links nor run bits."""
        try:
            listing = self._git("ls-files", "-z", "--stage", "--recurse-submodules")
        except _GitFailedError as error:
            raise self._cannot_check_out(*error.args) from error
        for row in filter(None, listing.split(b"\0")):
            facts, _, path = row.partition(b"\t")
            mode = int(facts.split()[0], 8)
            if mode != _SUBMODULE_MODE:
                yield os.fsdecode(path), mode

    def _fetch_commit(self) -> str:
        """Fetch as little as the server allows, and return the commit that the ref names."""
        ref = self._repository.ref or "HEAD"
        # A plain web server gives no shallow copies.
        for depth in (["--depth=1"], []):
            if self._succeeds("fetch", "--progress", *depth, "origin", ref):
                return self._commit_named("FETCH_HEAD")
        # No server takes a short commit id, and some take no commit id at all. It is among the branches or tags.
        self._git("fetch", "--progress", "--tags", "origin")
        try:
            return self._commit_named(ref)
        except _GitFailedError as error:
            raise NoSolutionError(
                f"{self._session.redact(self._url)} has no branch, tag or commit {ref}",
                hint="check the part after the @",
            ) from error

    def _commit_named(self, ref: str) -> str:
        return text.decode(self._git("rev-parse", "--verify", f"{ref}^{{commit}}")).strip()

    def _fetch_submodules(self) -> None:
        update = ("submodule", "update", "--progress", "--init", "--recursive", "--checkout", "--jobs=8")
        if not self._succeeds(*update, "--depth=1"):
            # A shallow clone that lacks the commit would stay shallow, so begin again.
            self._git("submodule", "deinit", "--quiet", "--force", "--all")
            disk.remove_tree(self.folder / ".git" / "modules")
            self._git(*update, "--no-recommend-shallow")

    def _commits(self) -> dict[str, str]:
        commits = {".": self._commit_named("HEAD")}
        print_row = 'printf "%s %s\\0" "$sha1" "$displaypath"'
        listing = self._git("submodule", "foreach", "--quiet", "--recursive", print_row)
        for row in filter(None, listing.split(b"\0")):
            commit, _, path = os.fsdecode(row).partition(" ")
            commits[path] = commit
        return commits

    def _succeeds(self, *arguments: str) -> bool:
        try:
            self._git(*arguments)
        except _GitFailedError as error:
            self._session.listener.detail(f"git {arguments[0]} failed: {' '.join(error.args)}")
            return False
        return True

    def _git(self, *arguments: str) -> bytes:
        network, name = self._session.network, self._repository.name
        timeout = max(_LEAST_TIMEOUT, network.timeout * (network.retries + 1))
        try:
            outcome = waiting.run_watched(
                ["git", *arguments],
                folder=self.folder,
                environment=self._environment,
                longest_silence=timeout,
                remind=lambda spent: self._session.listener.step(f"Still checking out {name}, after {spent}"),
            )
        except FileNotFoundError as error:
            hint = "install it on this host; the target does not need it"
            raise BundleError("git is not on PATH", hint=hint) from error
        if outcome.exit_code is None:
            why = f"git made no progress for {waiting.duration(timeout)}"
            raise self._cannot_check_out(why, hint="check the network; if it is only slow, give a longer --timeout")
        if outcome.exit_code:
            lines = self._session.redact(text.decode(outcome.errors)).strip().splitlines()
            complaints = [line for line in lines if not _PROGRESS.match(line)]
            raise _GitFailedError(*complaints[-4:])
        return outcome.output

    def _cannot_check_out(
        self, *why: str, hint: str = "check the URL, and your access to it and its submodules"
    ) -> BundleError:
        kind = UsageError if self._repository.is_local else NetworkError
        return kind(f"cannot check out {self._session.redact(self._url)}", *why, hint=hint)
