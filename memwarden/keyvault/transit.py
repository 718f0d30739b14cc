"""Root keys in the transit engine of HashiCorp Vault or OpenBao.

An epoch's root key is a transit data key, and the vault database keeps its ciphertext as the
ticket. Every epoch has a version of the transit key to itself, so trimming the older versions
destroys the older root keys. No request waits for the engine: root keys stay in memory.

The `encrypt` endpoint is never used: it would silently make a deleted transit key anew.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from memwarden.errors import Unavailable
from memwarden.keyvault.custody import IN_TRANSIT, FileCustody, NewRoot, kind_of
from memwarden.keyvault.sealing import KEY_BYTES
from memwarden.keyvault.transit_login import Login
from memwarden.model import Json
from memwarden.network import may_use_proxy

TIMEOUT_SECONDS = 5
_TICKET = re.compile(r"\w+:v([0-9]+):.+")
_ADVICE = {
    "Forbidden": "Check MEMWARDEN_TRANSIT_TOKEN or the login, and that its policy allows this.",
    "VaultDown": "It is sealed or down. Unseal it.",
    "InvalidPath": "Check MEMWARDEN_TRANSIT_MOUNT and MEMWARDEN_TRANSIT_KEY.",
    "InvalidRequest": (
        "The transit key is not the one that this vault was made with, or that version was retired."
    ),
}


class TransitCustody:
    """Keeps root keys in a transit engine.

    `files` has the root keys from before an installation took up transit, until they are retired.
    """

    def __init__(
        self,
        files: FileCustody,
        *,
        url: str,
        login: Login,
        key: str,
        mount: str = "transit",
        namespace: str | None = None,
        ca_file: str | None = None,
    ) -> None:
        self._files = files
        self._login = login
        self._server: Json = {
            "url": url,
            "token": "",  # or hvac would look for one in the environment
            "namespace": namespace,
            "verify": ca_file or True,
        }
        self._key = {"name": key, "mount_point": mount}

    def create(self, after: int) -> NewRoot:
        """Make the next epoch's root key, under a version of the transit key of its own."""
        with self._engine("make a root key") as engine:
            state = self._state(engine)
            if state is None:
                engine.create_key(**self._key)
            elif state["exportable"] or state["allow_plaintext_backup"]:
                raise Unavailable(
                    "The transit key can be exported, so retiring it would prove nothing. "
                    "Name another."
                )
            elif after:
                engine.rotate_key(**self._key)
            answer = engine.generate_data_key(**self._key, key_type="plaintext", bits=8 * KEY_BYTES)
            key = base64.b64decode(answer["data"]["plaintext"])
            ticket = answer["data"]["ciphertext"]
        return NewRoot(self._files.next_epoch(after), key, ticket)

    def load(self, epoch: int, ticket: str) -> bytes:
        """Have the engine decrypt an epoch's root key, or raise `Unavailable`."""
        if kind_of(ticket) != IN_TRANSIT:
            return self._files.load(epoch, ticket)
        with self._engine(f"unwrap the root key of epoch {epoch}") as engine:
            answer = engine.decrypt_data(**self._key, ciphertext=ticket)
            return base64.b64decode(answer["data"]["plaintext"])

    def destroy_before(self, epoch: int, ticket: str) -> None:
        """Destroy every older root key, in the engine and in files. Safe to repeat."""
        match = _TICKET.fullmatch(ticket)
        if match:
            self._trim(int(match[1]))
        self._files.destroy_before(epoch, ticket)

    def signing_seed(self, *, create: bool) -> bytes | None:
        """The signing key of an installation that began with key files, or else None."""
        return self._files.signing_seed_if_any()

    def _trim(self, version: int) -> None:
        """Delete the older versions. `min_decryption_version` alone could be lowered again."""
        with self._engine("destroy the older versions of the transit key") as engine:
            # hvac refuses both bounds in one call.
            engine.update_key_configuration(**self._key, min_encryption_version=version)
            engine.update_key_configuration(**self._key, min_decryption_version=version)
            engine.trim_key(**self._key, min_version=version)
            state = engine.read_key(**self._key)["data"]
            if state["min_available_version"] < version:
                raise Unavailable(
                    "The transit engine still has the older versions of the key. Run this again."
                )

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
            raise Unavailable(
                "A transit engine needs the `transit` extra: install memwarden[transit]."
            ) from None
        client = hvac.Client(**self._server, timeout=TIMEOUT_SECONDS, allow_redirects=False)
        client.adapter.session.trust_env = may_use_proxy(self._server["url"])
        step = "accept the login"
        try:
            self._login.authenticate(client)
            step = purpose
            yield client.secrets.transit
        except (VaultError, OSError, ValueError, TypeError, KeyError) as error:
            # The last three mean that the answer was not a transit engine's.
            name = type(error).__name__
            advice = _ADVICE.get(name, "Check MEMWARDEN_TRANSIT_URL, and that the server is up.")
            if step != purpose and name in ("Forbidden", "InvalidRequest", "InvalidPath"):
                advice = "Check the role, its secret and MEMWARDEN_TRANSIT_AUTH_MOUNT."
            raise Unavailable(f"The transit engine did not {step} ({name}). {advice}") from None
        finally:
            client.adapter.close()
