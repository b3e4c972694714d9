"""conda's environment.yml: its Python, its packages and its pip part."""

from __future__ import annotations

import re
from collections.abc import Iterator

import yaml

from bundler.errors import UsageError
from bundler.request.bad_lines import BadLine
from bundler.request.readers import conda
from bundler.request.readers.reader import InputFile, LineError, Reader, Reading
from bundler.request.readers.requirements_txt import read_line

# micromamba writes `sel(linux): name`, and conda-lock `name  # [linux]`.
_SELECTORS = {name: conda.platforms_for(name) for name in ("linux", "osx", "win", "unix")}
_SELECTORS |= {f"not {name}": conda.EVERY_PLATFORM - platforms for name, platforms in _SELECTORS.items()}


class EnvironmentYmlReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        return file.is_named("*.yml", "*.yaml") or file.has("dependencies *:")

    def read(self, file: InputFile, reading: Reading) -> None:
        sections = _sections(file)
        lines = file.content.split("\n")
        packages, pip_lines = [], []
        for node in _items(sections["dependencies"]):
            origin, line = f"{file.path}:{node.start_mark.line + 1}", lines[node.start_mark.line]
            with reading.catch_errors(origin, line.strip()):
                if isinstance(node, yaml.ScalarNode):
                    selector = re.search(r"#\s*\[([a-z ]+)\]", line)
                    platforms = _SELECTORS.get(selector[1] if selector else "", conda.EVERY_PLATFORM)
                    packages.append(conda.CondaPackage.parse(node.value, origin, platforms))
                    continue
                for key, value in _pairs(node):
                    if key == "pip":
                        pip_lines += _items(value)
                    elif key[4:-1] in _SELECTORS and isinstance(value, yaml.ScalarNode):
                        packages.append(conda.CondaPackage.parse(value.value, origin, _SELECTORS[key[4:-1]]))
                    else:
                        raise LineError("only `pip:` may have a list of its own here; correct the line")

        known_before = len(reading.inputs.requirements)
        for node in pip_lines:
            origin = f"{file.path}:{node.start_mark.line + 1}"
            if isinstance(node, yaml.ScalarNode):
                read_line(node.value, origin, file.path.parent, file.role, reading)
            else:
                words = f"{origin}: YAML reads this as a table; put the requirement in quotes"
                reading.inputs.problems.append(BadLine(words))
        from_pip = reading.inputs.requirements[known_before:]
        by_pip = {requirement.name for requirement in from_pip if requirement.pin or requirement.url}
        conda.add_packages(packages, file, reading, by_pip)
        conda.add_backend_clues(packages, reading)
        channels = [node.value for node in _items(sections.get("channels")) if isinstance(node, yaml.ScalarNode)]
        conda.warn_of_channels(channels, file, reading)


def _sections(file: InputFile) -> dict[str, yaml.Node]:
    """The top-level keys, with YAML nodes and not values: nodes know their lines, and keep 3.10 as written."""
    try:
        document = yaml.compose(file.content.replace("\xa0", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        hint = "mend that line. The usual causes are a tab, a pasted code fence, and a line indented unlike the rest"
        why = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UsageError(f"{file.path} is not valid YAML", why, hint=hint) from error
    sections = dict(_pairs(document)) if isinstance(document, yaml.MappingNode) else {}
    if not isinstance(sections.get("dependencies"), yaml.SequenceNode):
        raise UsageError(
            f"{file.path} is not a conda environment",
            "it has no list called `dependencies`",
            hint="`conda env export` writes one",
        )
    return sections


def _pairs(node: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
    if not isinstance(node, yaml.MappingNode):
        raise LineError("this is a list inside the list; indent it like its neighbours")
    return ((str(key.value), value) for key, value in node.value)


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return [item for item in items if item and item.value]
