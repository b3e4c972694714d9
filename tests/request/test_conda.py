"""environment.yml, and what `conda list` prints."""

import pytest

from bundler.target.model import Target
from tests.fakes.archives import wheel
from tests.helpers import LINUX, notes, versions
from tests.request.files import wanted, write


def environment(*dependencies, top="name: env"):
    return write("environment.yml", top, "\n".join(["dependencies:", *(f"  - {line}" for line in dependencies)]))


@pytest.mark.parametrize(
    ("written", "meaning"),
    [
        ("pkg", "pkg"),
        ("pkg=1.10", "pkg==1.10.*"),
        ("pkg==1.2", "pkg==1.2"),
        ("pkg 1.2.*", "pkg==1.2.*"),
        ("pkg >= 1.2, <2", "pkg<2,>=1.2"),
        ("pkg=1.2.3=py311h1234567_0", "pkg==1.2.3"),
        ("conda-forge::pkg[version='>=1']", "pkg>=1"),
        ("opencv=4.6.0=py310h1234567_2", "opencv-python==4.6.0.*"),
        ("matplotlib-base", "matplotlib"),
        ("pytorch::pytorch=2.0.0", "torch==2.0.0"),
        ("pytorch=2.0", "torch==2.0.*"),
        ("sentencepiece=0.2.1=ha8de79c_4", "sentencepiece==0.2.1"),
        ("sentencepiece-python", "sentencepiece"),
        ("antlr-python-runtime=4.9.3=pyhd8ed1ab_1", "antlr4-python3-runtime==4.9.3"),
        ("soxr-python", "soxr"),
        ("charset-normalizer=3.5.2=h1114479_0", "charset-normalizer==3.5.2"),
        ("libertem", "libertem"),
        ("lit-nlp", "lit-nlp"),
        ("in-no-map=1.0=pyhd8ed1ab_0", "in-no-map==1.0"),
    ],
)
def test_condas_spelling_in_the_standards(written, meaning):
    assert wanted(environment(written)) == [meaning]


def test_an_environment_gives_its_python_its_backend_and_both_kinds_of_package(pypi, plan):
    pypi.add_cu117()
    pypi.add(wheel("einops"), wheel("ffmpeg"), wheel("pillow", "9"), wheel("pillow", "10"))
    write("more.txt", "einops")
    pip = "pip:\n    - -r more.txt\n    - pillow==9"
    path = environment("python=3.10", "pytorch", "pytorch-cuda=11.7", "ffmpeg", "mkl", "pillow=10", "dataclasses", pip)
    result = plan("-r", path, "--platform", "linux")
    assert versions(result) == {"torch": "2.0.1", "triton": "2.0.0", "numpy": "1.26.4", "einops": "1.0", "pillow": "9"}
    assert result["environments"][0]["target"]["python"] == "3.10"
    assert "pytorch is torch there" in notes(result)
    assert "left out dataclasses, mkl and pytorch-cuda" in notes(result)
    assert "`--with ffmpeg`" in notes(result, warning=True)


def test_flags_that_differ_from_the_file_are_never_taken_in_silence(pypi, fetch, plan):
    pypi.add_cu117()
    assert "(cpuonly) means cpu" in fetch("cu117", "-r", environment("pytorch", "cpuonly"), *LINUX, code=2).err
    warnings = notes(
        plan("cu117", "-r", environment("python=3.9", "pytorch", "cudatoolkit=11.3"), *LINUX), warning=True
    )
    assert "(cudatoolkit=11.3) means cu113" in warnings
    assert "is for Python 3.9, and the target has 3.11" in warnings


def test_all_that_is_left_out_is_named_but_for_what_only_asks_for_a_package_that_was_taken(pypi, plan):
    pypi.add(wheel("seaborn"), wheel("icu"))
    exported = ["seaborn=1.0=hd8ed1ab_2", "seaborn-base=1.0=pyhd8ed1ab_2", "icu=1.0=py310h44b86e0_2", "novel=1=h0_0"]
    result = plan("none", "-r", environment(*exported))
    assert versions(result) == {"seaborn": "1.0"}
    assert "not known as a Python package: icu, novel;" in notes(result, warning=True)


def test_a_channels_login_and_token_are_not_repeated(pypi, plan):
    pypi.add(wheel("six"))
    result = plan("none", "-r", environment("six", top="channels: ['https://me:s3cret@corp.invalid/t/t0ken/acme']"))
    assert "what came from https://corp.invalid/acme is" in notes(result, warning=True)


def test_selectors_choose_by_the_target():
    path = environment("everywhere", "sel(win): wmi", "uvloop  # [not win]")
    assert wanted(path) == ["everywhere", "uvloop"]
    assert wanted(path, Target("windows-x86_64", "3.11")) == ["everywhere", "wmi"]


def test_a_private_channel_gets_a_warning_and_an_unknown_name_the_way_to_carry_it(pypi, fetch):
    error = fetch("none", "-r", environment("foldseek", top="channels: [conda-forge, acme]"), code=3).err
    assert "check that what came from acme is the same package" in error
    assert "`--with foldseek`" in error


def test_a_release_that_only_conda_has_is_not_answered_with_choose_another(pypi, fetch):
    pypi.add(wheel("molmaker", "0.2", tag="cp27-cp27m-win32"))
    error = fetch("none", "-r", environment("molmaker>=0.3"), code=3).err
    assert "has no such release of molmaker, and no other that suits this target" in error
    assert "`--with molmaker`" in error


@pytest.mark.parametrize(
    "content",
    [
        "# $ conda create --name <env>\nzlib=1.2=h5eee18b_0\nsix=1.16.0=pyhd3eb1b0_1\nrich=13.0=pypi_0",
        "zlib=1.2=h5eee18b_0\nsix=1.16.0=pyhd3eb1b0_1\nrich=13.0=pypi_0",
        "# packages in environment at /env:\n#\n# Name Version Build Channel\nzlib   1.2   h5eee18b_0\n"
        "six   1.16.0   pyhd3eb1b0_1   conda-forge\nrich   13.0   pypi_0   pypi",
        "@EXPLICIT\nhttps://example.invalid/linux-64/zlib-1.2-h5eee18b_0.conda#abc\n"
        "https://example.invalid/noarch/six-1.16.0-pyhd3eb1b0_1.tar.bz2\nhttps://example.invalid/rich-13.0-py_0.conda",
    ],
)
def test_every_form_of_conda_list(content):
    assert wanted(write("packages.txt", content)) == ["rich==13.0", "six==1.16.0"]


def test_an_export_gives_its_platform_and_names_what_was_editable(pypi, plan):
    pypi.add(wheel("six"), wheel("mine"))
    result = plan("none", "-r", write("r.txt", "# platform: osx-arm64\nsix=1.0=py_0\nmine=1.0=dev_0"))
    assert (versions(result), result["environments"][0]["target"]["platform"]) == ({"six": "1.0"}, "macos-arm64")
    assert "left out mine, which `pip install -e` had put there" in notes(result, warning=True)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("dependencies:\n\t- a", "not valid YAML"),
        ("jobs: {}", "not a conda environment"),
        ("dependencies:\n  - a=1|2", "environment.yml:2"),
        ("dependencies:\n  - conda:\n    - a", "only `pip:` may have a list"),
        ("dependencies:\n  - pip:\n    - a: b", "put the requirement in quotes"),
    ],
)
def test_a_fault_is_reported_with_its_line(pypi, fetch, content, words):
    assert words in fetch("none", "-r", write("environment.yml", content), code=2).err
