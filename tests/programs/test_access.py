"""The environment's Python finds the carried programs with no activation, and the machine's own stay as they are."""

import os
import sys
from pathlib import Path

import pytest

from bundler.install.components import cuda_home
from bundler.install.receipt import ReceiptEntry
from tests.fakes.archives import wheel
from tests.fakes.conda import command
from tests.helpers import notes, python_in, shell, site_of, snapshot, versions

pytestmark = pytest.mark.system


def from_python(script, venv="v", **variables):
    """What a shell prints that the environment's Python starts, with as few variables as cron sets."""
    variables.setdefault("PATH", f"{Path('own').absolute()}:{Path(sys.executable).parent}:{os.defpath}")
    code = "import os, sys; os.system(sys.argv[1])"
    return shell(python_in(venv), "-I", "-B", "-c", code, script, env=variables).out.split()


def on_the_machine(*names):
    Path("own").mkdir()
    for name in names:
        Path("own", name).write_text("#!/bin/sh\necho own\n")
        Path("own", name).chmod(0o755)


def test_what_was_named_comes_first_and_what_it_depends_on_last(carry, channel, bundle):
    channel.add("helpers", "1.0", command("common", "carried") | command("rare", "carried"))
    channel.add("tool", "1.0", command("tool", "carried; common"), ["helpers"])
    on_the_machine("tool", "common")
    carry("tool")

    bundle("install", "b", "--venv", "my env", "--no-check")

    assert from_python("tool; common; rare", "my env") == ["carried", "carried", "own", "carried"]


def test_a_cache_that_a_program_keeps_in_its_prefix_is_no_change(carry, channel, bundle):
    channel.add("tool", "1.0", command("tool", "carried"))
    carry("tool")
    bundle("install", "b", "--venv", "v", "--no-check")
    Path("v/programs/var/cache/fontconfig").mkdir(parents=True)
    Path("v/programs/var/cache/fontconfig/fonts.cache-9").touch()

    bundle("status", "--venv", "v")
    Path("v/programs/bin/stranger").touch()
    assert "stranger" in bundle("status", "--venv", "v", code=5).err


def test_a_program_has_all_the_variables_and_python_only_those_of_what_was_named(carry, channel, bundle):
    channel.add("helpers", "1.0", {"etc/conda/activate.d/helpers.sh": "export CATALOG=deep"})
    states_one = {"etc/conda/env_vars.d/tool.json": '{"tool_data": "it\'s$(text)"}'}
    channel.add("tool", "1.0", command("tool", "$TOOL_DATA $CATALOG") | states_one, ["helpers"])
    carry("tool")
    bundle("install", "b", "--venv", "v", "--no-check")

    script = "tool; echo $TOOL_DATA ${CATALOG-unset} ${LD_LIBRARY_PATH-unset}"
    assert from_python(script) == ["it's$(text)", "deep", "it's$(text)", "unset", "unset"]
    assert from_python("tool", TOOL_DATA="mine") == ["mine", "deep"]


def test_commands_follow_the_programs_through_bundles_repairs_and_rollbacks(carry, channel, bundle):
    channel.add("one", "1.0", command("one", "1"))
    channel.add("two", "1.0", command("two", "2"))
    on_the_machine("one", "two")
    carry("one"), carry("two", o="c")
    bundle("install", "b", "--venv", "v", "--no-check")
    first = snapshot("v", state=False)

    bundle("install", "c", "--venv", "v", "--no-check")
    assert from_python("one; two") == ["1", "2"]
    bundle("rollback", "--venv", "v")
    assert snapshot("v", state=False) == first

    bundle("install", "c", "--venv", "v", "--no-check", "--exact")
    assert from_python("one; two") == ["own", "2"]
    Path("v/share/bundle/tools/bin/two").unlink()
    bundle("status", "--venv", "v", code=5)
    bundle("install", "c", "--venv", "v", "--no-check")
    assert from_python("two") == ["2"]


def test_a_rehearsal_adds_what_the_job_runs_and_a_lock_and_an_update_keep_it(fetch, pypi, channel, bundle):
    pypi.add(wheel("app"), wheel("more"))
    channel.add("poppler", "25.1", command("pdftotext", "text"))
    channel.add("tesseract", "5.5", command("tesseract", "words"))
    job = "import os, subprocess\nsubprocess.run(['pdftotext'], check=True)\nassert not os.system('tesseract')\n"
    Path("job.py").write_text(job)
    mirror = ["--conda-channel", channel.url]

    base = fetch("none", "app", "--rehearse-script", "job.py", *mirror, o="base").json

    assert sorted(versions(base)) == ["app", "micromamba", "poppler", "tesseract"]
    assert "carried poppler, for pdftotext, from conda-forge: `run job.py` fails without it" in notes(base)
    assert "tesseract: `run job.py` fails without it" in base["rehearsals"][0]["changes"]
    assert fetch("--locked", "base", *mirror, o="again").json["id"] == base["id"]
    fetch("more", "--base", "base", *mirror)
    bundle("install", "b", "--base", "base", "--venv", "v")
    assert from_python("pdftotext; tesseract") == ["text", "words"]
    assert shell("sh", "-c", ". v/bin/activate; tesseract; echo ${LD_LIBRARY_PATH-}").out.split() == ["words"]


def test_a_dependency_that_is_named_later_comes_first_from_then_on(carry, channel, bundle):
    channel.add("helpers", "1.0", command("common", "carried"))
    channel.add("tool", "1.0", depends=["helpers"])
    on_the_machine("common")
    carry("tool", o="base"), carry("helpers", flags=["--base", "base"])

    bundle("install", "base", "--venv", "v", "--no-check")
    bundle("install", "b", "--venv", "v", "--no-check")

    assert from_python("common") == ["carried"]


def test_dropping_the_last_program_gives_the_machines_own_back(fetch, pypi, channel, bundle):
    pypi.add(wheel("app"))
    channel.add("tesseract", "5.5", command("tesseract", "carried"))
    on_the_machine("tesseract")
    Path("job.py").write_text("import subprocess; subprocess.run(['tesseract'])")
    fetch("none", "app", "--rehearse-script", "job.py", "--conda-channel", channel.url, o="base")
    bundle("install", "base", "--venv", "v", "--no-check")

    fetch("--base", "base", "--drop", "tesseract")
    bundle("install", "b", "--venv", "v", "--no-check")

    assert from_python("tesseract") == ["own"]
    assert not list(site_of("v").glob("_bundle_programs*"))
    bundle("status", "--venv", "v")


def test_cuda_home_has_condas_files_and_then_the_wheels_under_names_that_the_linker_finds(tmp_path):
    for name in ("include/cuda_runtime.h", "lib/libcudart.so"):
        Path("programs/targets/x86_64-linux", name).parent.mkdir(parents=True)
        Path("programs/targets/x86_64-linux", name).touch()
    files = ["include/cuda_runtime.h", "include/crt/a.h", "include/__init__.py", "lib/libcublas.so.13", "bin/x"]
    entry = ReceiptEntry("1", "", folder="site", files={f"nvidia/cu13/{name}": "" for name in files})

    cuda_home.link(tmp_path / "home", tmp_path / "programs", tmp_path, {"wheel nvidia-cublas": entry})

    links = {name: to.removeprefix(f"-> {tmp_path}/") for name, to in snapshot("home").items() if to != "folder"}
    assert links == {
        "include/crt": "site/nvidia/cu13/include/crt",
        "include/cuda_runtime.h": "programs/targets/x86_64-linux/include/cuda_runtime.h",
        "lib64/libcublas.so": "site/nvidia/cu13/lib/libcublas.so.13",
        "lib64/libcublas.so.13": "site/nvidia/cu13/lib/libcublas.so.13",
        "lib64/libcudart.so": "programs/targets/x86_64-linux/lib/libcudart.so",
        "nvvm": "programs/nvvm",
    }
