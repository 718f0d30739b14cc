"""Ed25519 keys and checkpoints, in the C2SP signed-note and tlog-checkpoint formats. No I/O.

Saving a checkpoint may change its encoding and line ends. Those changes are undone before the
signature is checked.

A checkpoint is three signed lines (the origin, the size, and the root in base64), an empty line,
and `— NAME base64(key id, signature)`. The verifier key is
`NAME+hex(key id)+base64(0x01, public key)`. A restore keeps the key, and starts a new origin.

An inclusion proof has `index`, `size`, `leaf`, `leaf_hash`, `root`, `proof` and `checkpoint`. A
consistency proof has `old_size`, `new_size`, `old_root`, `new_root`, `proof` and `checkpoint`.
Hashes are in hex.
"""

import base64
import hmac
import re
from hashlib import sha256
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from memwarden import decoding
from memwarden.audit.merkle import HASH_BYTES, MAX_SIZE
from memwarden.errors import Invalid, VerificationFailed

MAX_NOTE_BYTES = 64 * 1024
SEED_BYTES = 32

_ED25519 = b"\x01"
_KEY_ID_BYTES = 4
_NAME = r"[^\s+\x00-\x1f\x7f\ud800-\udfff]{1,200}"
_VERIFIER_KEY = re.compile(rf"({_NAME})\+([0-9a-f]{{8}})\+([A-Za-z0-9+/]{{44}})")
_SIGNATURE_LINE = re.compile(rf"— ({_NAME}) (\S+)")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([^\n]+)\n(?:[^\n]+\n)*")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")


class Checkpoint(NamedTuple):
    """The log named `origin` had `size` entries, whose tree had this root."""

    origin: str
    size: int
    root: bytes


class Verifier:
    """The public half of a signing key."""

    def __init__(self, name: str, public_key: bytes) -> None:
        self.name = name
        self.key_id = sha256(name.encode() + b"\n" + _ED25519 + public_key).digest()[:_KEY_ID_BYTES]
        self._key = Ed25519PublicKey.from_public_bytes(public_key)

    @classmethod
    def parse(cls, verifier_key: str) -> Self:
        """Read a verifier key, written as NAME+ID+KEY."""
        match = _VERIFIER_KEY.fullmatch(verifier_key.removeprefix("\ufeff").strip())
        if match:
            name, key_id, encoded_key = match.groups()
            key = base64.b64decode(encoded_key)
            verifier = cls(name, key[1:])
            if key[:1] == _ED25519 and verifier.key_id.hex() == key_id:
                return verifier
        raise Invalid(
            "That is not a verifier key. Give the whole line that `memwarden audit key` prints: "
            "NAME+ID+KEY."
        )

    def check(self, signature: bytes, data: bytes) -> None:
        """Raise `VerificationFailed` unless this key signed `data`."""
        try:
            self._key.verify(signature, data)
        except InvalidSignature:
            raise VerificationFailed(
                "The signature does not match: what was signed has been edited, or another "
                "key signed it."
            ) from None


class Signer:
    """An installation's signing key. Its name never changes."""

    def __init__(self, name: str, seed: bytes) -> None:
        if not re.fullmatch(_NAME, name):
            raise Invalid(
                "A signing key's name has 1 to 200 characters, and no spaces or plus signs."
            )
        if len(seed) != SEED_BYTES:
            raise Invalid(
                f"A signing key's seed has {SEED_BYTES} bytes. "
                "Restore the signing key from your copy."
            )
        self.name = name
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self._tag_key = HKDF(SHA256(), 32, salt=None, info=b"memwarden audit queue 1").derive(seed)
        public_key = self._key.public_key().public_bytes_raw()
        self.verifier = Verifier(name, public_key)
        self.verifier_key = f"{name}+{self.verifier.key_id.hex()}+{_encode(_ED25519 + public_key)}"

    def sign(self, data: bytes) -> bytes:
        """Return the Ed25519 signature of `data`."""
        return self._key.sign(data)

    def tag(self, data: bytes) -> bytes:
        """Return an HMAC: cheaper than a signature, but only this key's holders can check it."""
        return hmac.digest(self._tag_key, data, "sha256")


def sign_checkpoint(checkpoint: Checkpoint, signer: Signer) -> str:
    """Return the checkpoint as a signed note."""
    text = f"{checkpoint.origin}\n{checkpoint.size}\n{_encode(checkpoint.root)}\n"
    signature = signer.verifier.key_id + signer.sign(text.encode())
    return f"{text}\n— {signer.name} {_encode(signature)}\n"


def open_checkpoint(note: str | bytes, verifier: Verifier) -> Checkpoint:
    """Check a checkpoint's signature and return what it says. Give a saved file as bytes."""
    return _parse(open_note(note, verifier))


def read_unverified(note: str) -> Checkpoint:
    """Return what a checkpoint says, without checking its signature."""
    text, _ = _split(note)
    return _parse(text)


def open_note(note: str | bytes, verifier: Verifier) -> str:
    """Return the text of a note that `verifier` has signed.

    Signatures by other keys, such as those of witnesses, are ignored.
    """
    text, signatures = _split(note)
    ours = []
    for name, signature in signatures:
        if name == verifier.name and signature[:_KEY_ID_BYTES] == verifier.key_id:
            ours.append(signature[_KEY_ID_BYTES:])
    if not ours:
        raise VerificationFailed(
            "The checkpoint has no signature by this key. "
            "Check that both come from the same installation."
        )
    for signature in ours:
        verifier.check(signature, text.encode())
    return text


def _split(note: str | bytes) -> tuple[str, list[tuple[str, bytes]]]:
    """Return a note's text, and the name and signature on each of its signature lines."""
    if len(note) > MAX_NOTE_BYTES:
        raise _malformed(f"it is longer than {MAX_NOTE_BYTES} bytes")
    if isinstance(note, bytes):
        note = _text_of(note)
    note = _normalize_whitespace(note)
    if _FORBIDDEN.search(note):
        raise _malformed("it holds control characters")
    text, gap, lines = note.rpartition("\n\n")
    if not gap:
        raise _malformed("it has no signature after an empty line")
    signatures = []
    first_line_number = text.count("\n") + 3
    for number, line in enumerate(lines.split("\n"), first_line_number):
        if not line.startswith("—"):
            raise _malformed(
                f"line {number} does not start with the dash U+2014, which only UTF-8 "
                "and UTF-16 keep"
            )
        match = _SIGNATURE_LINE.fullmatch(line)
        if not match:
            raise _malformed(f"line {number} is not a signature")
        signatures.append((match[1], _decode(match[2])))
    return text + "\n", signatures


def _text_of(saved: bytes) -> str:
    try:
        decoded = decoding.decode(saved)
    except decoding.Undecodable:
        raise _malformed("it is binary or damaged") from None
    if not decoded.is_unicode:
        # Code pages look alike, so only the ASCII in such a file is certain.
        return re.sub(r"[^\x00-\x7f]", "\ufffd", decoded.text)
    return decoded.text


def _normalize_whitespace(note: str) -> str:
    """Undo what an editor or a shell may have done to line ends and trailing spaces."""
    note = re.sub(r"\r{1,2}\n", "\n", note).replace("\r", "\n")
    note = note.removeprefix("\ufeff").strip()
    return "\n".join(line.rstrip(" \t") for line in note.split("\n"))


def _parse(text: str) -> Checkpoint:
    match = _CHECKPOINT.fullmatch(text)
    if match and int(match[2]) <= MAX_SIZE:
        root = _decode(match[3])
        if len(root) == HASH_BYTES:
            return Checkpoint(origin=match[1], size=int(match[2]), root=root)
    raise _malformed("its first three lines are not an origin, a size and a root hash")


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _decode(text: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        data = b""
    if _encode(data) != text:
        raise _malformed("a hash or signature in it is not valid base64")
    return data


def _malformed(reason: str) -> VerificationFailed:
    return VerificationFailed(
        f"The checkpoint cannot be read: {reason}. "
        "Use the output of `memwarden audit checkpoint`, unchanged."
    )
