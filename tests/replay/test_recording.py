"""What a rehearsed job downloads travels. Every host that these jobs name is a loopback server, behind --mirror."""

import json
import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import noise, wheel
from tests.fakes.hub import TOKEN
from tests.fakes.server import Reply, redirect
from tests.helpers import AIR_GAP, BUNDLE, ROOT, notes, shell, versions
from tests.models.samples import NAME, TINY, carried_paths, package_in

pytestmark = pytest.mark.system

START = """
import os, subprocess, sys, urllib.error, urllib.request
def get(url, data=None, **headers):
    url = url if "://" in url else "https://data.example" + url
    return urllib.request.urlopen(urllib.request.Request(url, data, headers)).read()
def tried(*arguments):
    try: return get(*arguments)
    except OSError as error: return getattr(error, "code", "failed")
"""
TORCH_HUB = """
import os, urllib.request
def get_dir(): return os.path.expanduser("~")
def download_url_to_file(url, dst): open(dst, "wb").write(urllib.request.urlopen(url).read())
def load_state_dict_from_url(url, model_dir=None):
    path = os.path.join(model_dir or os.path.expanduser("~"), os.path.basename(url))
    if not os.path.exists(path): download_url_to_file(url, path)
    return open(path, "rb").read()
"""


@pytest.fixture
def record(pypi, fetch, web):
    """Fetch with this job. The package has two releases, so that a search through them would show."""
    for version in ("1.0", "2.0"):
        files = {"app/__init__.py": START, "torch/__init__.py": "", "torch/hub.py": TORCH_HUB}
        pypi.add(wheel("app", version, files=files))

    def run(job, *flags, **options):
        Path("job.py").write_text(f"from app import *\n{job}")
        result = fetch("none", "app", "--rehearse-script", "job.py", *web.flags, *flags, **options)
        assert "Trying" not in result.err
        return result

    return run


def run_inside(bundle_folder="b"):
    shell(*BUNDLE, "install", Path(bundle_folder).absolute(), "--venv", Path("v").absolute(), cwd=ROOT)
    shutil.rmtree(bundle_folder)
    home = f"HOME={Path('empty-home').absolute()}"
    Path("empty-home").mkdir(exist_ok=True)
    return shell(*AIR_GAP, "env", home, *BUNDLE, "check", "--venv", Path("v").absolute(), "--job", cwd=ROOT).out


def responses(manifest):
    packages = manifest["environments"][0]["packages"]
    return {package["name"]: package["response"]["status"] for package in packages if package["response"]}


def test_one_run_finds_every_download_and_the_job_then_runs_with_no_network(record, web, serve, fetch, bundle):
    cdn, large = serve(), noise(5_000_000)
    cdn.routes["/x"] = large
    web.routes |= {
        "/rows.csv": Reply(b"1,2", headers={"Set-Cookie": "id=server-secret", "Content-Type": "text/csv"}),
        "/moved": redirect("https://cdn.example/x?Signature=signed-secret"),
        "/page": Reply(b"<html>", headers={"Content-Type": "text/html"}),
        "/child": b"of a child",
        "/net-0123.pth": b"weights",
    }
    job = """
assert get("/rows.csv", Cookie="job-secret", Authorization="job-secret") == b"1,2"
assert get("/rows.csv?key=" + "hunter" + os.environ["N"]) == b"1,2"
assert (len(get("/moved")), get("/page"), tried("/optional")) == (5_000_000, b"<html>", 404)
subprocess.run([sys.executable, "-I", "-c", "import app; assert app.get('/child')"], env={}, check=True)
import torch.hub
assert torch.hub.load_state_dict_from_url("https://data.example/net-0123.pth") == b"weights"
"""

    result = record(job, "--env", "N=2", "--mirror", f"https://cdn.example={cdn.url}")

    manifest = result.json
    with_secret = next(name for name in responses(manifest) if "?key=...#" in name)
    plain = [f"https://data.example/{name}" for name in ("rows.csv", "moved", "page", "child")]
    assert responses(manifest) == {**dict.fromkeys([*plain, with_secret], 200), "https://data.example/optional": 404}
    assert package_in(manifest, "net-0123.pth")["role"] == "checkpoint"
    assert manifest["format_version"] == 3
    assert all(f"Fetching {url} " in result.err for url in plain)
    assert result.err.count("Running the job again") == 1
    assert len(web.asked("/child")) == 1
    assert "secret" not in json.dumps([manifest, result.err, [request.headers for request in web.seen]])
    assert "hunter2" not in json.dumps([manifest, result.err])

    bundle("report", "b", "-o", "papers")
    assert "https://data.example/moved" in Path("papers/review.html").read_text()
    web.seen.clear()
    assert fetch("--locked", "b", "--cache-dir", "another-host", o="again").json["id"] == manifest["id"]
    update = record(job + "get('/page?2')", "--base", "b", o="update").json
    assert [request.path for request in web.seen] == ["/page?2"]
    assert carried_paths(update) == ["files/job.py"]
    assert "ok      run job.py" in run_inside()
    assert "ok      run job.py" in run_inside("update")


def test_the_hubs_models_and_datasets_travel_at_their_commits(record, hub, pypi, hub_client_files, monkeypatch):
    pypi.add(wheel("client", files=hub_client_files))
    commit = hub.publish(NAME, TINY, private=True)
    hub.publish("acme/named", TINY)
    hub.publish("acme/cached", TINY)
    hub.publish("acme/two", {"a.txt": b"old"}, revision="v1")
    hub.publish("acme/two", {"a.txt": b"new"})
    hub.publish("acme/rows", {"README.md": b"", "en/0.csv": b"0", "en/1.csv": b"1", "fr/0.csv": b"2"}, kind="dataset")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    job = f"""
from huggingface_hub import file_exists, hf_hub_download
def read(*words, **options): return open(hf_hub_download(*words, **options)).read()
assert read({NAME!r}, "pytorch_model.bin") == "pickled weights" and not file_exists({NAME!r}, "absent")
assert read("acme/named", "onnx/model.onnx") == "exported weights"
assert [read("acme/two", "a.txt", revision=revision) for revision in ("v1", None)] == ["old", "new"]
assert read("acme/rows", "en/0.csv", repo_type="dataset") == "0"
assert read("acme/cached", "model.safetensors", local_files_only=True)
"""

    manifest = record(job, "client", "--model", "acme/named").json

    def files_of(name):
        return {inner["name"] for inner in package_in(manifest, name)["contents"]}

    assert package_in(manifest)["version"] == commit
    assert files_of(NAME) == TINY.keys() - {"model.safetensors", "onnx/model.onnx"}
    assert files_of("acme/named") == TINY.keys() - {"pytorch_model.bin"}
    assert files_of("acme/rows") == {"README.md", "en/0.csv", "en/1.csv"}
    assert TOKEN not in json.dumps([manifest, [request.headers for request in hub.storage.seen]])
    assert "ok      run job.py" in run_inside()


def test_an_upgrade_keeps_the_jobs_model_unless_the_job_runs_again(record, fetch, hub, pypi, hub_client_files):
    pypi.add(wheel("client", files=hub_client_files))
    first = hub.publish(NAME, TINY)
    record(f"from huggingface_hub import hf_hub_download; hf_hub_download({NAME!r}, 'config.json')", "client", o="old")
    second = hub.publish(NAME, {**TINY, "config.json": {"new": 1}})

    assert package_in(fetch("--upgrade", "--base", "old").json)["version"] == first
    assert package_in(fetch("--upgrade", "--rehearse", "--base", "old").json)["version"] == second


def test_an_update_drops_what_the_job_downloaded(record, fetch, bundle, web, hub, pypi, hub_client_files):
    pypi.add(wheel("client", files=hub_client_files))
    hub.publish(NAME, TINY)
    web.routes |= {"/old": b"old", "/kept": b"kept"}
    job = f"import huggingface_hub; huggingface_hub.hf_hub_download({NAME!r}, 'config.json'); get('/old'); get('/kept')"
    record(job, "client")
    fetch("--base", "b", "--drop", NAME, "--drop", "https://data.example/old", o="update")

    for name in ("b", "update"):
        bundle("install", name, "--venv", "v", "--no-check")
    status = bundle("status", "--venv", "v").out
    assert "/kept" in status and "/old" not in status and NAME not in status


def test_telemetry_and_uploads_are_not_sent_and_the_jobs_own_server_is_its_own(record, web):
    job = """
import http.server, threading
assert tried("https://pypi.org/pypi/app/json") == tried("/runs", b"results") == "failed"
assert tried("http://127.0.0.1:8123/") == "failed"
server = http.server.HTTPServer(("127.0.0.1", 8123), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request).start()
assert get("http://127.0.0.1:8123/job.py")
"""
    manifest = record(job, "--mirror", f"https://pypi.org={web.url}").json

    assert (web.seen, responses(manifest)) == ([], {})
    assert "version checks were not sent: https://pypi.org/pypi/app/json" in notes(manifest, warning=False)
    assert "POST https://data.example/runs fails" in notes(manifest, warning=True)


@pytest.mark.parametrize(
    ("job", "flags", "words"),
    [
        ("tried('/failing')", ["--retries", "0"], "goes on without a download"),
        ("get('/failing')", ["--retries", "0"], "503 Service Unavailable"),
        ("get('/absent')", [], "the server has no https://data.example/absent"),
        ("get('/a')", ["--no-record"], "add `--add https://data.example/a`"),
        ("tried('{other}/a')", [], "add `--mirror {other}={other}`"),
        ("tried('/leads-inside')", [], "is a local or private address"),
        ("get('/a?t=' + os.urandom(4).hex())", [], "asks for something new each time"),
        ("print('curl: (6) Could not resolve host: data.example')", [], "go through Python's HTTP clients"),
    ],
)
def test_a_job_that_lacks_a_download_is_no_pass_and_starts_no_search(record, web, serve, job, flags, words):
    other = serve()
    web.routes |= {"/a": b"a", "/failing": Reply(status=503), "/leads-inside": redirect(f"{other.url}/a")}

    assert words.format(other=other.url) in record(job.format(other=other.url), *flags, code=3).err

    assert other.seen == []
    assert web.seen == [] or "--no-record" not in flags


def test_a_bare_import_is_never_recorded_but_the_jobs_is(pypi, fetch, web):
    web.routes["/table"] = b"table"
    pypi.add(wheel("app", files={"app/__init__.py": START + "get('/table')"}))

    assert "`--add https://data.example/table`" in fetch("none", "app", "--rehearse", *web.flags, code=3).err
    assert web.seen == []
    manifest = fetch("none", "app", "--rehearse-command", "python -c 'import app'", *web.flags).json
    assert responses(manifest) == {"https://data.example/table": 200}


def test_the_time_that_a_download_takes_is_not_the_jobs(record, web):
    web.routes["/slow"] = Reply(b"x" * 300, trickle="body")
    assert responses(record("get('/slow')", "--rehearse-timeout", "5").json)


def test_the_wheel_of_a_spacy_pipeline_travels(pypi, fetch, web):
    load = """
def load(name):
    try: return __import__(name)
    except ImportError: raise OSError(f"[E050] Can't find model '{name}'. It doesn't seem to be a package") from None
"""
    pypi.add(wheel("spacy", "3.8.7", files={"spacy/__init__.py": load}), wheel("spacy", "3.8.6"))
    pipeline = wheel("en_core_web_sm", "3.8.0")
    web.routes[f"/explosion/spacy-models/releases/download/en_core_web_sm-3.8.0/{pipeline.filename}"] = pipeline.data
    command = ["--rehearse-command", "python -c \"import spacy; spacy.load('en_core_web_sm')\""]

    result = fetch("none", "spacy", *command, "--mirror", f"https://github.com={web.url}")

    assert versions(result.json) == {"spacy": "3.8.7", "en-core-web-sm": "3.8.0"}
    assert "Trying" not in result.err


def test_a_client_may_look_the_host_up_before_it_asks(record, web):
    web.routes["/rows"] = b"1"
    looks_up = "import socket\ntry: socket.getaddrinfo('data.example', 443)\nexcept OSError: pass\n"
    assert record(f"{looks_up}assert get('/rows') == b'1'").json["rehearsals"][0]["passed"][-1] == "run job.py"


@pytest.mark.parametrize("base", ["b", "probe.json"])
def test_the_job_and_its_downloads_outlast_an_update_that_was_not_rehearsed(record, web, pypi, fetch, bundle, base):
    pypi.add(wheel("extra"))
    web.routes["/rows.csv"] = b"1,2"
    Path("data").mkdir()
    Path("data/notes.txt").write_text("notes")
    job = "assert (get('/rows.csv'), os.environ['N'], open('data/notes.txt').read()) == (b'1,2', '2', 'notes')"
    record(job, "--env", "N=2", "--add", "data")
    bundle("install", "b", "--venv", "v", "--prefix", "p")
    bundle("probe", "--venv", "v", "-o", "probe.json")
    shutil.copytree("data", "more")
    fetch("extra", "--add", "more", "--base", base, o="update")
    fetch("--drop", "more", "--base", "update", o="next")
    web.seen.clear()

    bundle("install", "update", "--venv", "layer", "--layer-on", "v", "--prefix", "p")
    assert "ok      run job.py" in bundle("check", "--venv", "layer", "--job").out
    for update in ("update", "next"):
        bundle("install", update, "--venv", "v", "--prefix", "p", "--exact")
        assert "ok      run job.py" in bundle("check", "--venv", "v", "--job").out
        assert Path("p/data/notes.txt").exists()
        assert Path("p/more").exists() == (update == "update")
    assert not web.seen
