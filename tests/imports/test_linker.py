"""Which imports the linker calls broken. Wherever this Python can stand for the target, it is asked too."""

import subprocess
import sys
from pathlib import Path

import pytest

from bundler.imports.distribution import ParsedDistribution
from bundler.imports.linker import Linker
from bundler.imports.site import Site
from bundler.imports.verdict import broken_imports
from bundler.target.model import Target

HOST = Target("linux-x86_64", f"3.{sys.version_info.minor}")
LIB = {"lib/__init__.py": "from lib import nn\nhere = 1", "lib/nn.py": "class Linear: ...", "lib/extra.py": ""}
GETATTR = """
def __getattr__(name):
    import warnings
    if name == "old":
        return 1
    elif name in ("older",):
        return 2
    raise AttributeError(name)
"""
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path, target):
        if name == "lib.older" or name.endswith("old"):
            return importlib.util.spec_from_file_location(name, path[0] + "/extra.py")
sys.meta_path.append(Finder)
"""


class Files(dict):
    def names(self):
        return list(self)

    def read(self, name):
        content = self.get(name)
        return content.encode() if isinstance(content, str) else content


def link(wheels, target=HOST):
    distributions = {name: ParsedDistribution(name, Files(files), target) for name, files in wheels.items()}
    return Linker(Site(distributions.values(), target)), distributions


def world(code, lib=None, app=None):
    return {"app": {"app/__init__.py": code, **(app or {})}, "lib": {**LIB, **(lib or {})}}


def missing(wheels, target=HOST):
    fault = link(wheels, target)[0].fault_in("app")
    return fault and fault.missing


def real_error(wheels):
    for files in wheels.values():
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content)
    return subprocess.run([sys.executable, "-BSE", "-c", "import app"], capture_output=True, text=True).stderr


BROKEN = {
    "a module": ("nowhere", world("import nowhere.deeper")),
    "a submodule": ("lib.gone", world("import lib.gone")),
    "a name": ("lib.gone", world("from lib import here, gone")),
    "through a relative import": ("nowhere", world("from . import a", app={"app/a.py": "import nowhere"})),
    "through a parent package": ("nowhere", world("import lib.extra", {"lib/nn.py": "import nowhere"})),
    "in a class": ("nowhere", world("class A:\n    import nowhere")),
    "only reworded": ("nowhere", world("try:\n    import nowhere\nexcept ImportError as e:\n    raise OSError from e")),
    "in the branch taken": ("nowhere", world("import sys\nif sys.version_info < (3,): pass\nelse: import nowhere")),
    "a decorator": ("lib.nn.gone", world("import lib\n@lib.nn.gone\ndef f(): ...")),
    "a base class": ("lib.nn.gone", world("import lib.nn as N\nclass A(N.gone): ...")),
    "a default": (
        "lib.nn.gone",
        world("from lib import nn\nclass A:\n    def f(self,\n        x=nn.gone):\n        x"),
    ),
    "a module passed on": ("lib.nn.gone", world("from .a import nn\nnn.gone", app={"app/a.py": "from lib import nn"})),
    "beyond a star": ("lib.gone", world("from lib import gone", {"lib/__init__.py": "from .nn import *"})),
    "left out of __all__": (
        "lib.b",
        world("from lib import b", {"lib/__init__.py": "from .nn import *", "lib/nn.py": "__all__ = ['a']\na = b = 1"}),
    ),
    "a function's local": ("lib.x", world("from lib import x", {"lib/__init__.py": "def f():\n    x = 1"})),
    "half of a namespace": ("space.b", world("import space.a, space.b", {"space/a.py": ""})),
    "not spelt out by __getattr__": ("lib.gone", world("from lib import gone", {"lib/__init__.py": GETATTR})),
    "gone from Python": ("collections.Mapping", world("from collections import Mapping")),
}

SOUND = {
    "caught": world("try:\n    import nowhere\nexcept ImportError:\n    pass"),
    "suppressed": world("import contextlib\nwith contextlib.suppress(Exception):\n    import nowhere"),
    "a condition of its own": world("import lib\nif not lib.here:\n    import nowhere"),
    "for type checkers": world("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import nowhere"),
    "as a program": world("if __name__ == '__main__':\n    import nowhere"),
    "in a function": world("def f():\n    import nowhere"),
    "in a docstring": world('def f():\n    """\nimport nowhere\n    """'),
    "the main module": world("import __main__\nimport os.path"),
    "a circle": world("from . import a\nb = 1", app={"app/a.py": "import app\nfrom app import a"}),
    "short circuits": world("import lib\nlib.here or lib.a\nlib.b if not lib.here else 0\n[lib.c for _ in ()]"),
    "a lambda": world("import lib\nf = lambda: lib.gone"),
    "postponed annotations": world("from __future__ import annotations\nimport lib\ndef f(x: lib.gone): ..."),
    "rebound": world("import lib\nlib = ''\nlib.upper"),
    "rebound in a class": world("import lib\nclass A:\n    lib = ''\n    lib.upper"),
    "rebound by a star": world("import lib\nfrom .a import *\nlib.upper", app={"app/a.py": "lib = ''"}),
    "a name that hides a submodule": world(
        "from lib import extra\nextra.upper", {"lib/__init__.py": "extra = ''", "lib/extra.py": "import nowhere"}
    ),
    "__getattr__": world("from lib import made", {"lib/__init__.py": "def __getattr__(name):\n    return 1"}),
    "spelt out by __getattr__": world("from lib import old, older", {"lib/__init__.py": GETATTR}),
    "any in __getattr__'s table": world(
        "from lib import made", {"lib/__init__.py": "names = ['made']" + GETATTR.replace('("older",)', "names")}
    ),
    "None from __getattr__": world("from lib import made", {"lib/__init__.py": GETATTR.rpartition("    raise")[0]}),
    "globals()": world("from lib import made", {"lib/__init__.py": "def f():\n    globals()['made'] = 1\nf()"}),
    "global": world("from lib import made", {"lib/__init__.py": "def f():\n    global made\n    made = 1\nf()"}),
    "exec": world("from lib import made", {"lib/__init__.py": "exec('made = 1, 2')"}),
    "a walrus": world("from lib import made", {"lib/__init__.py": "print(made := 1)"}),
    "unpacked": world("from lib import a, b, c", {"lib/__init__.py": "for a, [b, *c] in [(1, [2])]: pass"}),
    "locals()": world("from lib import made", {"lib/__init__.py": "locals().update(made=1)"}),
    "a star from the standard library": world("from lib import join", {"lib/__init__.py": "from os.path import *"}),
    "a module that replaces itself": world(
        "from lib.extra import sep", {"lib/extra.py": "import os, sys\nsys.modules[__name__] = os"}
    ),
    "a module handed to a helper": world(
        "from lib import made",
        {
            "lib/__init__.py": "from .nn import fill\nfill(__name__)",
            "lib/nn.py": "import sys\ndef fill(name):\n    vars(sys.modules[name])['made'] = 1",
        },
    ),
    "patched": world("import lib as L\nif not hasattr(L, 'new'):\n    L.new = 1\nL.new"),
    "patched on one line": world("import lib\nif not hasattr(lib, 'new'): lib.new = 1\nlib.new"),
    "patched in pairs": world("import lib\nlib.a, lib.b = 1, 2\nlib.c = lib.d = 3\nlib.a, lib.b, lib.c, lib.d"),
    "patched in a loop": world("import lib\nfor name in 'ab':\n    setattr(lib, name, 1)\nlib.a"),
    "patched by a guarded import": world(
        "try:\n    from . import shim\nexcept ImportError:\n    pass\nfrom lib import new",
        app={"app/shim.py": "import lib\nlib.new = 1"},
    ),
    "filled by a submodule": world(
        "from lib import made",
        {"lib/__init__.py": "from . import nn", "lib/nn.py": "import sys\nvars(sys.modules['lib']).update(made=1)"},
    ),
    "registered": world("import os, sys\nsys.modules['alias'] = os\nfrom alias import sep"),
    "registered in a loop": world(
        "import lib.extra.os", {"lib/extra.py": "import os, sys\nfor n in ['os']: sys.modules[f'lib.extra.{n}'] = os"}
    ),
    "answered by a finder": world(
        "import lib.old\nfrom lib import older",
        {"lib/__init__.py": "import lib.nn", "lib/nn.py": FINDER},
    ),
    "vendored in a folder with a version": world(
        "from . import util\nutil.setup()\nimport tool.part",
        app={
            "app/util.py": "import sys\ndef setup():\n    sys.path.append('app/vendor/tool-0.2.0')",
            "app/vendor/tool-0.2.0/tool/part.py": "",
        },
    ),
    "vendored": world(
        "import sys\nsys.path.insert(0, __path__[0] + '/third')\nimport tool", app={"app/third/tool.py": ""}
    ),
}


@pytest.mark.parametrize(("name", "wheels"), BROKEN.values(), ids=BROKEN)
def test_what_python_fails_on_is_found(name, wheels):
    assert missing(wheels) == name
    assert name.rpartition(".")[2] in real_error(wheels)


@pytest.mark.parametrize("wheels", SOUND.values(), ids=SOUND)
def test_what_python_imports_raises_no_alarm(wheels):
    assert missing(wheels) is None
    assert real_error(wheels) == ""


@pytest.mark.parametrize(
    "files",
    [
        {"lib/extra.cpython-311-x86_64-linux-gnu.so": b"\x7fELF"},
        {"lib/extra.cp311-win_amd64.pyd": b"MZ", "lib/extra/inner.pyi": ""},
        {"lib/extra.py": "syntax of a ?? later Python"},
        {"lib/extra.py": b"\xff\xfe\x00"},
        {"lib/extra.py": "# coding: unheard-of"},
        {"lib/extra.py": "x = " + "(" * 5000},
        {"lib/extra.py": "x = 1" + " + 1" * 50_000},
        {"lib/extra.py": None},
    ],
)
def test_a_module_that_is_compiled_or_unreadable_may_hold_anything(files):
    assert missing(world("from lib.extra import a\nfrom lib.extra.inner import b", files)) is None


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"# coding: latin-1\r\n# \xe9\r\n"])
def test_source_is_read_as_python_reads_it(start):
    assert missing(world(start + b"def f():\r\n\tnewer ?? syntax\r\n\x0c\r\nimport nowhere\r\n")) == "nowhere"


@pytest.mark.parametrize(
    ("code", "platform", "python", "expected"),
    [
        ("import tomllib", "linux-x86_64", "3.10", "tomllib"),
        ("import tomllib", "linux-x86_64", "3.11", None),
        ("import distutils.util", "linux-x86_64", "3.13t", "distutils"),
        ("import importlib.resources.abc", "linux-x86_64", "3.8", "importlib.resources.abc"),
        ("import fcntl", "windows-x86_64", "3.11", "fcntl"),
        ("import module_of_the_future", "linux-x86_64", "3.99", None),
        ("if sys.platform.startswith('win'): import nowhere", "windows-x86_64", "3.11", "nowhere"),
        ("if sys.platform == 'win32' or os.name == 'nt': import nowhere", "macos-arm64", "3.11", None),
        ("if sys.version_info[:2] <= (3, 9) and True: import nowhere", "linux-x86_64", "3.9", "nowhere"),
        ("if sys.version_info < (3, 11, 4): import nowhere", "linux-x86_64", "3.11", None),
        ("if sys.version_info[:3] != (3, 11, 4): import nowhere", "linux-x86_64", "3.11", None),
        ("import lib\ndef f(x: lib.gone): ...", "linux-x86_64", "3.13", "lib.gone"),
        ("import lib\ndef f(x: lib.gone): ...", "linux-x86_64", "3.14", None),
    ],
)
def test_the_target_decides_conditions_and_the_standard_library(code, platform, python, expected):
    assert missing(world(code), Target(platform, python)) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("torch.compiler.disable", "torch.compiler"),
        ("import torch._six", "torch._six"),
        ("torch.uint16", "torch.uint16"),
        ("torch.jit.script", "torch.jit.script"),
        ("torch.float8_e5m2, torch.uint4", None),
    ],
)
def test_of_the_names_that_torch_makes_at_run_time_only_those_in_the_catalog_are_judged(code, expected):
    torch = {
        "torch/__init__.py": "from torch._C import *\ndef __getattr__(name): ...",
        "torch/_C.so": b"",
        "torch/_C/__init__.pyi": "\nfloat8_e5m2: dtype",
        "torch/_tensor_str.py": "\nfloat8_e4m3fn",
        "torch/jit/__init__.py": "",
    }
    assert missing({**world(f"import torch\n{code}"), "torch": torch}) == expected


def test_a_module_of_torchs_does_not_stand_in_for_the_package_of_the_same_name():
    torch = {
        "torch/__init__.py": "import sys\ndef load(folder):\n    sys.path.insert(0, folder)",
        "torch/utils/tensorboard.py": "import tensorboard",
    }
    assert missing({**world("import torch.utils.tensorboard"), "torch": torch}) == "tensorboard"


@pytest.mark.parametrize(("name", "expected"), [("hf_hub_download", None), ("gone", "huggingface_hub.gone")])
def test_a_lazy_module_that_the_catalog_describes_has_only_the_names_that_it_lists(name, expected):
    hub = {"huggingface_hub/__init__.py": "__all__ = ['hf_hub_download']\ndef __getattr__(name): ..."}
    assert missing({**world(f"from huggingface_hub import {name}"), "huggingface-hub": hub}) == expected


def test_a_name_that_only_the_modules_stub_has_may_come_from_compiled_code():
    assert missing(world("from lib.extra import Made", {"lib/extra.pyi": "\nclass Made: ..."})) is None


def test_a_pth_file_may_supply_what_lies_deeper_in_its_wheel():
    setuptools = {"distutils-precedence.pth": "", "setuptools/_distutils/__init__.py": ""}
    assert missing({**world("import distutils.util"), "setuptools": setuptools}, Target("linux-x86_64", "3.12")) is None


def test_where_two_wheels_install_one_module_either_may_win():
    assert missing({**world("from lib import other"), "fork": {"lib/__init__.py": "other = 1"}}) is None


def test_modules_are_found_in_a_wheels_data_folder():
    assert missing({**world("import moved"), "moved": {"moved-1.data/purelib/moved.py": "import nowhere"}}) == "nowhere"


def test_a_fault_comes_with_the_imports_that_lead_to_it_however_deep():
    chain = {f"app/m{number}.py": f"\nimport app.m{number + 1}" for number in range(1500)}
    linker, _ = link(world("import app.m0", app={**chain, "app/m1500.py": "from lib import gone"}))

    fault = linker.fault_in("app")

    assert (fault.lacking, len(fault.trail)) == ("lib", 1502)
    assert [(place.file, place.line) for place in fault.trail[:2]] == [("app/__init__.py", 1), ("app/m0.py", 2)]


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (["import an_extra", "import another", "", ""], []),
        (["import undeclared"] * 3 + [""], [True] * 3),
        (["from lib import gone", "", "", ""], [True]),
        (["from lib import gone"] + [""] * 9, [False]),
    ],
)
def test_a_lazy_package_is_broken_only_if_enough_of_its_parts_are(codes, expected):
    parts = {f"app/part{number}.py": code for number, code in enumerate(codes)}
    private = {"app/_inner.py": "from lib import gone", "app/testing.py": "from lib import gone"}
    linker, distributions = link(world("", app={**parts, **private}))

    broken = broken_imports(linker, distributions["app"], ["app"], with_parts=True)

    assert [part.is_fatal for part in broken] == expected


@pytest.mark.parametrize(
    ("top", "count", "is_broken"),
    [("class Processor: ...", 2, False), ("class Processor: ...", 9, True), ("__version__ = VERSION = '1'", 2, True)],
)
def test_the_few_parts_beside_a_useful_top_module_may_all_be_optional(top, count, is_broken):
    linker, distributions = link(world(top, app={f"app/part{number}.py": "import nowhere" for number in range(count)}))
    assert bool(broken_imports(linker, distributions["app"], ["app"], with_parts=True)) == is_broken
