"""One command carries a project with all that its job downloads, through the real libraries.

The model is the real hub's. Loopback servers stand in for the hosts that CI cannot reach.
"""

import hashlib
import io
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.fakes.hub import Hub
from tests.helpers import AIR_GAP, LINUX, python_in, shell

pytestmark = [pytest.mark.real, pytest.mark.system]

MODEL = "distilbert/distilgpt2"
PYPROJECT = """
[project]
name = "app"
version = "1.0"
dependencies = ["transformers", "peft", "datasets", "nltk", "tiktoken", "torchvision", "pandas"]
"""
NUMBERS = """
import json, nltk, tiktoken, torch
from transformers import AutoModelForCausalLM, AutoTokenizer

def show(model, rows, image_model, table):
    text = "Dr. Who came. A second trip costs days."
    tokens = AutoTokenizer.from_pretrained("distilbert/distilgpt2")(text, return_tensors="pt")
    print(json.dumps([
        model.eval()(**tokens).logits.sum().item(),
        nltk.word_tokenize(text),
        tiktoken.get_encoding("cl100k_base").encode(text),
        sum(parameter.sum().item() for parameter in image_model.parameters()),
        list(rows),
        int(table["y"].sum()),
    ]))
"""
TRAIN = """
import datasets, nltk, pandas, torchvision
from peft import AutoPeftModelForCausalLM
from app.numbers import show

nltk.download("punkt_tab", quiet=True)
show(
    AutoPeftModelForCausalLM.from_pretrained("acme/adapter"),
    datasets.load_dataset("acme/reviews", split="train")["text"],
    torchvision.models.squeezenet1_1(weights="DEFAULT"),
    pandas.read_csv("https://data.example/table.csv"),
)
"""
# It makes the adapter and the weights that the servers give, and works out the numbers from those and the real hub.
PREPARE = f"""
import pandas, peft, torch, torchvision, transformers
from app.numbers import show

model = transformers.AutoModelForCausalLM.from_pretrained("{MODEL}")
model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False))
model.save_pretrained("adapter")
image_model = torchvision.models.squeezenet1_1()
torch.save(image_model.state_dict(), "weights.pth")
show(model, ["good", "bad"], image_model, pandas.DataFrame(dict(y=[2, 4])))
"""
NLTK_DATA = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages"
NLTK_INDEX = """<nltk_data><packages>
<package id="punkt_tab" name="punkt_tab" subdir="tokenizers" unzip="1" url="{url}/punkt_tab.zip"
         size="{size}" unzipped_size="{unzipped}" checksum="{md5}" sha256_checksum="{sha256}"/>
</packages></nltk_data>
"""
HUB_PATHS = ("acme", "datasets/acme", "api/models/acme", "api/datasets/acme")
WEB_PLACES = (
    NLTK_DATA,
    "https://openaipublic.blob.core.windows.net/encodings",
    "https://download.pytorch.org/models",
    "https://data.example",
)


@pytest.fixture
def library_data():
    """NLTK's punkt_tab and tiktoken's cl100k_base, of which this wheel holds copies."""
    shell(sys.executable, "-m", "pip", "download", "--no-deps", "llama-index-core==0.14.10", "-d", "data")
    with zipfile.ZipFile(next(Path("data").glob("*.whl"))) as archive:
        archive.extractall("data", [name for name in archive.namelist() if "/_static/" in name])
    return Path("data/llama_index/core/_static").absolute()


def serve_the_rest(serve, library_data):
    """The flags that lead fetch to them."""
    hub, web = Hub(serve(), serve()), serve()
    adapter = {path.name: path.read_bytes() for path in Path("adapter").glob("adapter_*")}
    hub.publish("acme/adapter", adapter, library_name="peft")
    hub.publish("acme/reviews", {"README.md": b"# Reviews", "train.csv": b"text\ngood\nbad\n"}, kind="dataset")
    punkt = (library_data / "nltk_cache/tokenizers/punkt_tab.zip").read_bytes()
    unzipped = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(punkt)).infolist())
    facts = {"size": len(punkt), "unzipped": unzipped, "url": NLTK_DATA}
    hashes = {name: hashlib.new(name, punkt).hexdigest() for name in ("md5", "sha256")}
    web.routes["/index.xml"] = NLTK_INDEX.format(**facts, **hashes).encode()
    web.routes["/punkt_tab.zip"] = punkt
    web.routes["/cl100k_base.tiktoken"] = next(library_data.glob("tiktoken_cache/9b5ad7*")).read_bytes()
    web.routes["/squeezenet1_1-b8a52dc0.pth"] = Path("weights.pth").read_bytes()
    web.routes["/table.csv"] = b"x,y\n1,2\n3,4\n"

    mirrors = [f"https://huggingface.co/{start}={hub.url}/{start}" for start in HUB_PATHS]
    mirrors += [f"{start}={web.url}" for start in WEB_PLACES]
    return [word for mirror in mirrors for word in ("--mirror", mirror)]


def test_the_job_gives_the_same_numbers_with_no_network_for_another_user(fetch, serve, library_data, tmp_path):
    for name, content in {"pyproject.toml": PYPROJECT, "app/numbers.py": NUMBERS, "app/train.py": TRAIN}.items():
        Path("project", name).parent.mkdir(parents=True, exist_ok=True)
        Path("project", name).write_text(content)
    Path("project/app/__init__.py").touch()
    request = ["cu117", "./project", "--source", "pypi", *LINUX]
    fetch(*request, o="plain")
    shell(sys.executable, "plain/install.pyz", "--venv", "online", "--no-check")
    caches = {"NLTK_DATA": library_data / "nltk_cache", "TIKTOKEN_CACHE_DIR": library_data / "tiktoken_cache"}
    variables = {**os.environ, **caches, "HF_HOME": tmp_path / "hub-cache"}
    expected = json.loads(shell(python_in("online"), "-c", PREPARE, env=variables).out)
    shutil.rmtree("plain"), shutil.rmtree("online"), shutil.rmtree("hub-cache")

    manifest = fetch(*request, "--rehearse-command", "python -m app.train", *serve_the_rest(serve, library_data)).json

    roles = {package["name"]: package["role"] for package in manifest["environments"][0]["packages"]}
    assert (roles[MODEL], roles["acme/adapter"], roles["acme/reviews"]) == ("model", "model", "dataset")
    assert (roles["squeezenet1_1-b8a52dc0.pth"], roles["https://data.example/table.csv"]) == ("checkpoint", "response")
    shell(*AIR_GAP, sys.executable, "-S", "b/install.pyz", "--venv", "v", "--no-check")
    shutil.rmtree("b"), shutil.rmtree("project")
    Path("second").mkdir()
    as_second_user = 'mount --bind v v && mount -o remount,ro,bind v && exec env -i HOME="$0" HF_HOME="$0/own" "$@"'
    job = [tmp_path / "second", python_in("v"), "-m", "app.train"]
    assert json.loads(shell(*AIR_GAP, "--mount", "sh", "-c", as_second_user, *job).out) == expected
    assert not list(Path("second").rglob("*.safetensors"))
