"""AES-256-GCM, HKDF-SHA-256 and HMAC-SHA-256, and the one ciphertext format.

A ciphertext is the format version (1 byte), a random nonce (12), the encrypted data and the tag
(16). The version and the caller's context are its associated data, so it opens only in the place
that it was made for.

A key is HKDF-SHA-256 of its material, with no salt and the info `memwarden/1/` followed by the
key's id. A record key's material is its 32-byte secret, then its subjects' keys in the order of
their handles. Outside `default`, the tenant's key and id follow. That id is the tenant's name, with
`#2` and so on once the name is reused.
"""

import hmac
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from memwarden.errors import VerificationFailed

KEY_BYTES = 32
DIGEST_BYTES = 16
_FORMAT = b"\x01"
_NONCE_BYTES = 12
_NONCE_END = len(_FORMAT) + _NONCE_BYTES
_SHA256 = SHA256()


def new_secret() -> bytes:
    """Return random key material."""
    return os.urandom(KEY_BYTES)


def derive(material: bytes, purpose: str) -> bytes:
    """Derive the key for one purpose from key material."""
    return HKDF(_SHA256, KEY_BYTES, None, b"memwarden/1/" + purpose.encode()).derive(material)


def digest(key: bytes, data: bytes) -> bytes:
    """Return a keyed digest: HMAC-SHA-256, cut to `DIGEST_BYTES`."""
    return hmac.digest(key, data, "sha256")[:DIGEST_BYTES]


class Key:
    """A sealing key. It prints as its id."""

    __slots__ = ("_cipher", "id")

    def __init__(self, key_id: str, material: bytes) -> None:
        self.id = key_id
        self._cipher = AESGCM(derive(material, key_id))

    def __repr__(self) -> str:
        return f"<Key {self.id}>"

    def seal(self, plain: bytes, context: bytes) -> bytes:
        """Encrypt `plain`, so that it opens only with the same `context`."""
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, plain, _FORMAT + context)

    def open(self, sealed: bytes, context: bytes) -> bytes:
        """Decrypt what `seal` made, or raise `VerificationFailed`."""
        try:
            if sealed[:1] != _FORMAT:
                raise self._does_not_open()
            nonce = sealed[1:_NONCE_END]
            return self._cipher.decrypt(nonce, sealed[_NONCE_END:], _FORMAT + context)
        except (InvalidTag, ValueError, TypeError):
            raise self._does_not_open() from None

    def _does_not_open(self) -> VerificationFailed:
        return VerificationFailed(
            f"A row sealed under key {self.id} does not open: it was changed, swapped or "
            "relabelled in the database, or written by a later release. Restore it from a backup."
        )
