"""A venv with one project's build tools, in which its back end runs."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Pep508Requirement

from bundler.components.wheels.build_places import BuildPlace, Invocation
from bundler.components.wheels.build_source import SourceTree, unpack_zip
from bundler.components.wheels.build_tools import WITH_PKG_RESOURCES
from bundler.errors import BundleError, NoSolutionError
from bundler.events import Note
from bundler.net import git_settings, waiting
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.python_env.wheel_layout import Layout
from bundler.request.requirement import Requirement
from bundler.solver.candidates import BuildError
from bundler.solver.finder import Finder
from bundler.solver.problem import Problem
from bundler.solver.solve import solve
from bundler.system import disk, text
from bundler.target import pep508

OTHER_WAYS = "build a wheel on a machine like the target and give it with --find-links, or pin a release that has one"
LONGEST_SILENCE = 3600.0  # seconds; a compiler can be quiet for a long time over one file

_NO_PKG_RESOURCES = "No module named 'pkg_resources'"
_FIXED_DATE = "1577836800"  # so that the same source gives the same wheel
_LINES_SHOWN = 15
# An override that applies nowhere takes torch out of the tools, also where another tool asks for it.
_NO_TORCH = Requirement("torch", marker=Marker("python_version < '0'"))


class BackendFailedError(BuildError):
    """The project's own code ended with an error."""

    def __init__(self, name: str, output: str, hint: str | None = None) -> None:
        hint = hint or f"if it needs older build tools, limit them with --build-constraint FILE; or {OTHER_WAYS}"
        super().__init__(f"{name} did not build", *output.strip().splitlines()[-_LINES_SHOWN:], hint=hint)
        self.output = output


class BuildEnvironment:
    """Tools come through our own solver and session, and so through the user's index, proxy and CA."""

    def __init__(
        self,
        client: Client,
        finder: Finder,
        constraints: Sequence[Requirement],
        tree: SourceTree,
        place: BuildPlace,
        workspace: Path,
    ) -> None:
        self.workspace = workspace
        self.notes: list[Note] = []
        self._client = client
        self._finder = finder
        self._constraints = [requirement for requirement in constraints if requirement.applies(finder.target)]
        self._tree = tree
        self._venv = workspace / "venv"
        self._place = place
        self._python = place.make_venv(self._venv)
        self._installed: set[Link] = set()
        self._added_requirements: list[Requirement] = []

    def build(self, import_path: Path | None = None) -> Path:
        """Return the wheel. The project's code can import from *import_path* as well as from its tools."""
        try:
            return self._build_as_the_place_grows(import_path)
        except BackendFailedError as error:
            if _NO_PKG_RESOURCES not in error.output or self._added_requirements:
                raise
        name = self._tree.name
        self._finder.listener.step(f"Building {name} again, with {WITH_PKG_RESOURCES}")
        origin = f"the build of {name}, for pkg_resources,"
        self._added_requirements.append(Requirement.of(Pep508Requirement(WITH_PKG_RESOURCES), origin))
        wheel = self._build_as_the_place_grows(import_path)
        words = f"built {wheel.name} with {WITH_PKG_RESOURCES}: it imports pkg_resources, which later releases removed"
        self.notes.append(Note(wheel.name, words))
        return wheel

    def _build_as_the_place_grows(self, import_path: Path | None) -> Path:
        while True:
            try:
                wheel = self._build_once(import_path)
            except BackendFailedError as error:
                if not self._place.grow(error.output):
                    raise
            else:
                if not self._place.grow(None):
                    return wheel

    def _build_once(self, import_path: Path | None) -> Path:
        import build  # slow to load, and seldom needed

        # Its name shows in compiled code, so it is the same each time.
        scratch = self.workspace / f"try{len(list(self.workspace.glob('try*')))}"
        scratch.mkdir()
        project = self._tree.project_to_build(scratch / "copy")

        def run(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
            variables = {**self._variables(import_path), **(extra_environ or {})}
            self._run(self._place.invocation(cmd, Path(cwd or project), variables), cwd)

        try:
            backend = build.ProjectBuilder(project, str(self._python.executable), run)
            self._provide(backend.build_system_requires)
            self._provide(backend.build_system_requires | backend.get_requires_for_build("wheel"))
            return Path(backend.build("wheel", scratch / "dist"))
        except (build.BuildBackendException, build.BuildException, InvalidRequirement) as error:
            # build wraps whatever `run` raises.
            wrapped = getattr(error, "exception", None)
            if isinstance(wrapped, BundleError):
                raise wrapped from wrapped.__cause__
            # For a back end that cannot be imported, only the traceback tells why.
            raise BackendFailedError(self._tree.name, f"{getattr(wrapped, 'traceback', '')}\n{error}") from error

    def _variables(self, import_path: Path | None) -> dict[str, str]:
        # Some back ends ask git for the version, and must not be answered about the user's own repository.
        variables = git_settings.inherited_environment()
        variables.pop("PYTHONHOME", None)
        variables.pop("PYTHONPATH", None)
        if import_path:
            variables["PYTHONPATH"] = str(import_path)
        variables["PATH"] = str(self._python.schemes["scripts"])
        variables["SOURCE_DATE_EPOCH"] = _FIXED_DATE
        variables["PYTHONUNBUFFERED"] = "1"
        variables["PYTHONWARNINGS"] = "ignore"  # or the back end's warnings are passed on to our own terminal
        return variables

    def _run(self, invocation: Invocation, folder: str | None) -> None:
        name, listener = self._tree.name, self._finder.listener
        outcome = waiting.run_watched(
            invocation.command,
            folder=folder,
            environment=invocation.variables,
            longest_silence=LONGEST_SILENCE,
            remind=lambda spent: listener.step(f"Still building {name}, after {spent}"),
            merge_errors=True,
        )
        output = self._client.session.redact(text.decode(outcome.output))
        listener.detail(output.rstrip())
        if outcome.exit_code is None:
            what = f"the build of {name} printed nothing for {waiting.duration(LONGEST_SILENCE)}, and was ended"
            raise BuildError(what, *output.strip().splitlines()[-_LINES_SHOWN:], hint=OTHER_WAYS)
        if outcome.exit_code:
            raise BackendFailedError(name, output, self._place.hint_for(output))

    def _provide(self, lines: Iterable[str]) -> None:
        tools = self._choose_tools(lines)
        if not self._installed <= tools:
            # Another release of some tool is wanted now.
            disk.remove_tree(self._venv)
            self._place.make_venv(self._venv)
            self._installed.clear()
        for tool in sorted(tools - self._installed, key=lambda link: link.filename):
            self._install(tool)

    def _choose_tools(self, lines: Iterable[str]) -> set[Link]:
        origin = f"the build of {self._tree.name}"
        requirements = [Requirement.of(pep508.parse(line), origin) for line in sorted(lines)]
        roots = [root for root in [*requirements, *self._added_requirements] if root.applies(self._finder.target)]
        try:
            solution = solve(self._finder, Problem(roots, constraints=self._constraints, overrides=[_NO_TORCH]))
        except BuildError:
            raise
        except NoSolutionError as error:
            # The solver's own cure would speak of a pin that the user cannot reach.
            hint = f"loosen --build-constraint; or {OTHER_WAYS}" if self._constraints else OTHER_WAYS
            what = f"the tools that build {self._tree.name} cannot be had"
            raise BuildError(what, error.what, *error.why, hint=hint) from error
        return {self._finder.wheel(choice.candidate) for choice in solution.values()}

    def _install(self, tool: Link) -> None:
        folder = Path(tempfile.mkdtemp(dir=self.workspace), "tool")
        members = unpack_zip(self._client.downloader.verified(tool), tool.filename, folder)
        layout = Layout(tool.filename, folder, members, self._python)
        layout.finish(requested=False)
        layout.move_into(self._python.root)
        self._installed.add(tool)
