"""A bundle is for a GPU that its kernels run on, or fetch says that it is not."""

import pytest

from tests.fakes.archives import family_wheel, wheel
from tests.helpers import LINUX, notes, versions

ARM = ["--platform", "linux-aarch64", "--python", "3.11"]
WINDOWS = ["--platform", "windows-x86_64", "--python", "3.11"]


@pytest.fixture(autouse=True)
def numpy(pypi):
    pypi.add(wheel("numpy"))


@pytest.mark.parametrize(
    ("backend", "torch", "machine", "gpu", "fits"),
    [
        ("rocm6.2.4", "2.6.0", LINUX, "RX 9070", False),
        ("rocm6.2.4", "2.6.0", LINUX, "RX 7600", False),
        ("rocm6.2.4", "2.7.1", LINUX, "RX 7600", True),
        ("rocm6.1", "2.5.1", LINUX, "gfx1101", False),
        ("rocm6.1", "2.6.0", LINUX, "gfx1101", True),
        ("rocm7.0", "2.10.0", LINUX, "gfx1151", True),
        ("rocm7.2", "2.12.1", LINUX, "Radeon 780M", False),
        ("rocm7.2", "2.13.0", LINUX, "Radeon 780M", True),
        ("cu128", "2.7.1", WINDOWS, "GTX 1080", True),
        ("cu128", "2.7.1", LINUX, "GTX 1080", False),
        ("cu126", "2.6.0", ARM, "A100", False),
        ("cu128", "2.7.1", ARM, "GB200", True),
        ("cu129", "2.8.0", ARM, "A100", True),
        ("cu128", "2.9.1", ARM, "Thor", False),
        ("cu130", "2.9.1", ARM, "Thor", True),
    ],
)
def test_the_kernels_of_a_build_decide(bundle, backend, torch, machine, gpu, fits):
    (offer,) = bundle("list", backend, *machine, "--gpu", gpu, "--json").json["targets"][0]["backends"]
    assert torch in offer["releases"]
    assert (torch in offer["fitting"]) == fits


def test_an_orin_is_sent_to_the_first_cuda_that_runs_on_it(fetch, plan, torch_index):
    error = fetch("cu126", "--gpu", "Jetson AGX Orin", *ARM, code=6).err
    assert "a Jetson Orin (sm_87)" in error
    assert "`bundle fetch cu132`" in error
    torch_index.add_build("cu132", "2.14.1")
    assert "needs a JetPack" in notes(plan("cu132", "torch==2.14.1+cu132", "--gpu", "Orin", *ARM), warning=True)


def test_an_older_jetson_takes_nvidias_own_wheel_by_force(fetch, tmp_path):
    error = fetch("auto", "--gpu", "Jetson Xavier NX", *ARM, code=6).err
    assert "the torch wheel that NVIDIA builds for this Jetson Xavier's JetPack, and add --force" in error
    nvidias = family_wheel("torch", "2.1.0a0+nv23.6", "cu114").save(tmp_path)
    assert versions(fetch("cu114", nvidias, "--gpu", "Xavier", *ARM, "--force").json)["torch"] == "2.1.0a0+nv23.6"


def test_a_jetson_on_the_wrong_platform_is_told_the_right_one(fetch):
    assert "`--platform linux-aarch64`" in fetch("cu126", "--gpu", "Orin", *LINUX, code=6).err


def test_a_release_that_the_catalog_lacks_is_no_way_out_of_a_refusal(plan, torch_index):
    for release in ("2.10.0", "2.11.0", "2.11.1"):
        torch_index.add_build("cu128", release)
    result = plan("cu128", "torch", "--source", "pytorch", "--gpu", "V100", *LINUX)
    assert versions(result)["torch"] == "2.10.0+cu128"


def test_auto_takes_no_backend_merely_because_its_gpus_are_not_known(fetch):
    error = fetch("auto", "--gpu", "RX 6700 XT", *LINUX, code=6).err
    assert "the target has gfx1031" in error
    assert "rocm10.0" not in error


@pytest.mark.parametrize(
    ("gpus", "backend"),
    [
        ("gfx1100,gfx1036", "rocm7.2"),
        ("gfx1151", "rocm7.2"),
        ("gfx1036,sm_89", "cu126"),
        ("sm_35,sm_80", "cu126"),
        ("Intel UHD Graphics 770,RTX 4090", "cu126"),
    ],
)
def test_the_real_card_decides_and_not_the_one_for_the_screen(plan, torch_index, gpus, backend):
    torch_index.add_build(backend, "2.14.1")
    result = plan("auto", "torch", "--gpu", gpus, "--driver", "570.1", *LINUX)
    assert versions(result)["torch"] == f"2.14.1+{backend}"


def test_a_small_card_counts_only_alone_and_a_mixed_cluster_must_fit_whole(bundle):
    def fits(*gpus):
        listed = bundle("list", "cu130", *LINUX, "--gpu", ",".join(gpus), "--json").json
        return bool(listed["targets"][0]["backends"][0]["fitting"])

    assert (fits("Quadro P400", "A100"), fits("Quadro P400"), fits("P100", "A100")) == (True, False, False)


def test_force_goes_on_despite_the_gpu_and_the_manifest_says_so(fetch, pypi):
    pypi.add_cu117()
    result = fetch("cu117", "torch", "--gpu", "H100", *LINUX, "--force").json
    assert versions(result)["torch"] == "2.0.1"
    assert "because of --force, although torch 2.0.1+cu117 cannot run on this GPU" in notes(result, warning=True)


def test_force_takes_a_release_that_fits_while_there_is_one(plan, pypi, torch_index):
    pypi.add(wheel("addon", requires=["torch>=2.11"]))
    torch_index.add_build("cu128", "2.10.0")
    torch_index.add_build("cu128", "2.11.0")
    flags = ["--source", "pytorch", "--gpu", "V100", *LINUX, "--force"]
    fitting = plan("cu128", "torch", *flags)
    assert (versions(fitting)["torch"], "--force" in notes(fitting)) == ("2.10.0+cu128", False)
    forced = plan("cu128", "addon", *flags)
    assert (versions(forced)["torch"], "--force" in notes(forced)) == ("2.11.0+cu128", True)


def test_auto_with_force_takes_the_nearest_backend(plan, torch_index):
    torch_index.add_build("rocm7.2", "2.14.1")
    result = plan("auto", "torch", "--gpu", "gfx1031", *LINUX, "--force")
    assert versions(result)["torch"] == "2.14.1+rocm7.2"


@pytest.mark.parametrize(
    ("cards", "backend"),
    [(["gfx1036", "gfx1100"], "rocm7.2"), (["gfx1031", "gfx1100"], "rocm7.2"), (["gfx1036"], "cpu")],
)
def test_install_takes_the_gpu_build_if_any_real_card_runs_it(fetch, bundle, torch_index, monkeypatch, cards, backend):
    for name in ("cpu", "rocm7.2"):
        torch_index.add_build(name, "2.13.0")
    monkeypatch.setattr("bundler.target.probe.platform_name", lambda: "linux-x86_64")
    monkeypatch.setattr("bundler.target.probe.gpus", lambda: (cards, None))
    fetch("cpu,rocm7.2", "torch==2.13.0", "--source", "pytorch")
    assert bundle("install", "b", "--venv", "env", "--dry-run", "--json").json["environment"].startswith(backend)
