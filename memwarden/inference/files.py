"""Finds a model's files: in a folder that the user names, or in the Hugging Face cache."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from memwarden.errors import Unavailable

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[0-9a-f]{40})?")

# The commit of each model that is used by default. Stored vectors carry an embedder's bare name,
# so never change an embedder's commit here: make `name@commit` the new default instead.
_PINNED = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "dslim/bert-base-NER-uncased": "301540b48433e31000058882c971ddd7bc726547",
}


def model_folder(
    model: str, *files: str | Sequence[str], optional: Sequence[str] = (), download: bool = True
) -> Path:
    """Return the folder that holds `files` of `model`, which is a folder or a Hugging Face name.

    An entry of `files` may be a list of alternatives, best first. Whatever is missing is
    downloaded, along with those of `optional` that exist. Once the files are there, this opens no
    connection. A name may end in `@` and a commit.
    """
    wanted = [_alternatives(entry) for entry in files]
    folder = Path(model).expanduser()
    if folder.is_dir():
        _choose_files(model, wanted, _present_files(folder, wanted))  # raises if one is missing
        return folder
    if not _HUB_NAME.fullmatch(model):
        raise Unavailable(
            f"The model {model!r} is neither a folder nor a Hugging Face name "
            "such as 'owner/model', or that with '@' and a commit's 40 digits."
        )
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    cached = _cached_folder(model, wanted)
    if cached is not None:
        return cached
    if not download:
        raise Unavailable(
            f"The model {model!r} is not on this machine, and a request does not download it. "
            "Run `memwarden doctor` with a connection to Hugging Face, or name a folder that "
            "holds the model."
        )
    return _download(model, wanted, optional)


def shortest_name(model: str) -> str:
    """Return the name without its commit, if that is the commit which the bare name stands for."""
    name, commit = _name_and_commit(model)
    if commit == _PINNED.get(name):
        return name
    return model


def is_pinned(model: str) -> bool:
    """Return whether every machine gets the same files for this folder or Hugging Face name."""
    _, commit = _name_and_commit(model)
    return commit is not None or Path(model).expanduser().is_dir()


def cache_folder() -> Path:
    """Return the folder of the built graphs. They can be deleted at any time."""
    chosen = os.environ.get("MEMWARDEN_CACHE")
    if chosen:
        return Path(chosen).expanduser()
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(user_cache, "memwarden")


def _name_and_commit(model: str) -> tuple[str, str | None]:
    name, _, commit = model.partition("@")
    return name, commit or _PINNED.get(name)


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

    name, commit = _name_and_commit(model)
    repository = Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"))
    if commit is None:
        revision_file = repository / "refs" / "main"
        if not revision_file.is_file():
            return None
        commit = revision_file.read_text().strip()
    folder = repository / "snapshots" / commit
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
    repository, commit = _name_and_commit(model)
    try:
        available = set(list_repo_files(repository, revision=commit))
        # Optional files go first, so that an interrupted download never passes for a whole one.
        names = [name for name in optional if name in available]
        names += _choose_files(model, wanted, available)
        for name in names:
            hf_hub_download(repository, name, revision=commit)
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
