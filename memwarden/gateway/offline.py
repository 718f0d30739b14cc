"""Check an erasure receipt with nothing but the public key."""

import base64
import json

import rfc8785

from memwarden.audit import Verifier, verify_entry
from memwarden.errors import VerificationFailed
from memwarden.model import Json

MAX_RECEIPT_BYTES = 64 * 1024 * 1024


def verify_receipt(document: bytes | str, verifier_key: str) -> Json:
    """Return the receipt, or raise `VerificationFailed`.

    1. The key signed the receipt, less its signature, as RFC 8785 JSON.
    2. The key signed the checkpoint in it, and the audit entry in it is in that checkpoint's tree.
    3. That entry is about this erasure.
    """
    verifier = Verifier.parse(verifier_key)
    if len(document) > MAX_RECEIPT_BYTES:
        raise _not_a_receipt("it is too large")
    try:
        receipt: Json = json.loads(document, object_pairs_hook=_without_duplicates)
        signature = base64.b64decode(receipt["signature"], validate=True)
        signed = rfc8785.dumps({name: value for name, value in receipt.items() if name != "signature"})
    except json.JSONDecodeError as error:
        raise _not_a_receipt(f"it is not JSON, at line {error.lineno}") from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise _not_a_receipt("it is not a JSON object with a base64 `signature`") from None
    verifier.check(signature, signed)  # 1
    if receipt.get("format") != 1:
        raise _not_a_receipt("it is of a later format than this release knows")
    if receipt["log"] is not None and verify_entry(receipt["log"], verifier)["facts"].get("erasure") != receipt["id"]:
        raise VerificationFailed("The audit entry in the receipt is about another erasure.")  # 2, 3
    return receipt


def _without_duplicates(pairs: list[tuple[str, object]]) -> Json:
    if len(fields := dict(pairs)) < len(pairs):  # a reader might believe the copy that the signature does not cover
        raise _not_a_receipt("a field appears twice")
    return fields


def _not_a_receipt(reason: str) -> VerificationFailed:
    return VerificationFailed(f"The receipt cannot be read: {reason}. Use the JSON of an erasure, unchanged.")
