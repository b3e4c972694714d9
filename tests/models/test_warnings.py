"""What fetch says of a model before its weights are downloaded."""

import pytest

from tests.fakes.archives import family_wheel, wheel
from tests.helpers import LINUX, notes
from tests.models.samples import NAME, TINY

WEIGHTS = {"model.safetensors": b"weights"}
PICKLE = {"pytorch_model.bin": b"weights"}


@pytest.mark.parametrize(
    ("files", "flags", "words"),
    [
        (PICKLE, [], "has pickled weights, which can run code when they are loaded: pytorch_model.bin"),
        ({**WEIGHTS, "train.py": b"pass"}, [], "holds code, train.py: the model's config does not ask"),
        ({**WEIGHTS, "m.py": b"pass", "config.json": {"auto_map": {"AutoModel": "m.M"}}}, [], "trust_remote_code"),
        ({**WEIGHTS, "config.json": {"auto_map": {"A": ["acme/code--m.M", None]}}}, [], "add --model acme/code"),
        ({**WEIGHTS, "adapter_config.json": {"base_model_name_or_path": "acme/big"}}, [], "is an adapter for acme/big"),
        ({**WEIGHTS, "adapter_config.json": {"base_model_name_or_path": "/data/big"}}, [], "is no name on the hub"),
        ({**WEIGHTS, "modules.json": []}, ["--model-exclude=*.json"], "without modules.json: it may load all the same"),
        ({**WEIGHTS, "config.json": {}}, ["--model-exclude=*.safetensors"], "without any of its weights"),
        ({"model.fp16.safetensors": b"half"}, [], 'load it with variant="fp16"'),
        (WEIGHTS, ["--model-exclude=*.onnx"], "matches no file"),
        (
            {
                "model-1-of-2.safetensors": b"1",
                "model.safetensors.index.json": {"weight_map": {"w": "gone.safetensors"}},
            },
            [],
            "lists gone.safetensors, which the bundle lacks",
        ),
    ],
)
def test_a_danger_or_a_gap_is_a_warning(hub, plan, files, flags, words):
    hub.publish(NAME, files)
    assert words in notes(plan("--model", NAME, *flags), warning=True)


def test_a_model_that_has_moved_keeps_the_name_that_was_given(hub, plan):
    hub.publish("tiny", TINY, id=NAME)
    assert f"tiny will load only by that name: the hub also knows it as {NAME}" in notes(plan("--model", "tiny"))


@pytest.fixture
def libraries(pypi):
    pypi.add(family_wheel("torch", "2.0.1", "cu117"), wheel("numpy", "1.26.4"), wheel("safetensors"))
    for version in ("4.20.0", "4.40.0"):
        known_types = {"transformers/models/auto/configuration_auto.py": '[("bert", "BertConfig")]'}
        pypi.add(wheel("transformers", version, ["safetensors"] if version > "4.30" else [], files=known_types))
    pypi.add(wheel("transformers", "4.52.0", ["safetensors"], files=known_types))
    pypi.add(wheel("timm", files={"timm/models/resnet.py": "def resnet18(): ..."}))
    pypi.add(wheel("diffusers", files={"diffusers/__init__.py": '["DDPMPipeline", "UNet2DModel"]'}))
    sentence_files = {"sentence_transformers/base.py": "from sentence_transformers.models import Pooling"}
    pypi.add(wheel("sentence-transformers", "2.2.2", files=sentence_files))
    pypi.add(wheel("sentence-transformers", "3.0.0", files=sentence_files))


def modules(class_name):
    return {"modules.json": [{"type": f"sentence_transformers.models.{class_name}"}]}


def pipeline(unet):
    return {"model_index.json": {"_class_name": "DDPMPipeline", "unet": ["diffusers", unet], "none": [None, None]}}


@pytest.mark.parametrize(
    ("requirement", "library", "files", "words"),
    [
        ("transformers==4.40.0", "transformers", {"config.json": {"model_type": "bert"}}, None),
        ("transformers==4.40.0", "transformers", {"config.json": {"model_type": "qwen3"}}, 'does not know "qwen3"'),
        (
            "transformers==4.40.0",
            "transformers",
            {"config.json": {"model_type": "own", "auto_map": {"A": "m.M"}}},
            None,
        ),
        ("transformers==4.40.0", "transformers", {"config.json": b"{not json"}, None),
        ("transformers==4.20.0", "transformers", {}, "without safetensors"),
        (
            "transformers==4.40.0",
            "transformers",
            {"config.json": {"quantization_config": {"quant_method": "bitsandbytes"}}},
            "the bundle lacks bitsandbytes",
        ),
        ("transformers==4.40.0", "timm", {}, "loads with timm, which the bundle lacks"),
        ("timm", "timm", {"config.json": {"architecture": "resnet18"}}, None),
        ("timm", "timm", {"config.json": {"architecture": "resnet1"}}, "does not know resnet1"),
        ("diffusers", "diffusers", pipeline("UNet2DModel"), None),
        ("diffusers", "diffusers", pipeline("FluxTransformer2DModel"), "does not know FluxTransformer2DModel"),
        ("sentence-transformers==3.0.0", "sentence-transformers", modules("Pooling"), None),
        ("sentence-transformers==3.0.0", "sentence-transformers", modules("Router"), "does not know Router"),
        ("sentence-transformers==2.2.2", "sentence-transformers", modules("Pooling"), None),
    ],
)
def test_the_planned_library_is_asked_whether_it_knows_the_model(
    hub, plan, libraries, requirement, library, files, words
):
    hub.publish(NAME, {**WEIGHTS, **files}, library_name=library)
    warnings = notes(plan("none", requirement, "--model", NAME), warning=True)
    assert words in warnings if words else not warnings


def test_a_torch_that_is_too_old_for_the_weights_is_a_warning(hub, plan, libraries):
    hub.publish(NAME, PICKLE, library_name="transformers", safetensors={"parameters": {"F8_E4M3": 9}, "total": 9})
    warnings = notes(plan("cu117", "transformers==4.52.0", "--model", NAME, *LINUX), warning=True)
    assert "its F8_E4M3 tensors need torch 2.1" in warnings
    assert "it refuses pytorch_model.bin, as any pickle, below torch 2.6" in warnings
