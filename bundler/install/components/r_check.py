"""Tests that R torch computes, in an R that is started as the user will start it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from bundler.install.components.rscript import R, last_lines, renviron_line
from bundler.python_env.check import Step
from bundler.system import disk, text

_TENSOR_STEP = "make a tensor in R"
_GPU_STEP = "multiply on the GPU in R"
# torch_is_installed() would not do: it only looks for file names.
_TENSOR = (
    "library(torch); stopifnot(as.numeric(torch_tensor(c(1, 2))$sum()) == 3);"
    "cat('\\nbundle-r package', find.package('torch'), '\\n');"
    "if (exists('cuda_is_available') && cuda_is_available()) cat('\\nbundle-r has a GPU\\n')"
)
_TENSOR_ON_GPU = (
    "library(torch); x <- torch_ones(2, 2, device = 'cuda'); stopifnot(as.numeric(x$mm(x)$sum()$cpu()) == 8)"
)


@dataclass(frozen=True)
class RTorchPaths:
    """Where R torch lies, which the user's R may yet have to be told."""

    library: Path  # that holds the torch package
    prefix: Path | None  # that holds libtorch and lantern, unless the package does

    @property
    def home(self) -> Path:
        return self.prefix or self.library / "torch"


def missing_settings(r: R, places: RTorchPaths) -> dict[str, str]:
    """What must be added to .Renviron."""
    settings = {}
    if places.prefix and not disk.is_same_path(r.torch_home, places.prefix):
        settings["TORCH_HOME"] = places.prefix.as_posix()
    if not any(disk.is_same_path(library, places.library) for library in (r.user_library, *r.libraries)):
        settings["R_LIBS_USER"] = places.library.as_posix()
    return settings


def advice_on(settings: dict[str, str]) -> list[str]:
    return [f"Add this line to ~/.Renviron: {renviron_line(name, value)}" for name, value in settings.items()]


def stale_home(r: R, places: RTorchPaths) -> str | None:
    """Why R torch will not look where the libraries are, if that is so."""
    if not r.torch_home or disk.is_same_path(r.torch_home, places.home):
        return None
    is_in_file = r.renviron.is_file() and "TORCH_HOME" in text.read_text(r.renviron)
    where = f"in {r.renviron}" if is_in_file else "in the environment"
    return f"TORCH_HOME is set {where}, so R torch looks in {r.torch_home} and not in {places.home}"


def check(r: R, places: RTorchPaths, *, gpu_in_doubt: bool = False) -> list[Step]:
    """As R will be once the missing settings are added."""
    settings = missing_settings(r, places)
    run = r.run(_TENSOR, settings)
    stale = None if places.prefix else stale_home(r, places)
    if not run.ok:
        if stale:
            line = renviron_line("TORCH_HOME", places.home.as_posix())
            return [Step(_TENSOR_STEP, "failed", f"{stale}. Unset it, or end ~/.Renviron with {line}")]
        return [Step(_TENSOR_STEP, "failed", _loaders_error(r, places, settings) or " ".join(last_lines(run)))]

    steps = [Step(_TENSOR_STEP, "ok")]
    if stale:
        steps.append(Step("TORCH_HOME", "warning", stale))
    loaded = re.search(r"bundle-r package (.*\S)", text.decode(run.stdout))
    if loaded and not disk.is_same_path(Path(loaded[1]), places.library / "torch"):
        steps.append(Step("R library", "warning", f"R loads {loaded[1]}, and not the torch in {places.library}"))
    if b"bundle-r has a GPU" in run.stdout:
        run = r.run(_TENSOR_ON_GPU, settings)
        failure = Step(_GPU_STEP, "warning" if gpu_in_doubt else "failed", " ".join(last_lines(run)))
        steps.append(Step(_GPU_STEP, "ok") if run.ok else failure)
    return steps


def _loaders_error(r: R, places: RTorchPaths, settings: dict[str, str]) -> str | None:
    """R torch hides why lantern did not load, so ask the loader itself."""
    lantern = next(places.home.glob("lib/*lantern.*"), None)
    if not lantern:
        return f"there is no lantern in {places.home / 'lib'}"
    run = r.run("dyn.load(commandArgs(TRUE))", settings, [lantern])
    return " ".join(last_lines(run)) if not run.ok else None
