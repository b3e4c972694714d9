from pathlib import Path

from tests.fakes.archives import wheel


def test_a_script_runs_from_its_own_folder_in_the_activated_environment(pypi, fetch, bundle):
    pypi.add(wheel("app", scripts=["app-tool = app:main"]))
    fetch("none", "app")
    bundle("install", "b", "--venv", "v")
    Path("work").mkdir()
    Path("work/beside.py").touch()
    Path("work/job.py").write_text("import app, beside, shutil\nassert shutil.which('app-tool')\nopen('data.csv')")
    check = ["check", "--venv", "v", "--script"]

    assert "No such file or directory: 'data.csv'" in bundle(*check, "work/job.py", code=1).err
    Path("work/data.csv").touch()
    assert bundle(*check, "work/job.py").out.splitlines()[-1].split() == ["ok", "run", "job.py"]
    assert "is not a file" in bundle(*check, "typo.py", code=2).err
