"""Checks that need no database: an export, and the proof for one entry."""

import codecs
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

import orjson

from memwarden import decoding
from memwarden.audit.checkpoints import Checkpoint, Verifier, open_checkpoint
from memwarden.audit.entries import MAX_LEAF_BYTES
from memwarden.audit.merkle import leaf_hash, verify_inclusion
from memwarden.audit.replay import Replay, Report
from memwarden.errors import Invalid, VerificationFailed
from memwarden.model import Json

_MAX_LINE_BYTES = MAX_LEAF_BYTES + 8  # room for a byte order mark and a line end
_FIELDS = {"id", "timestamp", "agent_id", "operation", "action", "policy_evaluation", "facts"}


def verify_export(
    lines: Iterable[bytes], checkpoint: str | bytes | None = None, verifier_key: str | None = None
) -> Report:
    """Verify an export that starts at entry 0. Give a file opened in binary mode, or its lines.

    1. The checkpoint is signed by the key.
    2. Every line has the next index, and the hash of the line before.
    3. The lines that the checkpoint covers are all there, and have its root.
    4. Each line that no signature covers is at least an entry.
    """
    signed = _open_if_given(checkpoint, verifier_key)  # 1
    replay = Replay()
    leaves = _leaves(lines)
    try:
        if signed is not None:
            for leaf in islice(leaves, signed.size):
                replay.add(leaf, leaves)  # 2
            replay.check_against(signed)  # 3
        for leaf in leaves:
            replay.add(leaf, leaves)  # 2
            _check_form(replay.tree.size - 1, leaf)  # 4
    except VerificationFailed as failure:
        hint = "Entries count from 0, so entry N is line N+1 of an export."
        if signed is not None and "a checkpoint was signed for" in str(failure):
            hint += " An export must be made after its checkpoint."
        raise VerificationFailed(f"{failure} {hint}") from None
    origin = None
    if signed is not None:
        origin = signed.origin
    notes = []
    if signed is None:
        notes.append(
            "No checkpoint was given, so no signature was checked: "
            "a rewritten or cut-off end would not show."
        )
    elif replay.tree.size > signed.size:
        notes.append(
            f"Entries from {signed.size} on are newer than the checkpoint, so no "
            "signature covers them."
        )
    return replay.report(origin, notes)


def _check_form(index: int, leaf: bytes) -> None:
    try:
        fields = orjson.loads(leaf)
    except orjson.JSONDecodeError:
        raise VerificationFailed(
            f"Entry {index} was edited or cut short: it is not valid JSON."
        ) from None
    if not fields.keys() >= _FIELDS:
        raise VerificationFailed(f"Entry {index} was edited: it lacks fields that every entry has.")


def _open_if_given(checkpoint: str | bytes | None, verifier_key: str | None) -> Checkpoint | None:
    verifier = None
    if verifier_key is not None:
        verifier = Verifier.parse(verifier_key)
    if checkpoint is None:
        return None
    if verifier is None:
        raise Invalid(
            "A checkpoint can only be checked with its verifier key. "
            "`memwarden audit key` prints it."
        )
    return open_checkpoint(checkpoint, verifier)


def verify_entry(proof: Json, verifier: Verifier) -> Json:
    """Check what `AuditLog.inclusion(index)` returned, and return the entry that it proves."""
    malformed = VerificationFailed(
        "That is not an inclusion proof. Use the output of `memwarden audit prove`."
    )
    match proof:
        case {
            "index": int(index),
            "size": int(size),
            "leaf": str(leaf),
            "proof": list(path),
            "checkpoint": str(note),
        }:
            signed = open_checkpoint(note, verifier)
        case _:
            raise malformed
    try:
        hashed = leaf_hash(leaf.encode())
        hashes = [bytes.fromhex(node) for node in path]
        entry = orjson.loads(leaf)
    except (TypeError, ValueError):
        raise malformed from None
    claimed = (size, proof.get("root"), proof.get("leaf_hash"))
    if claimed != (signed.size, signed.root.hex(), hashed.hex()):
        raise VerificationFailed(
            "The proof was edited: it does not describe its own entry and checkpoint."
        )
    verify_inclusion(hashed, index, signed.size, hashes, signed.root)
    return dict(entry)


def _lines(source: Iterable[bytes]) -> Iterator[bytes]:
    """Return the lines of an export as ASCII, even if it was saved as UTF-16 or with a BOM."""
    pieces: Iterator[bytes]
    readline = getattr(source, "readline", None)
    if readline:
        pieces = iter(partial(readline, _MAX_LINE_BYTES + 1), b"")
    else:
        pieces = iter(source)
    opening = list(islice(pieces, 2))
    if b"\0" in b"".join(opening)[:4]:
        return _decoded_lines(chain(opening, pieces))
    # Leaves are ASCII and are hashed as bytes, so nothing else needs decoding.
    if opening:
        opening[0] = opening[0].removeprefix(codecs.BOM_UTF8)
    return chain(opening, pieces)


def _leaves(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the leaves of an export, whatever its line ends. Empty lines are skipped."""
    for number, line in enumerate(_lines(lines), 1):
        if len(line) > _MAX_LINE_BYTES:
            raise VerificationFailed(
                f"Line {number} is longer than any entry. "
                "Use the output of `memwarden audit export`."
            )
        leaf = line.rstrip(b"\r\n")
        if b"\r" in leaf:
            yield from filter(None, leaf.split(b"\r"))
        elif leaf and not leaf.isspace():
            yield leaf


def _decoded_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The lines of a UTF-16 file, which a binary reader splits in the middle of a character."""
    unfinished = b""
    try:
        for text in decoding.decode_stream(pieces):
            *finished, unfinished = (unfinished + text.encode()).split(b"\n")
            yield from finished
            if len(unfinished) > _MAX_LINE_BYTES:
                break
    except decoding.Undecodable as error:
        raise VerificationFailed(
            f"Line {error.line} or a later one was edited or cut short: it is not text."
        ) from None
    yield unfinished
