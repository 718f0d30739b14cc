"""A backup's manifest: what the backup needs, and the digests of its files.

A backup is `manifest.json` and two SQLite files, `memory.db` and `vault.db`, whatever the databases
were. The digests detect damage. They are not signed.
"""

import hashlib
import shutil
from pathlib import Path
from typing import Literal

import orjson
from pydantic import BaseModel, ValidationError

from memwarden.errors import Invalid, VerificationFailed

FORMAT = 1
NAME = "manifest.json"
FILES = ("memory.db", "vault.db")
_MAX_BYTES = 1 << 20


class Manifest(BaseModel, strict=True, frozen=True):
    """The contents of `manifest.json`."""

    format: Literal[1]
    id: str  # also the id of the ledger event after which a restore replays
    installation: str
    created_at: str
    oldest_epoch: int  # the backup opens only as long as this root key exists
    sha256: dict[str, str]
    rows: dict[str, int]


def read_manifest(backup: Path) -> Manifest:
    """Raises unless the folder holds a manifest that this release can read."""
    try:
        with (backup / NAME).open("rb") as file:
            fields = orjson.loads(file.read(_MAX_BYTES))
        if fields["format"] > FORMAT:
            raise Invalid("This backup was made by a later release of memwarden. Upgrade this one.")
        return Manifest.model_validate(fields)
    except (FileNotFoundError, NotADirectoryError):
        raise Invalid(
            f"{backup} is not a backup: it has no {NAME}. Name a folder from `memwarden backup`."
        ) from None
    except (ValidationError, ValueError, TypeError, KeyError):
        raise _damaged(NAME) from None


def digest_of(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def unpack(backup: Path, manifest: Manifest, folder: Path) -> None:
    """Copy the backup's files, and check the copies: those are what will be used."""
    folder.mkdir(mode=0o700, parents=True)
    for name in FILES:
        if not (backup / name).is_file():
            raise _damaged(name)
        (folder / name).touch(mode=0o600)
        shutil.copyfile(backup / name, folder / name)
        if digest_of(folder / name) != manifest.sha256.get(name):
            raise _damaged(name)


def _damaged(name: str) -> VerificationFailed:
    return VerificationFailed(
        f"The backup's {name} is missing, cut short or changed. Use another copy of the backup."
    )
