"""What Linux libraries need of a system, read from their ELF headers: an archive has no tag to say it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.errors import MisfitError
from bundler.system import text
from bundler.target.model import Needs, Target

_CPUS = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
# What every glibc system has, and what a GPU's driver brings.
_ALWAYS_THERE = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|util|resolv|z|gcc_s|stdc\+\+|R|cuda|nvidia-ml))\.so.*")
_EXECUTABLE_STACK_ENDS = "2.41"


@dataclass(frozen=True)
class Library:
    name: str
    cpu: str
    needed: tuple[str, ...]
    glibc: str | None
    glibcxx: str | None
    abi: str | None  # cxx11 or pre-cxx11, where its symbols show which
    executable_stack: bool


def _read(path: Path) -> Library | None:
    # Imported here, since it is slow to load and most fetches never need it.
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection

    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return None
        try:
            elf = ELFFile(file)
            dynamic, wanted, strings = map(elf.get_section_by_name, (".dynamic", ".gnu.version_r", ".dynstr"))
            if not isinstance(dynamic, DynamicSection) or elf["e_machine"] in ("EM_CUDA", "EM_AMDGPU"):
                return None
            needed = tuple(vars(tag)["needed"] for tag in dynamic.iter_tags("DT_NEEDED"))
            rows = wanted.iter_versions() if isinstance(wanted, GNUVerNeedSection) else ()
            versions = [version.name.partition("_") for _, group in rows for version in group]
            symbols = strings.data() if strings else b""
            stack = any(segment["p_flags"] & 1 for segment in elf.iter_segments("PT_GNU_STACK"))
        except ELFError:
            return None

    def newest(family: str) -> str | None:
        return max(
            (number for name, _, number in versions if name == family and number[:1].isdigit()),
            key=text.numbers,
            default=None,
        )

    abi = "cxx11" if b"NSt7__cxx11" in symbols else "pre-cxx11" if b"_ZNSs" in symbols else None
    return Library(
        path.name,
        _CPUS.get(elf["e_machine"], str(elf["e_machine"])),
        needed,
        newest("GLIBC"),
        newest("GLIBCXX"),
        abi,
        stack,
    )


def libraries(folder: Path) -> list[Library]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    return list(filter(None, map(_read, paths)))


def unmet(found: Sequence[Library], present: set[str]) -> list[str]:
    """The libraries that these link to, and that neither travel with them nor come with every system."""
    return sorted(
        {name for each in found for name in each.needed if name not in present and not _ALWAYS_THERE.fullmatch(name)}
    )


def require_loadable(
    what: str, found: Sequence[Library], target: Target, needs: Needs, hint: str, *, dlopen: bool = True
) -> Needs:
    """Refuse libraries that the target cannot load. Return *needs*, raised to what they ask."""
    if foreign := next((each for each in found if each.cpu != target.cpu), None):
        why = f"{foreign.name} is for {foreign.cpu}; the target is {target.cpu}"
        raise MisfitError(f"{what} is for another CPU", why, hint="check --platform, or build it for that CPU")
    reasons = []
    floors = {}
    for key, label in (("glibc", "GLIBC"), ("glibcxx", "GLIBCXX")):
        worst = max(
            (each for each in found if getattr(each, key)),
            key=lambda each: text.numbers(getattr(each, key)),
            default=None,
        )
        floors[key] = max(
            filter(None, [getattr(needs, key), getattr(worst, key, None)]), key=text.numbers, default=None
        )
        if worst and getattr(target, key) and text.numbers(getattr(worst, key)) > text.numbers(getattr(target, key)):
            reasons.append(f"{worst.name} needs {label}_{getattr(worst, key)}; the target has {getattr(target, key)}")
    stack = next((each for each in found if each.executable_stack and dlopen), None)
    if stack and text.numbers(target.glibc or "") >= text.numbers(_EXECUTABLE_STACK_ENDS):
        reasons.append(
            f"{stack.name} asks for an executable stack, which glibc refuses from {_EXECUTABLE_STACK_ENDS} on"
        )
    if reasons:
        raise MisfitError(f"{what} will not load on the target", *reasons, hint=hint)
    below = _EXECUTABLE_STACK_ENDS if stack else needs.glibc_below
    return replace(needs, glibc=floors["glibc"], glibcxx=floors["glibcxx"], glibc_below=below)
