"""The main job, on the real 2.3 GB."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.helpers import AIR_GAP, LINUX, evaluate, python_in, shell, site_of, snapshot

pytestmark = pytest.mark.real
MODEL = """
import torch, transformers
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=2, n_embd=32, n_head=2)).eval()
print(tuple(model.generate(torch.tensor([[1, 2, 3]]), min_length=8, max_length=8, pad_token_id=0).shape))
"""


def test_it_crosses_installs_offline_and_takes_updates(fetch):
    fetch("cu117", *LINUX)
    shutil.move("b", "moved")
    shell("sha256sum", "-c", "SHA256SUMS", cwd="moved")
    outcome = shell(*AIR_GAP, sys.executable, "-S", "moved/install.pyz", "--venv", "v", "--json").json
    assert [step["name"] for step in outcome["check"] if step["status"] != "ok"] in ([], ["GPU kernel"])
    assert len(outcome["check"]) == 7
    assert evaluate("v", "import torch, torch.utils.cpp_extension; print(torch.__version__)") == "2.0.1+cu117"
    shell(sys.executable, "-m", "pip", "--python", python_in("v"), "check")

    fetch("six", "--base", "moved", o="small")
    assert sum(path.stat().st_size for path in Path("small/wheels").iterdir()) < 20_000
    fetch("transformers", "--base", "small", o="models")
    for update in ("small", "models"):
        shell(*AIR_GAP, sys.executable, "-S", f"{update}/install.pyz", "--venv", "v", "--no-check")
    assert evaluate("v", MODEL) == "(1, 8)"


def test_it_is_updated_found_edited_and_rolled_back_and_computes_at_each_step(fetch):
    def offline(*words, code=0):
        return shell(*AIR_GAP, sys.executable, "-S", *words, "--venv", "v", "--json", code=code).json

    def computes_with():
        return evaluate("v", "import numpy, torch; print(torch.ones(3).sum().numpy(), numpy.__version__)")

    fetch("cu117", "torch", "numpy==1.26.4", *LINUX)
    fetch("numpy==1.24.4", "--base", "b", o="update")
    offline("b/install.pyz", "--no-check")
    assert computes_with() == "3.0 1.26.4"
    assert shell("sh", "-c", ". v/bin/activate; pip --version").out.split()[3].startswith(os.path.abspath("v"))

    offline("update/install.pyz", "--no-check")
    assert computes_with() == "3.0 1.24.4"
    shutil.copy("b/install.pyz", "install.pyz")
    shutil.rmtree("b")
    shutil.rmtree("update")

    module = site_of("v") / "torch/nn/modules/batchnorm.py"
    original = module.read_bytes()
    module.write_bytes(original.replace(b"1e-5", b"1e-2"))
    (difference,) = offline("install.pyz", "status", code=5)["differences"]
    assert (Path(difference["path"]).name, difference["kind"]) == ("batchnorm.py", "changed")
    assert computes_with() == "3.0 1.24.4"
    assert "batchnorm.py was changed" in offline("install.pyz", "rollback", code=5)["error"]["why"][0]

    module.write_bytes(original)
    offline("install.pyz", "rollback")
    assert computes_with() == "3.0 1.26.4"
    assert offline("install.pyz", "status")["ok"]


def test_plain_pip_installs_the_folder(fetch):
    fetch("cu117", *LINUX)
    shell(sys.executable, "-m", "venv", "v")
    shell(*AIR_GAP, python_in("v"), "-m", "pip", "install", "--no-compile", "-r", "b/requirements.txt")
    assert evaluate("v", "import torch; print(torch.ones(1).numpy())") == "[1.]"


@pytest.mark.system
def test_signed_encrypted_and_split_it_crosses_fat32(fetch, bundle, ssh_key, monkeypatch):
    key, public = ssh_key()
    fetch("cu117", *LINUX)
    bundle("sign", "b", "--key", key)
    secret = bundle("pack", "b", "-o", "out/p.zip", "--encrypt", "--split", "700M", "--key", key, "--json").json[
        "passphrase"
    ]
    shell("mkfs.fat", "-F", "32", "-C", "stick.img", 2_600_000)
    shell("mcopy", "-i", "stick.img", *Path("out").iterdir(), "::")
    shutil.rmtree("out")
    Path("in").mkdir()
    shell("mcopy", "-i", "stick.img", "::*", "in")
    os.unlink("stick.img")
    shell("7zz", "x", f"-p{secret}", "-oextracted", "in/p.zip.001")
    assert snapshot("extracted/p") == snapshot("b")
    shutil.rmtree("extracted")
    monkeypatch.setenv("BUNDLE_PASSWORD", secret)
    assert shell(*AIR_GAP, sys.executable, "-S", "in/install.pyz", "--trust", public, "--venv", "v", "--json").json[
        "ok"
    ]
    assert evaluate("v", "import torch; print(torch.__version__)") == "2.0.1+cu117"
