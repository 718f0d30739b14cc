"""Finds a model's files: in a folder that the user names, or in the Hugging Face cache."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from memwarden.errors import Unavailable

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def model_folder(model: str, *files: str | Sequence[str], optional: Sequence[str] = ()) -> Path:
    """Return the folder that holds `files` of `model`, which is a folder or a Hugging Face name.

    An entry of `files` may be a list of alternatives, best first. Whatever is missing is
    downloaded, along with those of `optional` that exist. Once the files are there, this opens no
    connection.
    """
    wanted = [_alternatives(entry) for entry in files]
    folder = Path(model).expanduser()
    if folder.is_dir():
        _choose_files(model, wanted, _present_files(folder, wanted))  # raises if one is missing
        return folder
    if not _HUB_NAME.fullmatch(model):
        raise Unavailable(
            f"The model {model!r} is neither a folder nor a Hugging Face name "
            "such as 'owner/model'."
        )
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    return _cached_folder(model, wanted) or _download(model, wanted, optional)


def cache_folder() -> Path:
    """Return the folder of the built graphs. They can be deleted at any time."""
    chosen = os.environ.get("MEMWARDEN_CACHE")
    if chosen:
        return Path(chosen).expanduser()
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(user_cache, "memwarden")


def _alternatives(entry: str | Sequence[str]) -> list[str]:
    if isinstance(entry, str):
        return [entry]
    return list(entry)


def _present_files(folder: Path, wanted: list[list[str]]) -> set[str]:
    present = set()
    for alternatives in wanted:
        for name in alternatives:
            if (folder / name).is_file():
                present.add(name)
    return present


def _choose_files(model: str, wanted: list[list[str]], available: Collection[str]) -> list[str]:
    """Return the best available file from each list of alternatives."""
    chosen = []
    for alternatives in wanted:
        found = [name for name in alternatives if name in available]
        if not found:
            raise Unavailable(
                f"The model {model!r} has no {' or '.join(alternatives)}. Choose a model that has."
            )
        chosen.append(found[0])
    return chosen


def _cached_folder(model: str, wanted: list[list[str]]) -> Path | None:
    """Return the model's folder in the Hugging Face cache, if it holds all that is wanted."""
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, "models--" + model.replace("/", "--"))
    revision_file = repository / "refs" / "main"
    if not revision_file.is_file():
        return None
    folder = repository / "snapshots" / revision_file.read_text().strip()
    present = _present_files(folder, wanted)
    for alternatives in wanted:
        if present.isdisjoint(alternatives):
            return None
    return folder


@cache  # once for each model, though its files are fetched in two steps
def _announce(model: str) -> None:
    print(f"Downloading {model} from Hugging Face. This happens once.", file=sys.stderr)


def _download(model: str, wanted: list[list[str]], optional: Sequence[str]) -> Path:
    from huggingface_hub import constants, hf_hub_download, list_repo_files

    # The library may have read its environment before the variable was set.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    _announce(model)
    try:
        available = set(list_repo_files(model))
        # Optional files go first, so that an interrupted download never passes for a whole one.
        names = [name for name in optional if name in available]
        names += _choose_files(model, wanted, available)
        for name in names:
            hf_hub_download(model, name)
    except Unavailable:
        raise
    except Exception as error:  # the client's own errors, its HTTP library's and the system's
        raise Unavailable(
            f"Could not download the model {model!r} from Hugging Face ({type(error).__name__}). "
            "Check the name, the connection and the free disk space, "
            "or name a folder that holds the model."
        ) from error
    folder = _cached_folder(model, wanted)
    if folder is None:
        raise Unavailable(f"The model {model!r} changed while it was being downloaded. Try again.")
    return folder
