"""Root keys in the transit engine of HashiCorp Vault or OpenBao.

An epoch's root key is a transit data key, and the vault database keeps its ciphertext as the ticket. Every epoch has a
version of the transit key to itself, so trimming the older versions destroys the older root keys. A process asks the
engine once for each epoch. The `encrypt` endpoint is never used: it would make a deleted transit key anew in silence.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from memwarden.errors import Unavailable
from memwarden.keyvault.custody import IN_FILE, FileCustody, NewRoot
from memwarden.keyvault.sealing import KEY_BYTES
from memwarden.model import Json

TIMEOUT_SECONDS = 5
_TICKET = re.compile(r"\w+:v([0-9]+):.+")
_ADVICE = {
    "Forbidden": "Check MEMWARDEN_TRANSIT_TOKEN, and that its policy allows this.",
    "VaultDown": "It is sealed or down. Unseal it.",
    "InvalidPath": "Check MEMWARDEN_TRANSIT_MOUNT and MEMWARDEN_TRANSIT_KEY.",
    "InvalidRequest": "The transit key is not the one that this vault was made with, or that version was retired.",
}


class TransitCustody:
    """`files` has the root keys from before an installation took up transit, until they are retired."""

    def __init__(
        self,
        files: FileCustody,
        *,
        url: str,
        token: str,
        key: str,
        mount: str = "transit",
        namespace: str | None = None,
        ca_file: str | None = None,
    ) -> None:
        self._files = files
        self._server: Json = {"url": url, "token": token, "namespace": namespace, "verify": ca_file or True}
        self._key = {"name": key, "mount_point": mount}

    def create(self, after: int) -> NewRoot:
        with self._engine("make a root key") as engine:
            if (state := self._state(engine)) is None:
                engine.create_key(**self._key)
            elif state["exportable"] or state["allow_plaintext_backup"]:
                raise Unavailable("The transit key can be exported, so retiring it would prove nothing. Name another.")
            elif after:
                engine.rotate_key(**self._key)
            made = engine.generate_data_key(**self._key, key_type="plaintext", bits=8 * KEY_BYTES)["data"]
            key, ticket = base64.b64decode(made["plaintext"]), made["ciphertext"]
        return NewRoot(self._files.next_epoch(after), key, ticket)

    def load(self, epoch: int, ticket: str) -> bytes:
        if ticket == IN_FILE:
            return self._files.load(epoch, ticket)
        with self._engine(f"unwrap the root key of epoch {epoch}") as engine:
            return base64.b64decode(engine.decrypt_data(**self._key, ciphertext=ticket)["data"]["plaintext"])

    def destroy_before(self, epoch: int, ticket: str) -> None:
        """`min_decryption_version` alone can be lowered again. Only a trim is for good."""
        if match := _TICKET.fullmatch(ticket):
            version = int(match[1])
            with self._engine("destroy the older versions of the transit key") as engine:
                for bound in ("min_encryption_version", "min_decryption_version"):  # hvac refuses both in one call
                    engine.update_key_configuration(**self._key, **{bound: version})
                engine.trim_key(**self._key, min_version=version)
                if engine.read_key(**self._key)["data"]["min_available_version"] < version:
                    raise Unavailable("The transit engine still has the older versions of the key. Run this again.")
        self._files.destroy_before(epoch, ticket)

    def signing_seed(self, *, create: bool) -> bytes | None:
        return self._files.signing_seed(create=False) if self._files.has_signing_key() else None

    def _state(self, engine: Any) -> Json | None:
        from hvac.exceptions import InvalidPath

        try:
            state: Json = engine.read_key(**self._key)["data"]
        except InvalidPath:
            return None
        return state

    @contextmanager
    def _engine(self, purpose: str) -> Iterator[Any]:
        try:
            import hvac
            from hvac.exceptions import VaultError
        except ImportError:
            raise Unavailable("A transit engine needs the `transit` extra: install memwarden[transit].") from None
        client = hvac.Client(**self._server, timeout=TIMEOUT_SECONDS, allow_redirects=False)
        try:
            yield client.secrets.transit
        except (VaultError, OSError, ValueError, TypeError, KeyError) as error:  # the last three: not a transit answer
            name = type(error).__name__
            advice = _ADVICE.get(name, "Check MEMWARDEN_TRANSIT_URL, and that the server is up.")
            raise Unavailable(f"The transit engine did not {purpose} ({name}). {advice}") from None
        finally:
            client.adapter.close()
