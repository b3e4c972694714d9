"""The offline side of each component."""

from __future__ import annotations

from bundler.install.components.added import AddedFoldersInstaller, AddedInstaller
from bundler.install.components.job import JobInstaller
from bundler.install.components.layer import LayerInstaller
from bundler.install.components.libtorch import LibtorchInstaller
from bundler.install.components.models import ModelsInstaller
from bundler.install.components.program_access import ProgramAccessInstaller
from bundler.install.components.programs import ProgramsInstaller
from bundler.install.components.r import RInstaller
from bundler.install.components.replay import ReplayInstaller
from bundler.install.components.source import SourceInstaller
from bundler.install.components.venv import VenvInstaller
from bundler.install.components.wheels import WheelsInstaller
from bundler.install.installer import AnyInstaller

# One that provides something comes before those that use it.
INSTALLERS: tuple[type[AnyInstaller], ...] = (
    ProgramsInstaller,
    VenvInstaller,
    SourceInstaller,
    WheelsInstaller,
    ProgramAccessInstaller,
    ModelsInstaller,
    ReplayInstaller,
    JobInstaller,
    LayerInstaller,  # after all that goes into the venv, since it fills in what those leave
    LibtorchInstaller,
    RInstaller,
    AddedFoldersInstaller,
    AddedInstaller,
)
