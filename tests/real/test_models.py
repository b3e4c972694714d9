"""Real models cross the gap, load by name, and give the numbers that they give online."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.helpers import AIR_GAP, LINUX, notes, python_in, shell

pytestmark = pytest.mark.real

EMBEDDER, CLASSIFIER = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
USE_THE_MODELS = f"""
import json, huggingface_hub, timm, torch
from sentence_transformers import SentenceTransformer

embedder = SentenceTransformer("{EMBEDDER}")
# The second text is longer than the limit that only sentence_bert_config.json gives.
embeddings = embedder.encode(["A second trip costs days.", " ".join(map(str, range(400)))])
image = torch.rand(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
logits = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()(image)
snapshot = huggingface_hub.snapshot_download("{CLASSIFIER}")
print(json.dumps(dict(embeddings=embeddings.tolist(), logits=logits.tolist(), snapshot=snapshot)))
"""
SAVE_A_CHECKPOINT = """
import os, torch, torchvision
model = torchvision.models.squeezenet1_1()
name = os.path.basename(torchvision.models.SqueezeNet1_1_Weights.DEFAULT.url)
torch.save(model.state_dict(), name)
print(name, sum(parameter.sum().item() for parameter in model.parameters()))
"""
USE_THE_CHECKPOINT = """
import torchvision
print(sum(parameter.sum().item() for parameter in torchvision.models.squeezenet1_1(weights="DEFAULT").parameters()))
"""


def install_offline(folder):
    shell(*AIR_GAP, sys.executable, "-S", f"{folder}/install.pyz", "--venv", "v", "--no-check")
    shutil.rmtree(folder)


def run_offline(script):
    """With no network, no variable and no activation."""
    return shell(*AIR_GAP, "env", "-i", f"HOME={Path('empty-home').absolute()}", python_in("v"), "-c", script).out


def test_an_embedding_model_and_an_image_model_give_the_same_numbers_as_online(fetch):
    models = ["--model", EMBEDDER, "--model", CLASSIFIER]
    manifest = fetch("cu117", "sentence-transformers", "timm", *models, *LINUX).json
    assert "cannot load" not in notes(manifest)
    install_offline("b")

    offline = json.loads(run_offline(USE_THE_MODELS))
    # With these, the same environment downloads the models itself.
    own_cache = {"HF_HUB_CACHE": str(Path("online").absolute()), "BUNDLE_REPLAY": "0"}
    online = json.loads(shell(python_in("v"), "-c", USE_THE_MODELS, env={**os.environ, **own_cache}).out)
    assert Path(offline.pop("snapshot")).is_relative_to(Path("v").absolute())
    assert Path(online.pop("snapshot")).is_relative_to(Path("online").absolute())
    assert offline == online

    # torchvision's own host is out of CI's reach, so these weights are made here, under the name that it asks for.
    filename, total = shell(python_in("v"), "-c", SAVE_A_CHECKPOINT).out.split()
    fetch("none", "--checkpoint", filename, *LINUX, o="checkpoint")
    install_offline("checkpoint")
    assert run_offline(USE_THE_CHECKPOINT).strip() == total
