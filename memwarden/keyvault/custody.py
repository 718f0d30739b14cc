"""Where root keys are kept. This module uses files, `transit` Vault, and `kms` AWS KMS.

A key file is `memwarden-key-v1 `, 32 bytes in base64 and a newline, with mode 0600. It is named
`root-EPOCH.key` or `signing.key`, and never changes.
"""

import base64
import binascii
import os
import re
from pathlib import Path
from typing import NamedTuple, Protocol

from memwarden import durable
from memwarden.errors import Unavailable
from memwarden.keyvault.sealing import KEY_BYTES, new_secret

_HEADER = b"memwarden-key-v1 "
_ROOT_FILE = re.compile(r"root-([1-9][0-9]{0,8})\.key")
_TEMPORARY_PREFIX = ".new-"
IN_FILE = "file"
IN_TRANSIT = "transit"
IN_KMS = "kms"
_NOT_IN_A_FILE = {
    IN_TRANSIT: "a transit engine. Set MEMWARDEN_TRANSIT_URL and its token.",
    IN_KMS: "AWS KMS. Set MEMWARDEN_KMS_ALIAS.",
}


def kind_of(ticket: str) -> str:
    """Which custody keeps the root key that this ticket stands for."""
    if ticket == IN_FILE:
        return IN_FILE
    if ticket.startswith(f"{IN_KMS}:"):
        return IN_KMS
    return IN_TRANSIT


class NewRoot(NamedTuple):
    """A root key that was just made. It prints without the key."""

    epoch: int
    key: bytes
    ticket: str  # what `load` will need

    def __repr__(self) -> str:
        return f"<root key of epoch {self.epoch}>"


class Custody(Protocol):
    """Makes, keeps and destroys root keys."""

    def create(self, after: int) -> NewRoot:
        """Make the root key of an epoch later than `after`, which is 0 for a new vault."""

    def load(self, epoch: int, ticket: str) -> bytes:
        """An epoch's root key, or `Unavailable`."""

    def destroy_before(self, epoch: int, ticket: str) -> None:
        """Destroy every older root key for good. Safe to repeat."""

    def signing_seed(self, *, create: bool) -> bytes | None:
        """The audit log's signing key, or None if it is to be derived from the vault."""


class FileCustody:
    """One file of mode 0600 for each root epoch, and one for the signing key."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def create(self, after: int) -> NewRoot:
        """Make the key file of the next epoch.

        Only a new vault accepts a file that exists already, so that its first key can be provided.
        """
        epoch = 1
        if after:
            epoch = self.next_epoch(after)
        return NewRoot(epoch, self._read_or_make(self._root(epoch)), IN_FILE)

    def next_epoch(self, after: int) -> int:
        """An epoch later than `after` and than every key file.

        A file that the vault does not know may have wrapped a lost copy of the vault. It must be
        retired, so its number is not used again.
        """
        return max([after, *self._epochs()]) + 1

    def signing_seed_if_any(self) -> bytes | None:
        """The audit log's signing key, if the folder holds one."""
        if (self._folder / "signing.key").exists():
            return self.signing_seed(create=False)
        return None

    def load(self, epoch: int, ticket: str) -> bytes:
        """Read an epoch's root key, or raise `Unavailable`."""
        if ticket != IN_FILE:
            raise Unavailable(f"This vault's root key is in {_NOT_IN_A_FILE[kind_of(ticket)]}")
        return self._read(self._root(epoch), "root key")

    def destroy_before(self, epoch: int, ticket: str) -> None:
        """Overwrite and delete the key files of older epochs. Safe to repeat."""
        try:
            older = [self._root(number) for number in self._epochs() if number < epoch]
            for path in older:
                _overwrite_and_delete(path)
            # A temporary file that a crash left may be a hard link to a live key: only unlink it.
            for temporary in self._folder.glob(f"{_TEMPORARY_PREFIX}*"):
                temporary.unlink()
            if older:
                durable.sync(self._folder)
        except OSError as error:
            raise Unavailable(
                f"Cannot destroy an old root key in {self._folder}: {error.strerror}."
            ) from None

    def signing_seed(self, *, create: bool) -> bytes:
        """Read the audit log's signing key. With `create`, make it if it is missing."""
        path = self._folder / "signing.key"
        if create:
            return self._read_or_make(path)
        return self._read(path, "signing key")

    def _epochs(self) -> list[int]:
        try:
            names = [path.name for path in self._folder.iterdir()]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise Unavailable(
                f"Cannot list the key folder {self._folder}: {error.strerror}."
            ) from None
        epochs = []
        for name in names:
            match = _ROOT_FILE.fullmatch(name)
            if match:
                epochs.append(int(match[1]))
        return sorted(epochs)

    def _root(self, epoch: int) -> Path:
        return self._folder / f"root-{epoch}.key"

    def _read(self, path: Path, what: str) -> bytes:
        try:
            stored = path.read_bytes().strip().removeprefix(_HEADER)
            if re.match(rb"memwarden-key-v\d", stored):
                raise Unavailable(
                    f"The {what} {path} is from a later release of memwarden. Upgrade this one."
                )
            key = base64.b64decode(stored, validate=True)
        except OSError as error:
            raise Unavailable(
                f"Cannot read the {what} {path}: {error.strerror}. Put your copy of it back. "
                "A new key is never made over existing data."
            ) from None
        except binascii.Error:
            key = b""
        if len(key) != KEY_BYTES:
            raise Unavailable(f"The {what} {path} is damaged. Put your copy of it back.")
        return key

    def _read_or_make(self, path: Path) -> bytes:
        if not path.exists():
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                content = _HEADER + base64.b64encode(new_secret()) + b"\n"
                durable.create_once(path, content, _TEMPORARY_PREFIX)
            except OSError as error:
                raise Unavailable(f"Cannot write the key file {path}: {error.strerror}.") from None
        return self._read(path, "key")


def _overwrite_and_delete(path: Path) -> None:
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
        file.flush()
        os.fsync(file.fileno())
    path.unlink()
