"""Whether the planned packages can load a model. What a library knows is read from its wheel, not kept in a table."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from packaging.version import Version

from bundler.components.models.catalog import model_catalog
from bundler.components.models.model import Model
from bundler.components.planned import PackagePart
from bundler.net.download import Downloader
from bundler.system import limits, text


@dataclass(frozen=True)
class _RequiredName:
    """A name in the model's config that the library must know."""

    package: str
    modules: str  # a pattern for the files of its wheel, of which one would mention the name
    name: str


def problems(model: Model, wheels: Mapping[str, PackagePart], downloader: Downloader) -> Iterator[str]:
    """Why the *wheels*, by name, would not load the model."""
    versions = {name: Version(Version(part.package.version).base_version) for name, part in wheels.items()}
    yield from _absent_packages(model, versions)
    yield from _old_packages(model, versions)
    for need in dict.fromkeys(_required_names(model)):
        wheel = wheels.get(need.package)
        if wheel and not _knows(wheel, need, downloader):
            saved_with = _saved_with(model, need.package)
            yield (
                f"{need.package} {wheel.package.version} cannot load {model.name}: it does not know {need.name}"
                f"{saved_with}; ask for a newer {need.package}, which may need a newer torch"
            )


def _absent_packages(model: Model, versions: Mapping[str, Version]) -> Iterator[str]:
    loaders = model_catalog().loaders.get(model.repository.facts.library or "")
    if loaders and not any(loader in versions for loader in loaders):
        yield f"{model.name} loads with {loaders[0]}, which the bundle lacks: name it too"
    if "transformers" not in versions:
        return
    method = model.setting("config.json", "quantization_config", "quant_method")
    quantiser = model_catalog().quantisers.get(str(method))
    if quantiser and quantiser not in versions:
        yield f"{model.name} is quantised with {method}, and the bundle lacks {quantiser}: name it too"
    # transformers requires it only from 4.30 on.
    if "safetensors" not in versions and not model.pickles:
        yield f"transformers {versions['transformers']} cannot load {model.name} without safetensors: name it too"


def _old_packages(model: Model, versions: Mapping[str, Version]) -> Iterator[str]:
    loaders = model_catalog().loaders.get(model.repository.facts.library or "", ())
    torch, transformers = versions.get("torch"), versions.get("transformers")
    if not torch:
        return
    for number_type, first_torch in model_catalog().number_types.items():
        if number_type in model.repository.number_types and torch < Version(first_torch):
            yield f"torch {torch} cannot load {model.name}: its {number_type} tensors need torch {first_torch} or later"

    rule = model_catalog().pickles
    refuses_pickles = (
        transformers and transformers >= Version(rule.transformers_from) and torch < Version(rule.torch_from)
    )
    pickles = _pickles_that_transformers_reads(model)
    if refuses_pickles and pickles and "timm" not in loaders:
        yield (
            f"transformers {transformers} cannot load {model.name}: it refuses {pickles[0]}, as any pickle, below "
            f"torch {rule.torch_from}; ask for 'transformers<{rule.transformers_from}', or for a newer torch"
        )


def _pickles_that_transformers_reads(model: Model) -> list[str]:
    """Those under its own file name with no safetensors beside them. Only a pipeline has it read from a folder."""
    pattern = "*/pytorch_model*" if "model_index.json" in model.files else "pytorch_model*"
    weights = model.weights
    in_safetensors = {copy.weights for copy in weights.values() if copy.format.for_torch and not copy.format.is_pickle}
    return [
        path for path in model.pickles if fnmatchcase(path, pattern) and weights[path].weights not in in_safetensors
    ]


def _required_names(model: Model) -> Iterator[_RequiredName]:
    library = model.repository.facts.library
    model_type = model.setting("config.json", "model_type")
    brings_own_code = model.setting("config.json", "auto_map")
    is_for_transformers = library in (None, "transformers", "sentence-transformers")
    if isinstance(model_type, str) and is_for_transformers and not brings_own_code:
        yield _RequiredName("transformers", "transformers/models/auto/*.py", f'"{model_type}"')

    architecture = model.setting("config.json", "architecture")
    if isinstance(architecture, str) and library == "timm":
        yield _RequiredName("timm", "timm/models/*.py", architecture)

    index = model.setting("model_index.json")
    classes = [model.setting("model_index.json", "_class_name"), model.setting("config.json", "_class_name")]
    for component in index.values() if isinstance(index, dict) else ():
        if isinstance(component, list) and component[:1] == ["diffusers"]:
            classes += component[1:]
    for class_name in classes:
        if isinstance(class_name, str):
            yield _RequiredName("diffusers", "diffusers/__init__.py", class_name)

    modules = model.setting("modules.json")
    for module in modules if isinstance(modules, list) else ():
        words = str(module.get("type") if isinstance(module, dict) else "").split(".")
        if words[0] == "sentence_transformers":
            for name in (".".join(words[:2]), words[-1]):
                yield _RequiredName("sentence-transformers", "sentence_transformers/*.py", name)


def _knows(wheel: PackagePart, need: _RequiredName, downloader: Downloader) -> bool:
    """These wheels are small, and the bundle needs them anyway. One that cannot be read gets the benefit of doubt."""
    if not (wheel.link.url or wheel.link.path or downloader.cached(wheel.link)):
        return True  # an update's base took it from a folder on some host
    mention = re.compile(rf"(?<!\w){re.escape(need.name)}(?!\w)")
    try:
        with zipfile.ZipFile(downloader.verified(wheel.link).path) as archive:
            modules = [
                member
                for member in archive.infolist()
                if fnmatchcase(member.filename, need.modules) and member.file_size <= limits.TEXT_FILE_BYTES
            ]
            return not modules or any(mention.search(text.decode(archive.read(module))) for module in modules)
    except zipfile.BadZipFile:
        return True  # it is refused later, with the reason


def _saved_with(model: Model, package: str) -> str:
    stated = {
        "transformers": model.setting("config.json", "transformers_version"),
        "diffusers": model.setting("model_index.json", "_diffusers_version"),
    }.get(package)
    return f", which was saved with {package} {stated}" if stated else ""
