"""Check an erasure receipt, or a proof from the audit log, with nothing but the public key."""

import base64
import json

import rfc8785

from memwarden.audit import Verifier, open_checkpoint, verify_consistency, verify_entry
from memwarden.errors import Invalid, VerificationFailed
from memwarden.model import Json

MAX_RECEIPT_BYTES = 64 * 1024 * 1024


def verify_receipt(document: bytes | str, verifier_key: str) -> Json:
    """Return the receipt, or raise `VerificationFailed`.

    1. The key signed the receipt, less its signature, as RFC 8785 JSON.
    2. The key signed the checkpoint in it, and the audit entry in it is in that checkpoint's tree.
    3. That entry is about this erasure, and gives the same status and counts.
    """
    verifier = Verifier.parse(verifier_key)
    if len(document) > MAX_RECEIPT_BYTES:
        raise _not_a_receipt("it is too large")
    try:
        receipt: Json = json.loads(document, object_pairs_hook=_without_duplicates)
        signature = base64.b64decode(receipt["signature"], validate=True)
        unsigned = dict(receipt)
        del unsigned["signature"]
        signed = rfc8785.dumps(unsigned)
    except json.JSONDecodeError as error:
        raise _not_a_receipt(f"it is not JSON, at line {error.lineno}") from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise _not_a_receipt("it is not a JSON object with a base64 `signature`") from None
    # Base64 has spare bits, which the signature does not cover.
    if base64.b64encode(signature).decode() != receipt["signature"]:
        raise _not_a_receipt("its signature was edited")
    verifier.check(signature, signed)  # 1
    if receipt.get("format") != 1 or not {"id", "log", "status", "stores"} <= receipt.keys():
        raise _not_a_receipt("it is of a later format than this release knows")
    if receipt["log"] is not None:
        _check_against(verify_entry(receipt["log"], verifier)["facts"], receipt)  # 2, 3
    return receipt


def verify_proof(document: bytes, verifier_key: str, checkpoint: str | None) -> Json:
    """Return what the output of `audit prove` shows, or raise `VerificationFailed`.

    An inclusion proof stands alone. A consistency proof leads from `checkpoint` to the one that it
    carries. Sizes and roots are taken from those two, since nothing signs the proof's own.
    """
    verifier = Verifier.parse(verifier_key)
    malformed = VerificationFailed(
        "That is not a proof. Use the output of `memwarden audit prove`, unchanged."
    )
    try:
        proof = json.loads(document, object_pairs_hook=_without_duplicates)
        path = [bytes.fromhex(node) for node in proof["proof"]]
    except (VerificationFailed, ValueError, TypeError, KeyError, RecursionError):
        raise malformed from None
    if ("leaf" in proof) == (checkpoint is not None):
        raise Invalid(
            "A consistency proof needs the --checkpoint that it starts from. "
            "An inclusion proof takes none."
        )
    if checkpoint is None:
        return {"entry": verify_entry(proof, verifier), "size": proof["size"]}
    if not isinstance(proof.get("checkpoint"), str):
        raise malformed
    old = open_checkpoint(checkpoint, verifier)
    new = open_checkpoint(proof["checkpoint"], verifier)
    if proof.get("old_size") != old.size:
        raise VerificationFailed(
            f"It does not start from that checkpoint. Ask for one with --from-size {old.size}."
        )
    verify_consistency(old.size, new.size, path, old.root, new.root)
    return {"old_size": old.size, "size": new.size}


def _check_against(facts: Json, receipt: Json) -> None:
    if facts.get("erasure") != receipt["id"]:
        raise VerificationFailed("The audit entry in the receipt is about another erasure.")
    status = receipt["status"]
    if status == "running":
        return
    if status == "final":
        status = "erased"
    differs = VerificationFailed(
        "The audit entry in the receipt gives another status, or other counts."
    )
    if facts.get("status") != status:
        raise differs
    counts = facts.get("counts", {})
    for name, store in receipt["stores"].items():
        if store["count"] != counts.get(name, 0):
            raise differs


def _without_duplicates(pairs: list[tuple[str, object]]) -> Json:
    """Of two copies of a field, a reader might believe the one that is not signed."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _not_a_receipt("a field appears twice")
    return fields


def _not_a_receipt(reason: str) -> VerificationFailed:
    return VerificationFailed(
        f"The receipt cannot be read: {reason}. Use the JSON of an erasure, unchanged."
    )
