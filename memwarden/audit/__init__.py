"""The append-only audit log: an RFC 6962 Merkle tree with C2SP signed checkpoints.

Importing the package loads no database library: `AuditLog` is loaded on first use, and the rest
works offline.
"""

from typing import TYPE_CHECKING, Any

from memwarden.audit.checkpoints import Checkpoint, Signer, Verifier, open_checkpoint
from memwarden.audit.entries import Entry, Filter, commit_to
from memwarden.audit.merkle import leaf_hash, verify_consistency, verify_inclusion
from memwarden.audit.offline import verify_entry, verify_export
from memwarden.audit.shipping import ship
from memwarden.audit.spreadsheet import to_csv

if TYPE_CHECKING:
    from memwarden.audit.log import AuditLog

__all__ = [
    "AuditLog",
    "Checkpoint",
    "Entry",
    "Filter",
    "Signer",
    "Verifier",
    "commit_to",
    "leaf_hash",
    "open_checkpoint",
    "ship",
    "to_csv",
    "verify_consistency",
    "verify_entry",
    "verify_export",
    "verify_inclusion",
]


def __getattr__(name: str) -> Any:
    if name != "AuditLog":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from memwarden.audit.log import AuditLog

    return AuditLog
