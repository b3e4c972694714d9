"""Has huggingface_hub and torch.hub load what is installed where it lies, and not copy it into the user's cache.

Code that names a folder of its own to download to gets its copy there, through the store's answers.
"""

from __future__ import annotations

import inspect
import os
import shutil
import sys
from functools import wraps
from typing import Any, Callable

from . import hub, store

# With any of these, the caller wants more than the path of a file.
_WANTS_MORE = ("local_dir", "force_filename", "legacy_cache_layout", "dry_run")


def patch_offline_switch(module: Any) -> None:
    """Offline, a library would not ask the store. So the store is what obeys the user's switch, for all else."""
    if store.speaks_for_hub():
        # hf_transfer downloads by itself, where no hook sees it.
        for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_EVALUATE_OFFLINE", "HF_HUB_ENABLE_HF_TRANSFER"):
            if hasattr(module, name):
                setattr(module, name, False)


def patch_file_download(module: Any) -> None:
    module.hf_hub_download = _in_place(module.hf_hub_download, _file)
    module.try_to_load_from_cache = _in_place(module.try_to_load_from_cache, _file, never_downloads=True)
    real_note_commit = module._cache_commit_hash_for_specific_revision

    def note_commit(storage_folder: str, revision: str, commit_hash: str) -> None:
        """The user's cache must not come to name a commit that it does not hold, or their own copy is lost to them."""
        kind, _, name = os.path.basename(storage_folder).replace("--", "/").partition("s/")
        if not (_is_users_cache(os.path.dirname(storage_folder)) and store.repository(kind, name, commit_hash)):
            real_note_commit(storage_folder, revision, commit_hash)

    module._cache_commit_hash_for_specific_revision = note_commit


def patch_snapshot_download(module: Any) -> None:
    module.snapshot_download = _in_place(module.snapshot_download, _snapshot)


def _file(repository: store.Repository, arguments: dict[str, Any]) -> str | None:
    path = "/".join(filter(None, (arguments.get("subfolder"), arguments.get("filename")))).replace(os.sep, "/")
    return repository.checked(path, in_place=True) if repository.has(path) else None


def _snapshot(repository: store.Repository, arguments: dict[str, Any]) -> str | None:
    filter_repo_objects = sys.modules["huggingface_hub.utils"].filter_repo_objects
    patterns = {name: arguments.get(name) for name in ("allow_patterns", "ignore_patterns")}
    paths = list(filter_repo_objects(list(repository.listing.files), **patterns))
    if not all(map(repository.has, paths)):
        return None
    for path in paths:
        repository.checked(path, in_place=True)
    return repository.snapshot


def _in_place(
    real: Callable[..., Any],
    find: Callable[[store.Repository, dict[str, Any]], str | None],
    *,
    never_downloads: bool = False,
) -> Callable[..., Any]:
    names = list(inspect.signature(real).parameters)

    @wraps(real)
    def function(*positional: Any, **named: Any) -> Any:
        arguments = {**dict(zip(names, positional)), **named}
        revision = arguments.get("revision") or hub.DEFAULT_REVISION
        kind, name = arguments.get("repo_type") or "model", str(arguments.get("repo_id"))
        repository = store.repository(kind, name, getattr(revision, "resolved", revision))
        only_looks = never_downloads or arguments.get("local_files_only")
        is_content = only_looks or _is_users_cache(arguments.get("cache_dir"))
        if not (repository and is_content) or any(map(arguments.get, _WANTS_MORE)):
            return real(*positional, **named)
        # At our commit, so that a file of another one in the user's cache is not mixed in.
        return find(repository, arguments) or real(**{**arguments, "revision": repository.listing.commit})

    return function


def _is_users_cache(folder: Any) -> bool:
    return not folder or os.path.realpath(os.path.expanduser(folder)) == os.path.realpath(store.users_cache() or "")


def patch_torch_hub(module: Any) -> None:
    real_load, real_download = module.load_state_dict_from_url, module.download_url_to_file

    @wraps(real_load)
    def load_state_dict_from_url(url: str, model_dir: Any = None, *more: Any, **options: Any) -> Any:
        is_usual_call = model_dir is None and not options.get("file_name") and not any(more[3:4])
        path = store.checkpoint(url) if is_usual_call else None
        return real_load(url, os.path.dirname(path) if path else model_dir, *more, **options)

    @wraps(real_download)
    def download_url_to_file(url: str, dst: Any, *more: Any, **options: Any) -> None:
        """timm and others fill torch.hub's folder themselves. Elsewhere, a name does not say what a file is."""
        is_for_cache = os.path.dirname(os.path.abspath(dst)) == os.path.abspath(f"{module.get_dir()}/checkpoints")
        if path := store.checkpoint(url) if is_for_cache else None:
            unfinished = f"{dst}.{os.getpid()}.partial"
            os.replace(shutil.copyfile(path, unfinished), dst)
        else:
            real_download(url, dst, *more, **options)

    module.load_state_dict_from_url, module.download_url_to_file = load_state_dict_from_url, download_url_to_file
