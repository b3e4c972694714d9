"""Extends manifests/modules.toml to the modules of the most used projects on PyPI.

    pip download --no-deps pigar
    python -m maintain.modules RANKING pigar-*.whl

RANKING is a text file that names one project to a line, the most downloaded first; 15,000 lines are enough. pigar's
wheel has a table of every project's top-level modules, so no index is asked anything.
"""

from __future__ import annotations

import argparse
import json
import sqlite3
import tempfile
import textwrap
import zipfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from packaging.utils import canonicalize_name

from bundler.catalog import data, modules
from bundler.catalog.packages import packages
from bundler.catalog.stdlib import standard_library
from bundler.system import text
from bundler.target.model import Target

MOST_USED = 5000
# Anybody's `import utils` means their own. Such a name is shipped by many projects.
_MOST_PROVIDERS = 12
_SO_USED_THAT_COPIES_ARE_NO_RIVALS = 1000
_MARK = "\n# From here on it is written by `python -m maintain.modules`.\n"
_QUERY = """
    SELECT modules.name, distributions.name
    FROM top_level_module_names AS modules JOIN distributions ON distributions.id = modules.distribution_id
"""


def read_providers(pigar_wheel: Path) -> dict[str, set[str]]:
    """Every project that has each top-level module."""
    providers = defaultdict(set)
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(pigar_wheel) as archive,
        closing(sqlite3.connect(archive.extract("pigar/.db.sqlite3", folder))) as database,
    ):
        for module, project in database.execute(_QUERY):
            providers[module].add(str(canonicalize_name(project)))
    return providers


def choose(providers: Mapping[str, set[str]], ranking: Sequence[str]) -> dict[str, str]:
    """The project that each module beyond doubt stands for. A module in doubt is left out."""
    ranks = {project: rank for rank, project in enumerate(ranking)}
    module_counts: Counter[str] = Counter()
    for module, projects in providers.items():
        if not module.startswith("_"):
            module_counts.update(projects & ranks.keys())

    chosen = {}
    for module, projects in sorted(providers.items()):
        project, *rivals = sorted(projects & ranks.keys(), key=ranks.__getitem__) or [""]
        if ranks.get(project, MOST_USED) >= MOST_USED or not _may_be_added(module, project):
            continue
        is_common = len(projects) > _MOST_PROVIDERS
        if _is_named_after(project, module):
            is_clear = not is_common or ranks[project] < _SO_USED_THAT_COPIES_ARE_NO_RIVALS
        else:
            # Beside other modules it may have been shipped by accident.
            is_clear = not is_common and not rivals and module_counts[project] == 1
        if is_clear:
            chosen[module] = project
    return chosen


def _is_named_after(project: str, module: str) -> bool:
    return project in {canonicalize_name(spelling.format(module)) for spelling in modules.SPELLINGS}


def _may_be_added(module: str, project: str) -> bool:
    """A backport of a standard module is for its dependents to ask for. torch is for the backend to choose."""
    stdlib = standard_library(Target("linux-x86_64", "3.8"))
    is_standard = module in stdlib.modules or stdlib.lacks(module)
    is_public = module.isidentifier() and module.isascii() and not module.startswith("_")
    is_barred = (
        project in packages().never_build or project in packages().misnomers or packages().is_pinned_by_torch(project)
    )
    return is_public and not is_standard and not is_barred


def table_text(chosen: Mapping[str, str]) -> str:
    namesakes = [module for module, project in chosen.items() if canonicalize_name(module) == project]
    others = [f'{module} = "{project}"' for module, project in chosen.items() if canonicalize_name(module) != project]
    lines = textwrap.wrap(json.dumps(namesakes)[1:-1], 120, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(["[most_used]", "namesakes = [", *lines, "]", "", "[most_used.provided_by]", *others, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ranking", type=Path)
    parser.add_argument("pigar_wheel", type=Path)
    arguments = parser.parse_args()
    ranking = [str(canonicalize_name(name)) for name in text.read_text(arguments.ranking).split()]
    chosen = choose(read_providers(arguments.pigar_wheel), ranking)
    path = data.FOLDER / "modules.toml"
    written_by_hand = path.read_text("utf-8").partition(_MARK)[0]
    path.write_text(written_by_hand + _MARK + table_text(chosen), "utf-8")
    print(f"{len(chosen)} modules of {len(set(chosen.values()))} projects")


if __name__ == "__main__":
    main()
