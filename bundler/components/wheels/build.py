"""Builds sdists, repositories and local projects into wheels on this host. This runs their code."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from bundler.archive import unpacker
from bundler.archive.members import Member
from bundler.components import elf
from bundler.errors import BundleError, IntegrityError
from bundler.net import urls
from bundler.net.git import Checkout, Repository
from bundler.net.link import Link
from bundler.python_env import interpreter
from bundler.python_env.interpreter import Interpreter
from bundler.python_env.wheel_layout import Layout
from bundler.request import targets
from bundler.request.services import Services
from bundler.request.sources import Sources
from bundler.request.want import Want
from bundler.solver.candidates import BuildError
from bundler.solver.finder import Finder
from bundler.solver.problem import Problem
from bundler.solver.solve import solve
from bundler.system import disk, text
from bundler.target import tags
from bundler.target.model import Needs, Target

_DEPTH = 4
_EPOCH = "1577836800"
_INSTEAD = "build a wheel on a machine like the target and give it with --find-links, or pin a release that has one"


class Builder:
    def __init__(self, services: Services, sources: Sources, depth: int = 0) -> None:
        self._services, self._sources, self._client, self._depth = services, sources, services.client, depth

    def __call__(self, source: Link, subdirectory: str, target: Target) -> Link:
        """The wheel that *source* builds into, if that suits *target*."""
        link = self._client.prefetcher.once(
            ("build", source.key, subdirectory), lambda: self._build(source, subdirectory)
        )
        if link.filename.endswith("-any.whl") and tags.rank(link.filename, target) is not None:
            return link
        host = targets.host()
        if tags.rank(link.filename, target) is None:
            raise BuildError(
                f"{source.filename} has compiled code, and this host cannot build it for the target",
                f"built here it is {link.filename}; the target is {target.describe()}",
                hint=f"run fetch under Python {target.python_series}; or {_INSTEAD}"
                if host.platform == target.platform
                else _INSTEAD,
            )
        if target.os == "linux":
            self._require_portable(link, target)
        return link

    def _unpack(self, link: Link, folder: Path) -> list[Member]:
        download = self._client.downloader.verified(link)
        with download.path.open("rb") as file:
            return unpacker.unpack(file, link.filename, download.size, download.sha256, folder)

    def _require_portable(self, link: Link, target: Target) -> None:
        with self._client.cache.workspace() as folder:
            names = {member.name.rpartition("/")[2] for member in self._unpack(link, folder)}
            found = elf.libraries(folder)
        try:
            elf.require_loadable(link.filename, found, target, Needs(), _INSTEAD)
        except BundleError as error:
            raise BuildError(
                error.what, *error.why, hint=f"if the target is newer than that, give --glibc; or {_INSTEAD}"
            ) from None
        if unmet := elf.unmet(found, names):
            self._services.notes.warn(
                link.filename, f"{link.filename} links to {text.listing(unmet)}, which the target must have"
            )

    def _build(self, source: Link, subdirectory: str) -> Link:
        if self._depth > _DEPTH:
            raise BuildError(
                f"the tools that build {source.filename} need building in turn, without end", hint=_INSTEAD
            )
        cache = self._client.cache
        with cache.workspace() as workspace:
            tree = workspace / "source"
            tree.mkdir()
            identity, origin, project = self._lay_out(source, tree)
            fact = f"built {identity} {subdirectory} {targets.host()}"
            known = json.loads(cache.recall(fact) or b"null") if identity else None
            path = cache.find(known[1]) if known else None
            if not (known and path and disk.sha256_of(path) == known[1]):
                self._services.notes.listener.step(f"Building {source.filename}")
                wheel = self._run_backend(project / subdirectory, workspace, source.filename)
                known = [wheel.name, disk.sha256_of(wheel)]
                path = cache.keep(wheel, known[1])
                cache.remember(fact, json.dumps(known).encode())
        return Link(known[0], None, known[1], path.stat().st_size, path, "built", self._client.session.redact(origin))

    def _lay_out(self, source: Link, tree: Path) -> tuple[str | None, str, Path]:
        """Return what identifies the source for the cache, where it came from, and the project's folder."""
        if source.url and not urls.is_remote(source.url):
            repository = Repository.parse(source.url)
            commit = Checkout(self._client.session, repository, tree).fetch()["."]
            return commit, repository.origin(commit), tree
        if source.path and source.path.is_dir():
            # Built where it lies, as pip does, since it may need its repository or its neighbours.
            return None, f"the local project {source.path.resolve().name}", source.path
        download = self._client.downloader.verified(source)
        if source.filename.endswith(".zip"):
            self._unpack(source, tree)
        else:
            if not hasattr(tarfile, "data_filter"):
                raise BundleError("this Python cannot unpack an sdist safely", hint="use 3.10.12, 3.11.4 or later")
            try:
                with tarfile.open(download.path) as tar:
                    tar.extractall(tree, filter="data")
            except (tarfile.TarError, EOFError) as error:
                raise IntegrityError(f"{source.filename} is not a safe archive", str(error)) from None
        inside = list(tree.iterdir())
        project = inside[0] if len(inside) == 1 and inside[0].is_dir() else tree
        return download.sha256, f"{source.url or source.filename}#sha256={download.sha256}", project

    def _run_backend(self, project: Path, workspace: Path, name: str) -> Path:
        import build  # slow to load, and seldom needed

        root = workspace / "env"
        python = interpreter.stage_venv(interpreter.ask(sys.executable), root, root)
        variables = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONHOME")}
        variables |= {
            "PATH": f"{python.schemes['scripts']}{os.pathsep}{os.environ.get('PATH', '')}",
            "SOURCE_DATE_EPOCH": _EPOCH,
        }

        def run(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
            done = subprocess.run(
                cmd,
                cwd=cwd,
                env={**variables, **(extra_environ or {})},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            if done.returncode:
                lines = self._client.session.redact(text.decode(done.stdout)).strip().splitlines()[-15:]
                raise BuildError(f"{name} did not build", *lines, hint=_INSTEAD)

        try:
            builder = build.ProjectBuilder(project, str(python.executable), run)
            installed: set[str] = set()
            self._provide(builder.build_system_requires, python, workspace, installed, name)
            self._provide(
                builder.build_system_requires | builder.get_requires_for_build("wheel"),
                python,
                workspace,
                installed,
                name,
            )
            return Path(builder.build("wheel", workspace / "dist"))
        except build.BuildBackendException as error:
            raise (
                error.exception
                if isinstance(error.exception, BundleError)
                else BuildError(f"{name} did not build", str(error), hint=_INSTEAD)
            ) from None
        except (build.BuildException, InvalidRequirement) as error:
            raise BuildError(f"{name} did not build", str(error), hint=_INSTEAD) from None

    def _provide(
        self, lines: Iterable[str], python: Interpreter, workspace: Path, installed: set[str], name: str
    ) -> None:
        """Install build tools with our own resolver, so that they come through the same index, proxy and CA."""
        host = targets.host()
        wants = [
            want for line in sorted(lines) if (want := Want.of(Requirement(line), f"the build of {name}")).applies(host)
        ]
        if any(want.name == "torch" for want in wants):
            raise BuildError(
                f"{name} compiles against torch, so a wheel built here would not match the bundle's", hint=_INSTEAD
            )
        builder = Builder(self._services, self._sources, self._depth + 1)
        finder = Finder(self._services, self._sources, host, build=builder)
        solution = solve(finder, Problem(wants))
        for tool in solution.keys() - installed:
            link, folder = finder.wheel(solution[tool].candidate), workspace / f"tool{len(installed)}"
            layout = Layout(link.filename, folder, self._unpack(link, folder), python)
            layout.finish(requested=False)
            layout.move_into(python.root)
            installed.add(tool)
