"""An sdist gives what its build would, in the same bytes anywhere, or is declined with the reason."""

import base64
import csv
import hashlib
import io
import random
import re
import tarfile
import zipfile
from contextlib import suppress

import pytest

from bundler.archive.wheel import parse_metadata
from bundler.repack import sdist as sdist_module
from bundler.repack.declined import DeclinedError
from tests.fakes.archives import Archive, Link, Runnable, tarred, zipped
from tests.fakes.sdists import pure_sdist
from tests.repack.projects import INIT, PROJECT, PROJECTS, built_by, empty, opened, repacked, script

RICH = PROJECTS["scripts, data files and entry points"]


def reason_for(archive):
    with pytest.raises(DeclinedError) as caught:
        repacked(archive)
    return str(caught.value)


def with_member(**fields):
    """An sdist whose package has one more member, with these fields of a TarInfo."""
    output = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(pure_sdist("lib").data)) as old, tarfile.open(None, "w:gz", output) as new:
        for member in old:
            new.addfile(member, old.extractfile(member))
        odd = tarfile.TarInfo("lib-1.0/lib/odd.py")
        for name, value in fields.items():
            setattr(odd, name, value)
        new.addfile(odd)
    return Archive("lib-1.0.tar.gz", output.getvalue())


@pytest.mark.parametrize("name", PROJECTS)
def test_the_wheel_has_what_a_build_installs(name):
    project = PROJECTS[name]
    wheel = opened(project.sdist)
    installed = [path.removeprefix("lib-1.0.data/") for path in wheel.namelist() if ".dist-info/" not in path]
    assert sorted(installed) == sorted(project.installs)
    assert list(parse_metadata(wheel.read("lib-1.0.dist-info/METADATA")).requires) == project.requires
    entry_points = zipfile.Path(wheel, "lib-1.0.dist-info/entry_points.txt")
    assert (entry_points.read_text() if entry_points.exists() else "") == project.entry_points


def test_the_bytes_never_change_since_locks_hold_their_hash():
    assert (
        hashlib.sha256(repacked(RICH.sdist)).hexdigest()
        == "7a3c78ef07c61e6ac9f525314111ce1f303c7140e544a527891620bfcbfe7da5"
    )


def test_the_archives_kind_and_order_make_no_difference():
    with tarfile.open(fileobj=io.BytesIO(RICH.sdist.data)) as tar:
        members = {member.name: tar.extractfile(member).read() for member in tar.getmembers()[::-1]}
    assert repacked(Archive("lib-1.0.zip", zipped(members))) == repacked(RICH.sdist)


def test_the_record_is_true_and_the_licence_travels():
    wheel = opened(pure_sdist("lib", files={"LICENSE.txt": "Do as you like."}))
    rows = list(csv.reader(wheel.read("lib-1.0.dist-info/RECORD").decode().splitlines()))
    assert [path for path, _, _ in rows] == wheel.namelist()
    for path, digest, size in rows[:-1]:
        assert (
            base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=") == hashlib.sha256(wheel.read(path)).digest()
        )
        assert int(size) == len(wheel.read(path))
    assert wheel.read("lib-1.0.dist-info/licenses/LICENSE.txt") == b"Do as you like."


def test_scripts_get_the_installers_shebang_and_only_data_keeps_its_mode():
    assert opened(RICH.sdist).read("lib-1.0.data/scripts/tool") == b"#!python -u\nprint()\n"
    files = {"PKG-INFO": "Name: lib\nVersion: 1.0\n", INIT: Runnable(""), "lib/run.sh": Runnable("")}
    files |= script("packages=['lib'], package_data={'lib': ['*.sh']}")
    wheel = opened(Archive("lib-1.0.zip", zipped({f"lib-1.0/{path}": content for path, content in files.items()})))
    assert [wheel.getinfo(path).external_attr >> 16 & 0o777 for path in (INIT, "lib/run.sh")] == [0o644, 0o755]


def test_a_field_with_stray_lines_does_not_cut_off_the_requirements():
    pkg_info = (
        "Metadata-Version: 1.0\r\nName: lib\r\nVersion: 1.0\r\nAuthor: A\r\nand B\r\nDescription: a\r\n        b\r\n"
    )
    content = opened(pure_sdist("lib", requires=["a"], files={"PKG-INFO": pkg_info})).read("lib-1.0.dist-info/METADATA")
    assert (parse_metadata(content).supplier, parse_metadata(content).requires) == ("A and B", ("a",))
    assert content.endswith(b"\n\na\nb")


def test_pkg_info_gives_the_requirements_only_where_it_binds_every_wheel():
    files = script("packages=['lib'], install_requires=lib.NEEDS", "import lib")
    files["PKG-INFO"] = "Metadata-Version: 2.2\nName: lib\nVersion: 1.0\nRequires-Dist: a\n"
    assert b"Requires-Dist: a\n" in opened(pure_sdist("lib", files=files)).read("lib-1.0.dist-info/METADATA")
    files["PKG-INFO"] += "Dynamic: Requires-Dist\n"
    assert "install_requires depend on code" in reason_for(pure_sdist("lib", files=files))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("if sys.platform == 'win32': needs.append('a')", "the building machine"),
        ("if sys.version_info < (3, 11): needs += ['a']", "the version of Python"),
        ("needs = ['a'] if os.getenv('CUDA_HOME') else []", "the building machine"),
        ("os.environ['X'] = '1'\nif os.getenv('X'): needs = ['a']", "the building machine"),
        ("if os.path.exists('/usr/local/cuda'): needs = ['a']", "code that would have to be run"),
        ("try: import cv2\nexcept ImportError: needs.append('a')", "what is installed"),
        ("try:\n import cv2\n needs.append('a')\nexcept ImportError: pass", "what is installed"),
        ("try: from typing import Self\nexcept ImportError: needs.append('a')", "what is installed"),
        ("try: unicode\nexcept NameError: needs.append('a')", "code that would have to be run"),
        ("other = needs\nif os.name == 'nt': other.append('a')", "the building machine"),
        ("{'nt': needs}[os.name].append('a')", "the building machine"),
        ("{'nt': needs}.get(os.name, []).append('a')", "the building machine"),
        ("def f():\n if os.name == 'nt': return ['a']\n return []\nneeds = f()", "the building machine"),
        ("def f():\n global needs\n needs = ['a']\nif os.name == 'nt': f()", "the building machine"),
        ("for n in 'ab':\n if os.name == 'nt': break\n needs.append(n)", "the building machine"),
        ("needs = [n for n in 'ab' if os.name == 'nt']", "the building machine"),
        ("os.name == 'nt' and needs.append('a')", "the building machine"),
        ("needs = open('needs.txt').readlines()", "needs.txt, which it lacks"),
        ("f = open('setup.py')\nf.readline()\nneeds = f.readlines()", "code that would have to be run"),
        ("needs = ['%999999999s' % 'a', '{0.__class__}'.format('')]", "code that would have to be run"),
    ],
)
def test_requirements_that_the_files_do_not_settle_are_declined(code, cause):
    files = script("packages=['lib'], install_requires=needs", f"import os, sys\nneeds = []\n{code}")
    assert f"makes install_requires depend on {cause}" in reason_for(pure_sdist("lib", files=files))


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (script("ext_modules=found", "from helper import found"), "code to compile"),
        (script("packages=['lib'], package_data={'': ['*.so']}") | empty("lib/a.so"), "holds compiled code, lib/a.so"),
        (script("cmdclass={'build_py': Mine}", "class Mine: pass"), "replaces the command build_py"),
        (script("options={'bdist_wheel': {'plat_name': 'x'}}"), "sets 'plat_name'"),
        (script("setup_requires=['pbr']"), "its build needs pbr"),
        (script("use_scm_version={'write_to': 'v.py'}"), "writes its version"),
        (script("", "open('lib/v.py', 'w').write('1')"), "writes a file"),
        (script("", "import pathlib; pathlib.Path('a').write_text('1')"), "calls a method write_text"),
        (script("", "from helper import write_version; write_version()"), "calls helper.write_version"),
        (script("", "import subprocess as s; s.run(['make'])"), "calls subprocess.run"),
        (script("", "import setuptools; setuptools.find_packages = None"), "changes setuptools.find_packages"),
        (script("", "import sys; sys.argv.append('--plat-name=x')"), "does not plainly call"),
        (script("", "raise SystemExit('install the other one')"), "stops with an error"),
        (script("", "import sys\nif sys.platform == 'win32': sys.exit()"), "may stop with an error"),
        (script("", "import sys\nif sys.version_info >= (3, 12): sys.exit()"), "stops on some versions"),
        (script("", "import os\nfor _, folders, _ in os.walk('.'): folders.remove('lib')"), "cannot be changed"),
        (script("", "print 'old'"), "not Python 3"),
        ({"lib/__init__.py": "print 'old'"}, "its lib/__init__.py is not Python 3"),
        (script("packages=7"), "of the wrong type"),
        (script("packages=['absent']"), "lacks the folder"),
        (script("install_requires=['-e .']"), "is malformed"),
        (script("install_requires=['a'], entry_points={'a]\\n[b': ['c = d']}"), "are malformed"),
        (script("data_files=[('/etc', ['setup.py'])]"), "'/etc/setup.py', which is not inside"),
        (script("scripts=['../../secret']"), "not inside"),
        (script("") | empty("other/__init__.py"), "which of its packages"),
        (script("include_package_data=True") | empty("MANIFEST.in", "lib/a.bin"), "whether 'lib/a.bin' is installed"),
        ({"PKG-INFO": None}, "lacks PKG-INFO"),
        ({"PKG-INFO": "Name: ../lib\nVersion: 1.0\n"}, "no valid name"),
        ({"setup.cfg": "[install]\ninstall_lib = x\n"}, "sets 'install_lib'"),
        (built_by("maturin", ""), "built by maturin"),
        (built_by("hatchling.build", f"{PROJECT}[tool.hatch.build.hooks.custom]"), "sets 'hooks'"),
        (built_by("poetry.core.masonry.api", "[tool.poetry]\nbuild = 'build.py'"), "build script"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_build_that_does_more_than_copy_files_is_declined(files, reason):
    assert reason in reason_for(pure_sdist("lib", files=files))


@pytest.mark.parametrize(
    "code",
    [
        "a = 'x'\nfor _ in open('setup.py').read(): a = a + a",
        "a = []\na.append(a)\na == a",
        "def f(): f()\nf()",
        "a = list(open('setup.py').read())\nfor _ in a:\n for _ in a:\n  for _ in a:\n   for _ in a: pass",
        "a = " + "[" * 150 + "]" * 150 + " + []" * 20_000,
    ],
    ids=["doubling", "a list in itself", "recursion", "loops", "nesting"],
)
def test_a_script_without_end_is_declined(code, monkeypatch):
    monkeypatch.setattr("bundler.repack.setup_py.values._MOST_STEPS", 20_000)
    assert re.search("too involved|not Python", reason_for(pure_sdist("lib", files=script("", code))))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"name": "lib-1.0/../../x"}, "climbs out"),
        ({"name": "/etc/x"}, "absolute"),
        ({"name": "lib-1.0/a\nb"}, "not plain text"),
        ({"name": "other/x"}, "not all in one folder"),
        ({"name": "lib-1.0/setup.py/x"}, "both a file and a folder"),
        ({"type": tarfile.SYMTYPE, "linkname": "/etc/passwd"}, "is a link to something other"),
        ({"type": tarfile.SYMTYPE, "linkname": "../../../secret"}, "is a link to something other"),
        ({"type": tarfile.LNKTYPE, "linkname": "../secret"}, "climbs out"),
        ({"type": tarfile.FIFOTYPE}, "neither a file nor a folder"),
        ({"pax_headers": {"comment": "x" * 1_000_000}}, "header of absurd size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsafe_member_is_declined(fields, reason):
    assert reason in reason_for(with_member(**fields))


def test_a_link_to_one_of_its_own_files_becomes_a_copy():
    wheel = opened(with_member(type=tarfile.SYMTYPE, linkname="__init__.py"))
    assert wheel.read("lib/odd.py") == wheel.read(INIT)
    assert "is a link" in reason_for(Archive("lib-1.0.zip", zipped({"lib-1.0/a": Link("/etc/passwd")})))


@pytest.mark.parametrize(
    ("limit", "reason"), [("MOST_MEMBERS", "files"), ("MOST_UNPACKED_BYTES", "unpacks to"), ("_MOST_LOOKS", "patterns")]
)
def test_an_archive_past_a_limit_is_declined(limit, reason, monkeypatch):
    monkeypatch.setattr(sdist_module, limit, 2)
    assert reason in reason_for(pure_sdist("lib"))


def test_damaged_archives_and_build_files_give_a_wheel_or_a_reason():
    chance = random.Random(0)
    assert "damaged" in reason_for(Archive("lib-1.0.tar.gz", RICH.sdist.data[:200]))
    assert "damaged" in reason_for(Archive("lib-1.0.zip", tarred({})))
    outcomes = []
    for project in list(PROJECTS.values()) * 20:
        path = chance.choice([path for path, content in project.files.items() if content])
        words = re.split(r"(\w+|'[^']*')", project.files[path])
        words[chance.randrange(1, len(words), 2)] = chance.choice([*words[1::2], "None", "1", "[[]]", "{1: 2}", "b''"])
        with suppress(DeclinedError):
            outcomes.append(opened(pure_sdist("lib", files=project.files | {path: "".join(words)})).testzip())
    assert set(outcomes) == {None}
