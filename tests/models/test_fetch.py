"""Fetching models from a hub."""

import json
import sys
from pathlib import Path

import jsonschema
import pytest
from huggingface_hub.utils import get_session

from bundler.catalog.data import FOLDER
from tests.fakes.archives import wheel
from tests.fakes.hub import TOKEN
from tests.fakes.server import Reply
from tests.helpers import notes, shell, snapshot
from tests.models.samples import CARRIED, NAME, TINY, carried_paths, package_in


def test_a_model_is_pinned_to_its_commit_and_described(hub, fetch):
    commit = hub.publish(NAME, TINY, library_name="transformers")
    manifest = fetch("--model", NAME).json

    jsonschema.validate(manifest, json.loads((FOLDER / "manifest.schema.json").read_text()))
    package = package_in(manifest)
    assert (manifest["format_version"], package["version"], package["license"]) == (2, commit, "mit")
    assert package["model"] == {
        "origin": f"{hub.url}/{NAME}",
        "revision": "main",
        "library": "transformers",
        "gated": False,
        "info": json.dumps({"cardData": {"license": "mit"}, "library_name": "transformers"}),
        "left_out": {},
    }
    assert carried_paths(manifest) == [f"models/acme--tiny/{name}" for name in CARRIED]
    assert all(f"/resolve/{commit}/" in file["url"] for file in manifest["files"])
    assert {file["hash_origin"] for file in manifest["files"]} == {"index"}
    assert "left out 2 files of acme/tiny, 31 B: onnx/model.onnx (16 B) and pytorch_model.bin (15 B)" in notes(manifest)
    assert not notes(manifest, warning=True)


@pytest.mark.parametrize(
    "words", [f" {NAME}@v1/rc ", f"hf-hub:{NAME}@v1/rc", f"hf://{NAME}@v1/rc", f"HUB/{NAME}/tree/v1%2Frc/"]
)
def test_a_revision_is_taken_however_people_write_it(hub, plan, words):
    hub.publish(NAME, TINY)
    tagged = hub.publish(NAME, {**TINY, "README.md": b"older"}, revision="v1/rc")
    assert package_in(plan("--model", words.replace("HUB", hub.url)))["version"] == tagged


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--model acme/tyni", 3, "has no model acme/tyni, or keeps it private"),
        ("--model tiny", 3, "give its owner too"),
        (f"--model {NAME}@v9", 3, "has no revision v9"),
        (f"--model {NAME}@", 2, "is not a revision"),
        (f"--model {NAME}@../x", 2, "is not a revision"),
        ("--model a/b/c", 2, "is not the name of a model"),
        ("--model .", 2, "--add carries a folder"),
        ("--model https://elsewhere.invalid/a/b", 2, "is not on the hub in use"),
        (f"--model HUB/{NAME}/blob/main/config.json", 2, "is not the page of a model"),
        (f"--model {NAME} --model {NAME}@v9", 2, "named twice"),
        (f"--model {NAME} --model-include *.gguf", 2, "matches no file"),
        (f"--model {NAME} --model-exclude *", 2, "is left to carry"),
        ("--model-include *.onnx", 2, "matches no file of any --model"),
        (f"cpu --kind libtorch --model {NAME}", 2, "go into a Python environment"),
    ],
)
def test_a_request_that_cannot_be_met_says_what_to_do(hub, fetch, flags, code, words):
    hub.publish(NAME, TINY)
    hub.lacks_revision(NAME, "v9")
    assert words in fetch(*flags.replace("HUB", hub.url).split(), code=code).err
    assert not Path("b").exists()


@pytest.mark.parametrize("answer", [b"<html>Please log in", b"[]", b'{"id": "a/b", "sha": "../.."}'])
def test_an_answer_that_is_not_a_hubs_is_named_as_such(hub, fetch, answer):
    hub.server.routes[f"/api/models/{NAME}/revision/main"] = answer
    assert "did not answer as a hub does" in fetch("--model", NAME, code=4).err


def test_a_small_file_that_differs_from_its_git_id_is_refused(hub, fetch):
    commit = hub.publish(NAME, TINY)
    hub.server.routes[f"/{NAME}/resolve/{commit}/config.json"] = json.dumps({"model_type": "bart"}).encode()
    assert "config.json is complete, but has the wrong hash" in fetch("--model", NAME, code=5).err


def test_weights_that_differ_from_their_sha256_are_refused(hub, fetch):
    hub.publish(NAME, TINY)
    hub.storage.gate = lambda headers: Reply(b"evil weights")
    assert "model.safetensors is complete, but has the wrong hash" in fetch("--model", NAME, code=5).err


def test_a_name_that_leaves_the_model_or_that_the_target_forbids_is_refused(hub, fetch):
    hub.publish(NAME, {**TINY, "notes/aux.txt": b"text"})
    assert "cannot be written on windows" in fetch("--model", NAME, "--platform", "windows", code=6).err
    assert "models/acme--tiny/notes/_aux.txt" in carried_paths(fetch("--model", NAME, "--platform", "linux").json)


def test_a_second_fetch_downloads_no_file_again(hub, fetch):
    hub.publish(NAME, TINY)
    first = fetch("--model", NAME).json
    hub.server.seen.clear()
    assert fetch("--model", NAME).json["id"] == first["id"]
    assert not hub.server.asked("/resolve/")


def test_a_dry_run_names_both_hosts_and_leaves_the_weights(hub, fetch):
    hub.publish(NAME, {"model.safetensors": bytes(1000), "config.json": {}})
    draft = fetch("--model", NAME, "--dry-run").json
    assert {hub.server.host, hub.storage.host} <= set(draft["hosts"])
    assert hub.storage.sent <= 1
    assert draft["id"] == fetch("--model", NAME).json["id"]


def test_a_lock_takes_the_same_commit_after_the_hub_has_moved_on(hub, fetch, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.publish(NAME, TINY, gated=True)
    Path("lock.json").write_text(fetch("--model", NAME, "--dry-run").out)
    hub.publish(NAME, {**TINY, "model.safetensors": b"newer"}, gated=True)

    fetch("--locked", "lock.json", "--cache-dir", "empty")
    assert Path("b/models/acme--tiny/model.safetensors").read_bytes() == TINY["model.safetensors"]
    monkeypatch.delenv("HF_TOKEN")
    assert "is gated" in fetch("--locked", "lock.json", "--cache-dir", "also-empty", code=4).err


def test_several_environments_share_a_models_files(hub, fetch):
    hub.publish(NAME, TINY)
    manifest = fetch("--model", NAME, "--python", "3.10,3.11").json
    assert (len(manifest["environments"]), len(manifest["files"])) == (2, len(CARRIED))


def test_a_gated_model_says_what_to_do_with_no_token_and_with_a_wrong_one(hub, fetch, monkeypatch):
    hub.publish(NAME, TINY, gated=True)
    assert f"accept its terms at {hub.url}/{NAME}, then set HF_TOKEN" in fetch("--model", NAME, code=4).err
    monkeypatch.setenv("HF_TOKEN", "hf_somebodyElses")
    assert "with the token's account" in fetch("--model", NAME, code=4).err


@pytest.mark.parametrize("access", ["gated", "private"])
def test_the_token_goes_to_the_hub_and_nowhere_else(hub, fetch, pypi, access):
    Path("token").write_text(f"{TOKEN}\r\n")
    hub.publish(NAME, TINY, **{access: True})
    pypi.add(wheel("app"))
    result = fetch("none", "app", "--model", NAME, "-v")

    assert hub.storage.seen
    assert all("Authorization" not in request.headers for request in hub.storage.seen + pypi.server.seen)
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != "token"]
    assert not any(TOKEN.encode() in content for content in [*written, result.out.encode(), result.err.encode()])
    assert "Signature" not in result.out


def test_the_listing_obeys_mirror_and_leaves_the_librarys_client_as_it_was(hub, serve, plan):
    mirror = serve()
    hub.publish(NAME, TINY)
    mirror.routes = hub.server.routes
    plan("--model", NAME, "--mirror", f"{hub.url}={mirror.url}")
    assert not hub.server.seen
    assert all(NAME in request.path for request in mirror.seen)
    assert get_session().follow_redirects


@pytest.mark.system
def test_a_fetch_with_no_model_does_not_import_the_hubs_library():
    Path("w.pth").write_bytes(b"weights")
    script = (
        "import sys; from bundler.api import Request, fetch\n"
        "fetch(Request(checkpoint='w.pth', no_installer=True), 'b'); print('huggingface_hub' in sys.modules)"
    )
    assert shell(sys.executable, "-c", script).out.strip() == "False"
    assert "checkpoints/w.pth" in snapshot("b")
