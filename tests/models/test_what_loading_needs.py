"""A model travels with what it takes to load it: an adapter's base model, and weights that the library can read."""

import pytest

from tests.fakes.archives import wheel
from tests.helpers import filenames, notes, versions

BOTH = {"model.safetensors": b"safe", "pytorch_model.bin": b"pickle"}
CLIP = {"open_clip_model.safetensors": b"safe", "open_clip_pytorch_model.bin": b"pickle"}
DENSE = {**BOTH, "2_Dense/model.safetensors": b"safe dense", "2_Dense/pytorch_model.bin": b"pickled dense"}
SHARDS = {"model-1-of-1.safetensors": b"safe", "model.safetensors.index.json": {}, "pytorch_model.bin": b"pickle"}


def adapter_for(name, **more):
    return {"adapter_model.safetensors": b"small", "adapter_config.json": {"base_model_name_or_path": name, **more}}


def contents(manifest):
    model = next(package for package in manifest["environments"][0]["packages"] if package["role"] == "model")
    return sorted(inner["name"] for inner in model["contents"])


def test_an_adapter_brings_its_base_model_at_the_revision_that_it_names(hub, fetch):
    hub.publish("acme/big", {"model.safetensors": b"new"})
    commit = hub.publish("acme/big", {"model.safetensors": b"old"}, revision="v1")
    hub.publish("acme/lora", adapter_for("acme/big", revision="v1"))

    manifest = fetch("--model", "acme/lora").json

    base = next(package for package in manifest["environments"][0]["packages"] if package["name"] == "acme/big")
    assert (base["version"], base["requested"], base["required_by"]) == (commit, False, ["acme/lora"])
    assert "carried acme/big: acme/lora is an adapter for acme/big" in notes(manifest, warning=False)
    assert fetch("--locked", "b", o="again").json["id"] == manifest["id"]


def test_adapters_of_adapters_are_followed_even_in_a_circle(hub, plan):
    for name, base in (("a", "b"), ("b", "c"), ("c", "a")):
        hub.publish(f"acme/{name}", adapter_for(f"acme/{base}"))
    assert sorted(versions(plan("--model", "acme/a"))) == ["acme/a", "acme/b", "acme/c"]


def test_an_update_keeps_the_base_model_that_is_installed(hub, fetch):
    hub.publish("acme/big", {"model.safetensors": b"old"})
    fetch("--model", "acme/big", o="base")
    hub.publish("acme/big", {"model.safetensors": b"new"})
    hub.publish("acme/lora", adapter_for("acme/big"))

    update = fetch("--model", "acme/lora", "--base", "base").json

    assert [file["carried"] for file in update["files"] if "acme--big" in file["path"]] == [False]


@pytest.mark.parametrize(
    ("gated", "flags", "words"),
    [(True, [], "acme/big is gated"), (False, ["--model-exclude", "acme/big:*"], "which --model-exclude leaves out")],
)
def test_a_base_model_that_is_refused_or_excluded_is_a_warning(hub, plan, gated, flags, words):
    hub.publish("acme/big", {"model.safetensors": b"large"}, gated=gated)
    hub.publish("acme/lora", adapter_for("acme/big"))

    manifest = plan("--model", "acme/lora", *flags)

    assert list(versions(manifest)) == ["acme/lora"]
    [warning] = notes(manifest, warning=True).splitlines()
    assert words in warning


@pytest.mark.parametrize(
    ("requirements", "library", "files", "carried"),
    [
        ("timm==0.6.13 safetensors==1", "timm", BOTH, ["pytorch_model.bin"]),
        ("timm==0.9.0 safetensors==1", "timm", BOTH, ["model.safetensors"]),
        ("timm==0.6.13 transformers==4.40 safetensors==1", "transformers", BOTH, ["model.safetensors"]),
        ("open-clip-torch==2.26.1 safetensors==1", "open_clip", CLIP, ["open_clip_pytorch_model.bin"]),
        ("open-clip-torch==2.27.0 safetensors==1", "open_clip", CLIP, ["open_clip_model.safetensors"]),
        ("transformers==4.28", "transformers", SHARDS, ["pytorch_model.bin"]),
        (
            "sentence-transformers==3.0.0 transformers==4.40 safetensors==1",
            "sentence-transformers",
            DENSE,
            ["2_Dense/pytorch_model.bin", "model.safetensors"],
        ),
    ],
)
def test_the_weights_are_those_that_the_planned_library_reads(hub, pypi, plan, requirements, library, files, carried):
    pypi.add(*(wheel(*pin.split("==")) for pin in requirements.split()))
    hub.publish("acme/net", files, library_name=library)

    manifest = plan("none", *requirements.split(), "--model", "acme/net")

    assert contents(manifest) == carried
    assert ("carried the pickles of acme/net" in notes(manifest)) == any(path.endswith(".bin") for path in carried)


def test_included_safetensors_travel_beside_the_pickles(hub, pypi, plan):
    pypi.add(wheel("timm", "0.6.13"))
    hub.publish("acme/net", BOTH, library_name="timm")
    assert contents(plan("none", "timm", "--model", "acme/net", "--model-include", "*.safetensors")) == sorted(BOTH)


def test_an_old_library_with_no_pickle_to_read_is_a_warning(hub, pypi, plan):
    pypi.add(wheel("timm", "0.6.13"))
    hub.publish("acme/net", BOTH, library_name="timm")

    manifest = plan("none", "timm", "--model", "acme/net", "--model-exclude", "*.bin")

    assert "model.safetensors" in filenames(manifest)
    assert "timm 0.6.13 cannot load acme/net: it reads only pickles" in notes(manifest, warning=True)
