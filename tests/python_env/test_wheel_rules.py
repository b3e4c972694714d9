import io
import zipfile

import pytest

from bundler.errors import IntegrityError
from bundler.python_env.wheel_rules import entry_points, require_installable
from tests.fakes.archives import Archive, wheel, zipped

VERSION_1 = "Wheel-Version: 1.0\n"


@pytest.mark.parametrize(
    ("stated", "scripts"),
    [
        ("[plugins]\nsame = a:b\nsame = c:d\n", {}),
        ("[plugins]\nodd = no module at all\n[plugins]\n[gui_scripts]\nview = a:b [qt]\n", {"view": "a"}),
        ("[console_scripts]\nrun = a:b\n# a comment\n\nrun = c:d\n", {"run": "c"}),
        ("  [console_scripts]\r\n    One=a:b\r\n[console_scripts]\r\none = c.d:e.f\r\n", {"One": "a", "one": "c.d"}),
    ],
)
def test_entry_points_that_pip_takes_are_taken(stated, scripts):
    assert {script.name: script.module for script in entry_points("app.whl", stated)} == scripts


@pytest.mark.parametrize(
    ("member", "wheel_file", "stated", "words"),
    [
        ("app.py", "Wheel-Version: 2.0\n", "", "Wheel-Version: 2.0"),
        ("app.py", "Wheel-Version: 10\n", "", "Wheel-Version: 10"),
        ("app.py", VERSION_1, "[console_scripts]\nrun = app\n", "malformed"),
        ("app.py", VERSION_1, "[console_scripts]\npython3 = app:main\n", "own python3"),
        ("app-1.data/scripts/python", VERSION_1, "", "environment's own files"),
        ("app-1.data/data/.bundler/receipt.json", VERSION_1, "", "environment's own files"),
        ("app-1.data/data/pyvenv.cfg", VERSION_1, "", "environment's own files"),
    ],
)
def test_a_wheel_that_cannot_be_installed_is_refused(member, wheel_file, stated, words):
    with pytest.raises(IntegrityError, match=words):
        require_installable("app.whl", [member], wheel_file, stated)


@pytest.mark.parametrize(("version", "code"), [("1.9", 0), ("2.0", 5)])
def test_fetch_refuses_a_newer_wheel_format_before_the_trip(pypi, fetch, version, code):
    sound = wheel("app")
    with zipfile.ZipFile(io.BytesIO(sound.data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["app-1.0.dist-info/WHEEL"] = f"Wheel-Version: {version}\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    pypi.add(Archive(sound.filename, zipped(members), sound.metadata))
    assert ("Wheel-Version" in fetch("none", "app", code=code).err) == bool(code)
