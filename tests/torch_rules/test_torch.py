"""The right torch, from the right place, beside packages that work with it."""

import sys
from pathlib import Path

import pytest

from bundler.catalog.data import FOLDER
from tests.fakes.archives import family_wheel, sdist, wheel
from tests.helpers import LINUX, filenames, notes, shell, versions


def test_cu117_comes_from_pypi_with_its_companions(pypi, plan, torch_index):
    pypi.add_cu117()
    result = plan("cu117", *LINUX)
    expected = {"torch": "2.0.1", "torchvision": "0.15.2", "torchaudio": "2.0.2", "numpy": "1.26.4", "triton": "2.0.0"}
    assert versions(result) == expected
    assert result["environments"][0]["needs"]["driver"] == "450.80.02"
    assert not torch_index.pages.seen


def test_old_torch_gets_numpy_1_and_an_explicit_2_is_flagged(pypi, plan):
    pypi.add_cu117()
    capped = plan("cu117", "torchvision", "numpy>=1.20", *LINUX)
    assert versions(capped)["numpy"] == "1.26.4"
    assert "took numpy 1.26.4, not 2.3.0: torch before 2.3 was compiled against NumPy 1" in notes(capped)
    forced = plan("cu117", "numpy>=2", *LINUX)
    assert versions(forced)["numpy"] == "2.3.0"
    assert "kept numpy 2.3.0 as you asked" in notes(forced, warning=True)


def test_what_needs_numpy_2_without_saying_so_follows_numpy_down(pypi, plan):
    pypi.add_cu117()
    pypi.add(wheel("pyarrow", "25.0.1"), wheel("pyarrow", "26.0.0"))
    capped = plan("cu117", "pyarrow", *LINUX)
    assert versions(capped)["pyarrow"] == "25.0.1"
    assert "not 26.0.0: later releases refuse NumPy 1" in notes(capped)
    assert versions(plan("cu117", "pyarrow", "numpy>=2", *LINUX))["pyarrow"] == "26.0.0"


def test_what_a_package_imports_without_asking_comes_too(pypi, fetch):
    pypi.add(wheel("triton", "3.2.0"), wheel("triton", "3.3.0"))
    assert "imports setuptools, which the bundle lacks" in notes(fetch("none", "triton<3.3").json, warning=True)
    pypi.add(wheel("setuptools"))
    assert set(versions(fetch("none", "triton<3.3").json)) == {"triton", "setuptools"}
    assert set(versions(fetch("none", "triton").json)) == {"triton"}


def test_the_numpy_cap_holds_other_packages_back_or_names_them(pypi, plan, fetch):
    pypi.add_cu117()
    pypi.add(wheel("opencv", "4.11", ["numpy"]), wheel("opencv", "4.12", ["numpy>=2"]))
    assert versions(plan("cu117", "opencv", *LINUX))["opencv"] == "4.11"
    error = fetch("cu117", "opencv==4.12", *LINUX, code=3).err
    assert "opencv 4.12 needs numpy>=2" in error
    assert "numpy<2 is needed, because torch before 2.3" in error


@pytest.mark.parametrize(("torch", "numpy"), [("2.4.0", "1.26.4"), ("2.4.1", "2.3.0")])
def test_the_numpy_cap_lasts_longer_on_windows(pypi, plan, torch, numpy):
    pypi.add(family_wheel("torch", torch, "cpu"), wheel("numpy", "1.26.4"), wheel("numpy", "2.3.0"))
    assert versions(plan("cpu", "torch", "--platform", "windows", "--python", "3.11"))["numpy"] == numpy


def test_an_add_on_cannot_swap_the_backend(pypi, plan, fetch, torch_index):
    pypi.add(family_wheel("torch", "2.9.0", "cpu"), wheel("numpy"), wheel("addon", requires=["torch>=2.1"]))
    torch_index.add_build("cu117", "2.0.1")
    windows = ["--platform", "windows-x86_64", "--python", "3.11"]
    assert versions(plan("cu117", "torch", *windows))["torch"] == "2.0.1+cu117"
    assert "addon 1.0 needs torch>=2.1" in fetch("cu117", "addon", *windows, code=3).err


def test_a_companion_of_another_build_fails_at_fetch(pypi, fetch):
    error = fetch("torch==2.0.1+cu117", "torchvision==0.15.2+cpu", *LINUX, code=2).err
    assert "torchvision==0.15.2+cpu) means cpu" in error
    pypi.add(family_wheel("torch", "2.0.1", "cu117"), family_wheel("torchvision", "0.15.2", "cpu"), wheel("numpy"))
    assert "it is the cpu build, and torch is cu117" in fetch("cu117", "torchvision", *LINUX, code=3).err
    assert not Path("b").exists()


def test_the_wheel_is_the_truth_when_the_catalog_is_wrong(pypi, fetch):
    pypi.add(family_wheel("torch", "2.0.1", "cpu"), wheel("numpy"))
    assert "its own torch/version.py says cpu" in fetch("cu117", "torch", *LINUX, code=3).err


def test_a_floor_in_the_torch_extra_is_respected(pypi, plan):
    pypi.add_cu117()
    pypi.add(
        wheel("models", "1", ["torch>=2.0; extra == 'torch'"]), wheel("models", "2", ["torch>=2.1; extra == 'torch'"])
    )
    pypi.add(wheel("tuner", "1", ["models"]), wheel("tuner", "2", ["models>=2"]))
    held = plan("cu117", "tuner", *LINUX)
    assert (versions(held)["models"], versions(held)["tuner"]) == ("1", "1")
    assert "took models 1, not 2: its torch extra needs torch 2.1" in notes(held)
    for pin in ("models==2", "tuner==2"):
        pinned = plan("cu117", pin, *LINUX)
        assert versions(pinned)["models"] == "2"
        assert "may switch off torch below 2.1" in notes(pinned, warning=True)


def test_a_measured_exception_beats_the_stated_floor(pypi, plan):
    pypi.add_cu117()
    pypi.add(*(wheel("transformers", version, ["torch>=2.0; extra == 'torch'"]) for version in ("4.49.0", "4.51.0")))
    assert versions(plan("cu117", "transformers", *LINUX))["transformers"] == "4.49.0"


def test_auto_source_takes_pypi_only_where_its_wheel_is_the_backend(pypi, plan, torch_index):
    pypi.add(family_wheel("torch", "2.4.1", "cu121"), family_wheel("torch", "2.5.1", "cu124"), wheel("numpy"))
    pypi.add(wheel("addon", requires=["torch==2.4.1"]))
    torch_index.add_build("cu121", "2.5.1")
    torch_index.add_build("cu121", "2.4.1")
    assert versions(plan("cu121", "addon", *LINUX))["torch"] == "2.4.1"
    assert not torch_index.pages.seen
    assert versions(plan("cu121", "torch", *LINUX))["torch"] == "2.5.1+cu121"
    assert versions(plan("cu121", "torch", "--source", "pypi", *LINUX))["torch"] == "2.4.1"
    assert versions(plan("cu121", "addon", "--source", "pytorch", *LINUX))["torch"] == "2.4.1+cu121"
    assert versions(plan("torch==2.4.1+cu121", *LINUX))["torch"] == "2.4.1+cu121"
    assert versions(plan("torch==2.4.1+cu121", "--source", "pypi", *LINUX))["torch"] == "2.4.1"


def test_a_package_that_pins_the_label_moves_the_family_to_the_index(pypi, plan, torch_index):
    pypi.add_cu117()
    pypi.add(wheel("addon", requires=["torch==2.0.1+cu117"]))
    torch_index.add_build("cu117", "2.0.1")
    assert versions(plan("cu117", "addon", *LINUX))["torch"] == "2.0.1+cu117"


def test_only_the_exact_label_counts_and_other_packages_come_from_the_general_index(pypi, fetch, torch_index):
    pypi.add(wheel("numpy", "1.26.4"), wheel("jinja2", "3.1"), wheel("triton", "2.0.0", files={"triton/pypi": ""}))
    torch_index.add_build(
        "cu117", "2.0.1", "0.15.2", "2.0.2", ["Jinja2", "triton==2.0.0"], elsewhere=True, metadata=True
    )
    torch_index.add("cu117", family_wheel("torch", "2.0.1+cu117.with.pypi.cudnn", "cu117"), wheel("jinja2", "2.0"))
    torch_index.add("", family_wheel("torch", "2.0.2", "cpu"), wheel("triton", "2.0.0"), hashed=False)
    result = fetch("cu117", "--torch-index-url", torch_index.url, *LINUX).json
    assert (versions(result)["torch"], versions(result)["jinja2"]) == ("2.0.1+cu117", "3.1")
    files = {file["path"].partition("/")[2].partition("-")[0]: file for file in result["files"]}
    assert files["torch"]["url"].startswith(torch_index.files.url)
    assert files["triton"]["url"] == "https://download.pytorch.org/whl/triton-2.0.0-py3-none-any.whl"
    assert (files["torch"]["hash_origin"], files["triton"]["hash_origin"]) == ("index", "first-download")


def test_unlabelled_wheels_and_one_name_with_two_contents(pypi, fetch, torch_index):
    tag = "cp311-cp311-linux_aarch64"
    pypi.add(wheel("numpy"))
    torch_index.add("", family_wheel("torch", "2.5.1", "cpu", tag="cp311-none-macosx_11_0_arm64"))
    for backend in ("cpu", "cu124"):
        torch_index.add(backend, family_wheel("torch", "2.5.1", backend, tag=tag))
    flags = ["torch==2.5.1", "--source", "pytorch", "--python", "3.11", "--platform", "linux-aarch64,macos-arm64"]
    result = fetch("cpu,cu124", *flags).json
    names = [each["name"] for each in result["environments"]]
    assert names == ["cpu-linux-aarch64-py3.11", "cu124-linux-aarch64-py3.11", "cpu-macos-arm64-py3.11"]
    assert filenames(result).count(f"torch-2.5.1-{tag}.whl") == 2
    assert "left out cu124 on macos-arm64" in notes(result)
    assert len({file["sha256"] for file in result["files"]}) == 4


def test_a_rocm_closure_with_its_sdist_and_nothing_of_the_family_from_pypi(pypi, fetch, torch_index):
    pypi.add(wheel("numpy"), wheel("triton-rocm", "99"), wheel("rocm", "99"), wheel("rocm-sdk-libraries", "99"))
    torch_index.add_build("rocm7.14", "2.14.0", requires=["triton-rocm", "rocm[libraries]"])
    rocm = sdist(wheel("rocm", "7.14.0", ["rocm-sdk-libraries; extra == 'libraries'"]))
    torch_index.add("rocm7.14", wheel("triton-rocm", "3.8"), wheel("rocm-sdk-libraries", "7.14.0"), rocm, hashed=False)
    assert "--build-sdists" in fetch("rocm7.14", "torch", *LINUX, code=3).err
    result = versions(fetch("rocm7.14", "torch", "--build-sdists", *LINUX).json)
    assert (result["rocm"], result["rocm-sdk-libraries"], result["triton-rocm"]) == ("7.14.0", "7.14.0", "3.8")


def test_an_xpu_closure_and_a_companion_that_the_index_lacks(pypi, plan, torch_index):
    pypi.add(wheel("numpy"), wheel("intel-sycl-rt", "2025.1"))
    torch_index.add_build("xpu", "2.8.0", "0.23.0", requires=["intel-sycl-rt", "pytorch-triton-xpu"])
    torch_index.add("xpu", wheel("pytorch-triton-xpu", "3.4.0"), wheel("intel-sycl-rt", "2024.0"))
    result = plan("xpu", *LINUX)
    assert (versions(result)["intel-sycl-rt"], versions(result)["pytorch-triton-xpu"]) == ("2025.1", "3.4.0")
    assert "left out torchaudio" in notes(result, warning=True)


def test_a_nightlys_family_is_of_one_night(pypi, plan, torch_index):
    pypi.add(wheel("numpy"))
    for day, names in (("20261220", ("torch", "torchvision", "torchaudio")), ("20261221", ("torch", "torchvision"))):
        torch_index.add("nightly/cu132", *(family_wheel(name, f"3.0.0.dev{day}+cu132", "cu132") for name in names))
    result = plan("cu132", "--channel", "nightly", *LINUX)
    assert {version for name, version in versions(result).items() if name != "numpy"} == {"3.0.0.dev20261220+cu132"}
    assert "is not in the catalog" in notes(result)


def test_the_test_channel(pypi, plan, torch_index):
    pypi.add(wheel("numpy"))
    torch_index.add_build("cpu", "2.17.0", folder="test/cpu")
    assert versions(plan("cpu", "torch", "--channel", "test", *LINUX))["torch"] == "2.17.0+cpu"


def test_a_release_or_backend_that_the_catalog_lacks_still_works(pypi, plan, torch_index):
    pypi.add(wheel("numpy"), family_wheel("torch", "2.16.0", "cu132"), family_wheel("torch", "2.17.0", "cu132"))
    pypi.add(family_wheel("torch", "2.18.0", "cu140"))
    torch_index.add_build("cu139", "2.18.0")
    assert versions(plan("cu132", "torch", *LINUX))["torch"] == "2.17.0"
    assert versions(plan("cu140", "torch", *LINUX))["torch"] == "2.18.0"
    result = plan("cu139", "torch", *LINUX)
    assert versions(result)["torch"] == "2.18.0+cu139"
    assert "its GPU architectures" in notes(result)


def test_a_cuda_release_that_has_no_index_names_the_nearest(pypi, fetch):
    pypi.add_cu117()
    assert "try cu121" in fetch("12.2", *LINUX, code=3).err


def test_none_asks_for_a_backend_when_torch_is_pulled_in(pypi, fetch):
    pypi.add_cu117()
    pypi.add(wheel("addon", requires=["torch"]))
    assert "addon needs torch, and the backend is none" in fetch("none", "addon", code=2).err


def test_an_add_on_for_another_torch_is_flagged(pypi, fetch, serve):
    pypi.add_cu117()
    pypi.add(sdist(wheel("flash-attn", "2.5")))
    page, scatter = serve(), wheel("torch-scatter", "2.1+pt113cu117")
    page.routes = {"/torch-1.13.0%2Bcu117.html": f'<a href="{scatter.filename}">x</a>'.encode()}
    page.routes["/" + scatter.filename.replace("+", "%2B")] = scatter.data
    error = fetch("cu117", "torch-scatter", "-f", f"{page.url}/torch-1.13.0+cu117.html", *LINUX, code=3).err
    assert "it is for torch 1.13 cu117" in error
    assert "is for another build of torch" in fetch("cu117", scatter.save(Path("local")), *LINUX, code=3).err
    assert "compiles against one build of torch" in fetch("cu117", "flash-attn", "--build-sdists", *LINUX, code=3).err


def test_the_example_spec_gives_four_environments_that_pip_tells_apart(pypi, fetch, torch_index):
    pypi.add(family_wheel("torch", "2.6.0", "cu124"), family_wheel("torchvision", "0.21.0", "cu124", ["torch==2.6.0"]))
    pypi.add(wheel("numpy"), wheel("onnx", "1.17.0"), wheel("onnxruntime", "1.19.2"), wheel("onnxruntime", "1.20.1"))
    torch_index.add_build("cpu", "2.6.0", "0.21.0")
    result = fetch("--spec", FOLDER / "examples" / "ci-images.toml").json
    table = [(versions(result, n)["torch"], versions(result, n)["onnxruntime"]) for n in range(4)]
    assert table == [("2.6.0+cpu", "1.19.2"), ("2.6.0", "1.19.2"), ("2.6.0+cpu", "1.20.1"), ("2.6.0", "1.20.1")]
    assert len(result["files"]) == 8
    for backend, folder in (("cpu", "torch-2.6.0+cpu.dist-info"), ("cu124", "torch-2.6.0.dist-info")):
        for tool in (["pip", "install"], ["uv", "pip", "install", "--python", sys.executable]):
            where = f"{backend}-{tool[0]}"
            shell(
                sys.executable, "-m", *tool, "--target", where, "-r", f"b/requirements-{backend}-linux-x86_64-py311.txt"
            )
            assert Path(where, folder).is_dir()
