"""Writing the files of a user's project, and reading them with no index."""

import textwrap
from pathlib import Path

from bundler.request.model import Request
from bundler.request.reading import read_requirements
from bundler.target.model import Target

LINUX_311 = Target("linux-x86_64", "3.11", "2.28")


def write(name, *parts):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(textwrap.dedent(part) for part in parts) + "\n")
    return path


def project(dependencies, *more, name="app", path="pyproject.toml"):
    """*more* begins inside [project]."""
    return write(path, f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {list(dependencies)}', *more)


def wanted(path, target=LINUX_311, **flags):
    """The requirements that a file comes to on a target."""
    inputs = read_requirements(Request(requirement_files=path, **flags))
    assert not inputs.problems
    return sorted(str(requirement) for requirement in inputs.requirements if requirement.applies(target))
