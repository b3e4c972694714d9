"""Every reader. A file goes to the first that recognises it."""

from bundler.request.readers.conda_list import CondaListReader
from bundler.request.readers.environment_yml import EnvironmentYmlReader
from bundler.request.readers.pdm_lock import PdmLockReader
from bundler.request.readers.pipfile_lock import PipfileLockReader
from bundler.request.readers.pixi_lock import PixiLockReader
from bundler.request.readers.pixi_manifest import PixiManifestReader
from bundler.request.readers.poetry_lock import PoetryLockReader
from bundler.request.readers.pylock import PylockReader
from bundler.request.readers.pyproject import PyprojectReader
from bundler.request.readers.reader import Reader
from bundler.request.readers.renv_lock import RenvLockReader
from bundler.request.readers.requirements_txt import RequirementsTxtReader
from bundler.request.readers.unsupported import UnsupportedFormatReader
from bundler.request.readers.uv_lock import UvLockReader

READERS: tuple[Reader, ...] = (
    UnsupportedFormatReader(),
    PylockReader(),
    PdmLockReader(),
    PoetryLockReader(),
    UvLockReader(),
    PipfileLockReader(),
    RenvLockReader(),
    PixiLockReader(),
    PixiManifestReader(),
    PyprojectReader(),
    EnvironmentYmlReader(),
    CondaListReader(),
    RequirementsTxtReader(),  # it has no mark of its own, so it takes what is left
)
