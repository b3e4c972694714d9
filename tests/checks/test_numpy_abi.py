"""A wheel that was compiled for NumPy 1 travels with NumPy 1."""

import pytest

from tests.fakes.archives import wheel
from tests.helpers import LINUX, notes, versions

FOR_NUMPY_1 = b"numpy.core._multiarray_umath\0module compiled against ABI version 0x%x but this version of numpy is"
FOR_NUMPY_2 = b"numpy._core._multiarray_umath\0" + FOR_NUMPY_1


@pytest.fixture(autouse=True)
def numpy(pypi):
    pypi.add(wheel("numpy", "1.26.4"), wheel("numpy", "2.1.0"))


def compiled(content):
    files = {"fast/_small.abi3.so": b"x", "fast/_arrays.abi3.so": content}
    return wheel("fast", requires=["numpy"], tag="cp39-abi3-manylinux2014_x86_64", files=files)


@pytest.mark.parametrize("padding", [0, (1 << 20) - 10, (1 << 20) - 50])
@pytest.mark.parametrize(
    ("content", "numpy_version"), [(FOR_NUMPY_1, "1.26.4"), (FOR_NUMPY_2, "2.1.0"), (b"", "2.1.0")]
)
def test_numpy_follows_what_a_dependency_was_compiled_for(pypi, plan, padding, content, numpy_version):
    pypi.add(compiled(bytes(padding) + content), wheel("app", requires=["fast"]))
    assert versions(plan("none", "app", *LINUX))["numpy"] == numpy_version


def test_the_note_names_the_wheel_also_from_the_cache(pypi, fetch):
    pypi.add(compiled(FOR_NUMPY_1))
    for _ in range(2):
        said = notes(fetch("none", "fast", *LINUX).json)
        assert "took numpy 1.26.4, not 2.1.0: fast 1.0 was compiled for NumPy 1" in said


def test_a_pair_that_the_base_has_already_is_a_warning_in_an_update(pypi, fetch):
    pypi.add(compiled(FOR_NUMPY_1), wheel("six"))
    fetch("none", "fast", "numpy>=2", "--force", *LINUX, o="old")
    assert "take a newer fast, or numpy<2" in notes(fetch("six", "--base", "old").json, warning=True)


def test_a_pin_on_numpy_2_is_refused_beside_such_a_wheel_only_if_the_user_named_it(pypi, fetch):
    pypi.add(compiled(FOR_NUMPY_1), wheel("app", requires=["fast"]))

    assert "take a newer fast, or numpy<2" in fetch("none", "fast", "numpy>=2", *LINUX, code=3).err
    for request in (["app"], ["fast", "--force"]):
        assert "compiled for NumPy 1" in notes(fetch("none", *request, "numpy>=2", *LINUX).json, warning=True)
