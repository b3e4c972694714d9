"""The real huggingface_hub loads what the environment holds, whatever the user has set."""

import json
from pathlib import Path

import pytest

from tests.helpers import flip, notes, python_in, shell, snapshot
from tests.models.samples import CARRIED, NAME, TINY, carried_paths, installed_model

DATA = {"README.md": b"a card", "en/train-0.csv": b"a\n1", "en/train-1.csv": b"a\n2", "fr/train-0.csv": b"a\n3"}
START = """
import json, os, huggingface_hub as hub
def tried(load, *arguments, **options):
    try: return load(*arguments, **options)
    except Exception as error: return f"{type(error).__name__}: {error} {error.__cause__}"
"""


@pytest.fixture
def ask(with_clients):
    def run(expression, **variables):
        code = f"{with_clients}{START}print(json.dumps({expression}))"
        return json.loads(
            shell(python_in("v"), "-B", "-c", code, env={"HOME": str(Path("home").absolute()), **variables}).out
        )

    return run


@pytest.mark.parametrize(
    "variables", [{}, {"HF_HOME": "own", "HF_HUB_OFFLINE": "1", "HF_ENDPOINT": "http://127.0.0.1:9"}]
)
def test_a_model_loads_in_place_beside_the_users_own(hub, fetch, install, ask, variables):
    commit = hub.publish(NAME, TINY, tags=["bert"], downloads=7)
    assert fetch("--model", NAME).json["format_version"] == 2
    install("b")
    cache = Path("own/hub" if variables else "home/.cache/huggingface/hub")
    for name in ("acme--mine", "acme--tiny"):
        (cache / f"models--{name}/snapshots/{'1' * 40}").mkdir(parents=True)
        (cache / f"models--{name}/snapshots/{'1' * 40}/absent.json").write_text("mine")
        (cache / f"models--{name}/refs").mkdir()
        (cache / f"models--{name}/refs/main").write_text("1" * 40)
    before = snapshot(cache), snapshot("v")

    got = ask(
        f"""dict(
        file=hub.hf_hub_download({NAME!r}, "config.json", subfolder="1_Pooling"),
        folder=hub.snapshot_download({NAME!r}, local_files_only=True, cache_dir="unused"),
        commit=hub.HfApi().resolve_revision({NAME!r}).resolved,
        tags=hub.model_info({NAME!r}).tags,
        listed=hub.list_repo_files({NAME!r}),
        left_out=hub.file_exists({NAME!r}, "pytorch_model.bin"),
        absent=tried(hub.hf_hub_download, {NAME!r}, "absent.json"),
        copy=hub.snapshot_download({NAME!r}, cache_dir="elsewhere"),
        own=[open(hub.hf_hub_download("acme/mine", "absent.json")).read(), hub.model_info("acme/mine").sha],
        nowhere=tried(hub.hf_hub_download, "acme/nowhere", "config.json"),
        )""",
        **variables,
    )

    in_place = installed_model("v") / "snapshots" / commit
    assert (got["file"], got["folder"]) == (str(in_place / "1_Pooling/config.json"), str(in_place))
    assert (got["commit"], got["tags"], got["listed"], got["left_out"]) == (commit, ["bert"], CARRIED, False)
    assert "EntryNotFoundError: 404" in got["absent"]
    assert Path(got["copy"]).is_relative_to(Path("elsewhere").absolute())
    assert Path(got["copy"], "model.safetensors").read_bytes() == TINY["model.safetensors"]
    assert got["own"] == ["mine", "1" * 40]
    assert "does not hold the model acme/nowhere" in got["nowhere"]
    assert (snapshot(cache), snapshot("v")) == before


@pytest.mark.system
def test_damaged_weights_are_not_loaded_and_the_user_can_have_the_hub_asked(hub, fetch, install, ask):
    commit = hub.publish(NAME, TINY)
    hub.publish("acme/other", TINY)
    fetch("--model", NAME)
    install("b")
    flip(installed_model("v") / "snapshots" / commit / "model.safetensors", 0)

    loads = f"[tried(hub.snapshot_download, {NAME!r}, cache_dir=folder) for folder in (None, 'elsewhere')]"
    assert all("model.safetensors is not as it was installed" in error for error in ask(loads))
    assert ask("hub.model_info('acme/other', revision='main').id", HF_ENDPOINT=hub.url) == "acme/other"


def test_a_dataset_travels_whole_or_by_patterns_and_never_seems_smaller_than_it_is(hub, fetch, install, ask):
    hub.publish(NAME, DATA, kind="dataset")
    whole = fetch("--dataset", f"{hub.url}/datasets/{NAME}", o="whole").json
    assert (whole["format_version"], carried_paths(whole)) == (3, [f"datasets/acme--tiny/{path}" for path in DATA])
    assert fetch("--locked", "whole/manifest.json", o="again").json["id"] == whole["id"]

    manifest = fetch("--dataset", NAME, "--model-include", "*/train-0.csv", "--model-exclude", "fr").json
    assert f"left out 1 file of the dataset {NAME}" in notes(manifest, warning=True)
    install("b")
    listed, first, second = ask(
        f"""[(files := hub.HfFileSystem()).glob("datasets/{NAME}/**/*.csv"),
        *(tried(files.read_text, f"datasets/{NAME}/en/train-{{number}}.csv") for number in (0, 1))]"""
    )
    assert listed == [f"datasets/{NAME}/en/train-0.csv", f"datasets/{NAME}/en/train-1.csv"]
    assert first == "a\n1"
    assert f"does not hold en/train-1.csv of {NAME}" in second
    assert "has no dataset acme/absent" in fetch("--dataset", "acme/absent", o="absent", code=3).err
