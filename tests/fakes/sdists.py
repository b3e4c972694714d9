"""Tiny sdists as setuptools writes them."""

from tests.fakes.archives import Archive, tarred


def setup_py(arguments="", before=""):
    return f"from setuptools import find_packages, setup\n{before}\nsetup({arguments})\n"


def pure_sdist(name, version="1.0", requires=(), files=None):
    """It installs one package of its own name, unless *files* has another setup.py. A file of None is left out."""
    arguments = f"name={name!r}, version={version!r}, packages=find_packages(), install_requires={list(requires)!r}"
    members = {
        "PKG-INFO": f"Metadata-Version: 1.1\nName: {name}\nVersion: {version}\nLicense: MIT\n",
        "setup.py": setup_py(arguments),
        f"{name}/__init__.py": f"__version__ = {version!r}\n",
        **(files or {}),
    }
    stem = f"{name}-{version}"
    present = {f"{stem}/{path}": content for path, content in members.items() if content is not None}
    return Archive(f"{stem}.tar.gz", tarred(present))


def compiled_sdist(name, version="1.0", files=None):
    script = setup_py("ext_modules=[Extension('fast', ['fast.c'])]", "from setuptools import Extension")
    return pure_sdist(name, version, files={"setup.py": script, "fast.c": "", **(files or {})})
