"""Where a model's files lie: a folder that the user names, or the Hugging Face cache after one download."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from memwarden.errors import Unavailable

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def model_folder(model: str, *files: str | Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The folder that holds `files` of `model`, which is a folder or a Hugging Face name.

    An entry of `files` may be a list of alternatives, best first. Whatever is missing is downloaded, along with those
    of `optional` that exist. Once the files are there, this opens no connection.
    """
    wanted = [[entry] if isinstance(entry, str) else list(entry) for entry in files]
    folder = Path(model).expanduser()
    if folder.is_dir():
        _choose(model, wanted, _present(folder, wanted))
        return folder
    if not _HUB_NAME.fullmatch(model):
        raise Unavailable(f"The model {model!r} is neither a folder nor a Hugging Face name such as 'owner/model'.")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    return _cached(model, wanted) or _download(model, wanted, optional)


def cache_folder() -> Path:
    """Where built graphs are kept. They can be deleted at any time."""
    if chosen := os.environ.get("MEMWARDEN_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "memwarden")


def _present(folder: Path, wanted: list[list[str]]) -> set[str]:
    return {name for names in wanted for name in names if (folder / name).is_file()}


def _choose(model: str, wanted: list[list[str]], available: Collection[str]) -> list[str]:
    for names in wanted:
        if not any(name in available for name in names):
            raise Unavailable(f"The model {model!r} has no {' or '.join(names)}. Choose a model that has.")
    return [next(name for name in names if name in available) for names in wanted]


def _cached(model: str, wanted: list[list[str]]) -> Path | None:
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, "models--" + model.replace("/", "--"))
    if not (main := repository / "refs" / "main").is_file():
        return None
    folder = repository / "snapshots" / main.read_text().strip()
    present = _present(folder, wanted)
    return folder if all(present.intersection(names) for names in wanted) else None


@cache  # a model's files are fetched in two steps
def _announce(model: str) -> None:
    print(f"Downloading {model} from Hugging Face. This happens once.", file=sys.stderr)


def _download(model: str, wanted: list[list[str]], optional: Sequence[str]) -> Path:
    from huggingface_hub import constants, hf_hub_download, list_repo_files

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the library may have read its environment before we set it
    _announce(model)
    try:
        available = set(list_repo_files(model))
        # Optional files go first, so that an interrupted download is never mistaken for a whole one.
        for name in [*(name for name in optional if name in available), *_choose(model, wanted, available)]:
            hf_hub_download(model, name)
    except Unavailable:
        raise
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        raise Unavailable(
            f"Could not download the model {model!r} from Hugging Face ({type(error).__name__}). Check the name, "
            "the connection and the free disk space, or name a folder that holds the model."
        ) from error
    if folder := _cached(model, wanted):
        return folder
    raise Unavailable(f"The model {model!r} changed while it was being downloaded. Try again.")
