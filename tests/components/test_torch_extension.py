"""Source that compiles against torch is refused, and source that only mentions torch is built."""

import textwrap

import pytest

from tests.fakes.archives import Archive, project_files, tarred, wheel
from tests.helpers import notes, versions

KERNEL = "#include <torch/extension.h>\n"
DROPS_ITS_EXTENSION = """
try:
    from torch.utils.cpp_extension import CppExtension
    CppExtension("ops._ext", ["csrc/kernel.cpp"])
except Exception:
    pass
"""
COMPILES_ONLY_BESIDE_A_GPU = """
try:
    import torch
    has_gpu = torch.cuda.is_available()
except ImportError:
    has_gpu = False
"""
RECORDS_THE_VERSION = """
import torch, zipfile
with zipfile.ZipFile("ops-1.0-py3-none-any.whl", "a") as wheel:
    wheel.writestr("ops/built_for.py", torch.__version__)
"""


def ops(script="", *, requires=(), holds_kernel=False, in_wheel=None):
    """The sdist of `ops`, whose build runs *script*."""
    files = project_files(wheel("ops", files=in_wheel), requires, "import script")
    files["script.py"] = textwrap.dedent(script)
    if holds_kernel:
        files["csrc/kernel.cpp"] = KERNEL
    return Archive("ops-1.0.tar.gz", tarred({f"ops-1.0/{name}": content for name, content in files.items()}))


def test_a_pure_package_that_names_torch_among_its_tools_is_built_without_it(pypi, plan):
    pypi.add(wheel("helper", requires=["torch"]), ops("import helper", requires=["torch>=1.7", "helper"]))
    assert versions(plan("none", "ops", "--build-sdists")) == {"ops": "1.0"}
    assert not pypi.server.asked("/torch")


def test_a_pure_package_whose_script_cannot_do_without_importing_torch_is_built(pypi, plan):
    pypi.add(ops("import torch.nn; assert not torch.cuda.is_available()"))
    assert versions(plan("none", "ops", "--build-sdists")) == {"ops": "1.0"}


def test_a_package_that_compiles_on_first_use_is_built_with_a_warning(pypi, plan):
    pypi.add(ops(COMPILES_ONLY_BESIDE_A_GPU, holds_kernel=True, in_wheel={"ops/kernel.cpp": KERNEL}))
    assert "the target needs a compiler" in notes(plan("none", "ops", "--build-sdists"), warning=True)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (ops(DROPS_ITS_EXTENSION), "asks torch to compile an extension"),
        (ops(COMPILES_ONLY_BESIDE_A_GPU, holds_kernel=True), "leaves out csrc/kernel.cpp"),
        (ops("raise SystemExit('CMake cannot find Torch')", holds_kernel=True), "CMake cannot find Torch"),
        (ops(RECORDS_THE_VERSION), "writes the version of torch into ops/built_for.py"),
        (ops(in_wheel={"ops/_ext.so": b"\0libc10.so\0"}), "ops/_ext.so links to"),
    ],
    ids=["dropped", "left-out", "failed", "versioned", "linked"],
)
def test_a_build_that_depends_on_torch_is_refused_with_its_reason(pypi, fetch, source, why):
    pypi.add(source)
    error = fetch("none", "ops", "--build-sdists", code=3).err
    assert "compiles against torch" in error
    assert why in error
