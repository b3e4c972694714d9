"""Small projects, each with what its build installs. The real tests build the same ones with the real back ends."""

import io
import tempfile
import zipfile
from dataclasses import dataclass, field

from bundler.repack.sdist import Sdist
from bundler.repack.wheel import repack
from tests.fakes.sdists import pure_sdist, setup_py

NAMED = "name='lib', version='1.0'"
INIT = "lib/__init__.py"
PROJECT = "[project]\nname = 'lib'\nversion = '1.0'\ndescription = 'A library'\n"


def repacked(archive):
    output = io.BytesIO()
    with tempfile.TemporaryFile() as scratch:
        repack(Sdist(io.BytesIO(archive.data), archive.filename, scratch), output)
    return output.getvalue()


def opened(archive):
    return zipfile.ZipFile(io.BytesIO(repacked(archive)))


def script(arguments, before=""):
    return {"setup.py": setup_py(f"{NAMED}, {arguments}", before)}


def built_by(backend, settings):
    return {
        "setup.py": None,
        "pyproject.toml": f"[build-system]\nrequires = []\nbuild-backend = '{backend}'\n{settings}",
    }


def empty(*paths):
    return dict.fromkeys(paths, "")


@dataclass
class Project:
    files: dict
    installs: list = field(default_factory=lambda: [INIT])
    requires: list = field(default_factory=list)
    entry_points: str = ""

    @property
    def sdist(self):
        return pure_sdist("lib", files=self.files)


PROJECTS = {
    "packages are found, less those excluded": Project(
        script("packages=find_packages(exclude=['tests'])")
        | empty("lib/a/__init__.py", "lib/loose/x.py", "lib/.hidden.py", "tests/__init__.py", "tests/b/__init__.py"),
        [INIT, "lib/a/__init__.py", "tests/b/__init__.py"],
    ),
    "packages and modules lie in other folders": Project(
        script("packages=['a', 'b.c'], py_modules=['m', 'absent'], package_dir={'': 'src', 'b': 'other'}")
        | empty("src/a/x.py", "other/c/y.py", "other/z.py", "src/m.py"),
        ["a/x.py", "b/c/y.py", "m.py"],
    ),
    "a src folder is discovered": Project(script("") | empty("src/a/b/x.py", "src/m.py"), ["a/b/x.py", "m.py"]),
    "the one package at the top is discovered": Project(script("") | empty("docs/conf.py", "tests/x.py", "m.py")),
    "package data goes by patterns": Project(
        script(
            "packages=['lib'], package_data={'': ['*.txt'], 'lib': ['d/**/*.json']},"
            " exclude_package_data={'lib': ['no.*']}"
        )
        | empty("lib/a.txt", "lib/no.txt", "lib/d/e/f.json", "lib/d/g.json", "lib/d/h.txt", "lib/py.typed"),
        [INIT, "lib/a.txt", "lib/d/e/f.json", "lib/d/g.json", "lib/py.typed"],
    ),
    "package data goes by the list in egg-info": Project(
        script("packages=['lib'], include_package_data=True")
        | {"lib.egg-info/SOURCES.txt": "README\nlib/d/a.bin\nlib/d/b.py\nlib/gone\n"}
        | empty("README", "lib/d/a.bin", "lib/d/b.py", "lib/unlisted"),
        [INIT, "lib/d/a.bin", "lib/d/b.py"],
    ),
    "scripts, data files and entry points": Project(
        script(
            "packages=['lib'], scripts=glob('bin/*'), data_files=[('share/lib', ['doc/a.1']), 'b'],"
            " entry_points='[console_scripts]\\n  run = lib:main'",
            "from glob import glob",
        )
        | {"bin/tool": "#!/usr/bin/env python3 -u\r\nprint()\r\n", "bin/shell": "#!/bin/sh\n"}
        | empty("doc/a.1", "b"),
        [INIT, "data/b", "data/share/lib/a.1", "scripts/shell", "scripts/tool"],
        entry_points="[console_scripts]\nrun = lib:main\n",
    ),
    "requirements are read from a file": Project(
        script(
            "packages=['lib'], install_requires=list(read('requirements.txt')), long_description=about['__doc__']",
            "import re\nfrom pathlib import Path\nabout = {}\nexec(open('lib/about.py').read(), about)\n"
            "number = re.search('[0-9]', open('lib/about.py').read()).group(0)\n"
            "def read(name):\n"
            "    for line in (Path(__file__).parent / name).read_text().splitlines():\n"
            "        if line.startswith('-r '):\n"
            "            yield from read(line.split()[1])\n"
            "        elif line:\n"
            "            yield line\n",
        )
        | {"requirements.txt": "a>=1  # why\r\n\r\n-r more.txt\r\n", "more.txt": "# none\nb\n"}
        | {"lib/about.py": "__doc__ = 'one 1'"},
        [INIT, "lib/about.py"],
        ["a>=1", "b"],
    ),
    "extras carry their markers": Project(
        script(
            """packages=['lib'], extras_require={':os_name=="nt"': 'a', 'G_pu': ['b; os_name=="a" or os_name=="nt"']}"""
        ),
        requires=['a ; (os_name=="nt")', 'b ; (os_name=="a" or os_name=="nt") and extra == "g-pu"'],
    ),
    "what holds for every Python 3 and an ordinary build is followed": Project(
        script(
            "**options",
            "import os, sys\nneeds = ['a']\nsame = needs\noptions = dict(packages=['lib'], install_requires=needs)\n"
            "if sys.version_info[0] == 2 or sys.version_info < (3, 4): needs.append('old')\n"
            "else: same += ['new']\n"
            "if os.getenv('LIB_NIGHTLY') or 'LIB_CUDA' in os.environ: needs.append('asked')\n"
            "if sys.argv[-1] == 'publish': os.system('upload'); sys.exit()\n"
            "try: import argparse\nexcept ImportError: needs.append('argparse')\n"
            "try: import pypandoc; options['description'] = 'a'\nexcept ImportError: options['description'] = 'b'\n",
        ),
        requires=["a", "new"],
    ),
    "a command that no build runs": Project(
        script(
            "packages=['lib'], cmdclass={'upload': Upload}", "import setuptools\nclass Upload(setuptools.Command): pass"
        )
    ),
    "setup.cfg gives what setup.py does not": Project(
        script("install_requires=['a']")
        | {
            "setup.cfg": "[options]\npackages = find:\npackage_dir =\n  =src\ninstall_requires = lost\n"
            "[options.packages.find]\nwhere = src\n[options.package_data]\n* = *.txt, *.md\n"
            "[options.entry_points]\nconsole_scripts =\n  Run = p:main\n[bdist_wheel]\nuniversal = 1\n"
        }
        | empty("src/p/__init__.py", "src/p/a.md"),
        ["p/__init__.py", "p/a.md"],
        ["a"],
        "[console_scripts]\nRun = p:main\n",
    ),
    "setuptools with pyproject.toml": Project(
        built_by(
            "setuptools.build_meta",
            f"{PROJECT}dynamic = ['dependencies']\nscripts = {{run = 'lib:main'}}\n[tool.setuptools]\n"
            "packages.find.include = ['lib*']\ndynamic.dependencies.file = 'needs.txt'\n",
        )
        | {"needs.txt": "# one\na\n"}
        | empty("lib/loose/x.py", "other/x.py"),
        [INIT, "lib/loose/x.py"],
        ["a"],
        "[console_scripts]\nrun = lib:main\n",
    ),
    "flit": Project(
        built_by("flit_core.buildapi", f"{PROJECT}dependencies = ['a']") | empty("lib/d/a.bin", "lib/x.pyc"),
        [INIT, "lib/d/a.bin"],
        ["a"],
    ),
    "hatchling": Project(
        built_by("hatchling.build", f"{PROJECT}[tool.hatch.build.targets.wheel]\npackages = ['src/p']")
        | empty("src/p/a.bin", "src/q/b.py"),
        ["p/a.bin"],
    ),
    "Poetry": Project(
        built_by(
            "poetry.core.masonry.api",
            "[tool.poetry]\nname = 'lib'\nversion = '1.0'\npackages = [{include = 'p', from = 'src'}]\n"
            "exclude = ['src/p/no']\nscripts = {run = 'p:main'}\ndependencies = {a = '>=1'}\n",
        )
        | {"PKG-INFO": "Metadata-Version: 2.1\nName: lib\nVersion: 1.0\nRequires-Dist: a (>=1)\n"}
        | empty("src/p/__init__.py", "src/p/no/x.py"),
        ["p/__init__.py"],
        ["a (>=1)"],
        "[console_scripts]\nrun = p:main\n",
    ),
}
