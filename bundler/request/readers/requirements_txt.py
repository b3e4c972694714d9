"""pip's requirements files. The requirements on the command line are lines of one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.errors import UsageError
from bundler.net import hashes, urls
from bundler.request.bad_lines import MOST_SHOWN
from bundler.request.inputs import Address, AddressUse
from bundler.request.readers.reader import InputFile, LineError, Reader, Reading, RequirementRole
from bundler.request.readers.requirement_line import existing_path, parse_requirement, with_checked_url

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])\s*=?\s*(.*)")
_SHORT_OPTIONS = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-i": "--index-url",
    "-f": "--find-links",
    "-e": "--editable",
}
_ADDRESS_OPTIONS = {
    "--index-url": AddressUse.MAIN_INDEX,
    "--extra-index-url": AddressUse.EXTRA_INDEX,
    "--find-links": AddressUse.FIND_LINKS,
}
_OPTIONS_WITH_VALUES = {*_SHORT_OPTIONS.values(), *_ADDRESS_OPTIONS}
_OPTIONS_OF_NO_EFFECT = ("--only-binary", "--prefer-binary", "--no-cache-dir", "--use-feature")
_IGNORED_OPTIONS = {
    "--trusted-host": "certificates are always verified; give --cert for a private CA",
    "--no-binary": "published wheels are preferred to building",
}
_OPTIONS = {*_OPTIONS_WITH_VALUES, *_OPTIONS_OF_NO_EFFECT, *_IGNORED_OPTIONS, "--pre", "--require-hashes", "--no-index"}


class RequirementsTxtReader(Reader):
    may_be_empty = True

    def recognises(self, file: InputFile) -> bool:
        return True

    def read(self, file: InputFile, reading: Reading) -> None:
        lines = list(logical_lines(file.content))
        for number, line in lines:
            read_line(line, f"{file.path}:{number}", file.path.parent, file.role, reading)

        problems = reading.inputs.problems
        own_problems = [problem.text for problem in problems if problem.text.startswith(f"{file.path}:")]
        unparsed = [problem for problem in own_problems if "not a requirement" in problem or "looks like" in problem]
        if len(unparsed) > max(MOST_SHOWN, len(lines) / 2):
            problems[:] = [problem for problem in problems if not problem.text.startswith(f"{file.path}:")]
            raise UsageError(
                f"{file.path} is in no format that fetch reads",
                f"as a requirements file, it has {len(own_problems)} bad lines; the first is {own_problems[0]}",
                hint="give a requirements file, pyproject.toml, uv.lock, poetry.lock, Pipfile.lock, pylock.toml, "
                "environment.yml or the output of `conda list --export`",
            )


def logical_lines(content: str) -> Iterator[tuple[int, str]]:
    """Lines with continuations joined and comments gone, each with the number of its first line."""
    # Web pages and word processors leave these in what is copied from them.
    content = re.sub("[\u200b\ufeff]", "", content).replace("\xa0", " ")
    start, pieces = 1, []
    for number, raw_line in enumerate([*content.split("\n"), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", raw_line).rstrip()
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if joined := "".join(pieces).strip():
                yield start, joined
            start, pieces = number + 1, []


def read_line(line: str, origin: str, folder: Path, role: RequirementRole, reading: Reading) -> None:
    """Add one requirement or line of options. Paths in it are relative to *folder*."""
    with reading.catch_errors(origin, line):
        _LineReader(origin, folder, role, reading).read(reading.inputs.expand(line).strip())


@dataclass(frozen=True)
class _LineReader:
    origin: str
    folder: Path
    role: RequirementRole
    reading: Reading

    def read(self, line: str) -> None:
        if line.startswith("-"):
            self._read_options(line)
        else:
            self._read_requirement(line)

    def _read_requirement(self, line: str) -> None:
        spelled, *options = re.split(r"\s+(?=--[a-z]|-[fi]\s)", line)
        stated_hashes = []
        for option in options:
            if option.startswith("--hash"):
                stated_hashes.append(re.sub(r"--hash[=\s]*", "", option).strip("\"'"))
            else:
                self._read_options(option)  # as copied from pytorch.org: the index on the same line as the packages
        allowed = hashes.any_of(stated_hashes, "the line")

        requirement = parse_requirement(spelled, self.origin)
        requirement = with_checked_url(requirement, self.folder, self.reading)
        self.reading.add(replace(requirement, hashes=allowed), self.role)
        if requirement.url and requirement.url.startswith("file:") and urls.local_path(requirement.url).is_dir():
            self.reading.inputs.projects.append(urls.local_path(requirement.url))

    def _read_options(self, line: str) -> None:
        match = _OPTION.fullmatch(line)
        name, rest = (_full_name(match[1]), match[2]) if match else (line, "")
        if re.search(r";\s*\w", rest) and name != "--editable":
            raise LineError("option lines take no markers; remove it, and put it on the requirements that need it")
        value, *further_options = re.split(r"(?:^|\s+)(?=--[a-z]|-[rcif]\s)", rest, maxsplit=1)
        value = value.strip("\"'")
        if (not value and name in _OPTIONS_WITH_VALUES) or "\0" in value:
            raise LineError("it needs a value; add one")
        self._apply(name, value)
        for options in further_options:
            self._read_options(options)

    def _apply(self, name: str, value: str) -> None:
        inputs = self.reading.inputs
        if name == "--requirement":
            self._include(value, self.role)
        elif name == "--constraint":
            is_for_builds = self.role is RequirementRole.BUILD_CONSTRAINT
            self._include(value, self.role if is_for_builds else RequirementRole.CONSTRAINT)
        elif name in _ADDRESS_OPTIONS:
            self._add_address(value, _ADDRESS_OPTIONS[name])
        elif name == "--editable":
            self._read_editable(value)
        elif name == "--pre":
            inputs.pre = True
        elif name == "--require-hashes":
            inputs.require_hashes = True
        elif name == "--no-index":
            inputs.no_index = True
        elif name in _IGNORED_OPTIONS:
            inputs.remarks.append(f"ignored {name}: {_IGNORED_OPTIONS[name]}")
        elif name not in _OPTIONS_OF_NO_EFFECT:
            raise LineError(f"{name} is not an option of requirement files; remove it")

    def _read_editable(self, line: str) -> None:
        name = parse_requirement(line, self.origin).name
        if not (self.reading.may_build or name in self.reading.overridden):
            words = "an editable install cannot travel; remove it, or add --build-sdists to carry a wheel of it"
            raise LineError(words, name, is_source=True)
        self._read_requirement(line)

    def _include(self, location: str, role: RequirementRole) -> None:
        if urls.is_remote(location):
            raise LineError("a file cannot be included by URL; download it and name the copy")
        self.reading.read(existing_path(location, self.folder) or self.folder / location, role)

    def _add_address(self, location: str, use: AddressUse) -> None:
        path = None if urls.is_remote(location) else existing_path(location, self.folder)
        address = Address(path.absolute().as_uri() if path else urls.check_url(location), use, self.origin)
        if use is AddressUse.MAIN_INDEX:
            self.reading.inputs.addresses.insert(0, address)  # for pip, the last one counts
        else:
            self.reading.inputs.addresses.append(address)


def _full_name(option: str) -> str:
    """pip takes any beginning of an option's name that fits only one."""
    if option in _SHORT_OPTIONS:
        return _SHORT_OPTIONS[option]
    if option == "--pypi-url":
        return "--index-url"
    fitting = [name for name in _OPTIONS if name.startswith(option)]
    return fitting[0] if len(fitting) == 1 else option
