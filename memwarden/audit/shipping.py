"""Puts a checkpoint beyond the reach of the database's owner: in a folder, or in a locked bucket.

A checkpoint's name is its origin and size, and Ed25519 signs the same text the same way. So
replicas that ship at the same moment agree, and a different checkpoint under the same name is
evidence of a fork. Nothing is ever overwritten.
"""

from contextlib import closing

from memwarden.audit.checkpoints import read_unverified
from memwarden.audit.destinations import MAX_RETAIN_DAYS, open_destination
from memwarden.errors import Invalid, VerificationFailed


def ship(checkpoint: str, destination: str, retain_days: int) -> str:
    """Store a checkpoint in a folder or under `s3://bucket/prefix`, and return where.

    Only S3, through object lock, enforces `retain_days`.
    """
    if not 1 <= retain_days <= MAX_RETAIN_DAYS:
        raise Invalid(f"A shipped checkpoint is retained for 1 to {MAX_RETAIN_DAYS} days.")
    origin, size, _ = read_unverified(checkpoint)
    with closing(open_destination(destination)) as opened:
        name = f"{opened.folder_for(origin)}/{size:020}.checkpoint"
        if not opened.add(name, checkpoint.encode(), retain_days):
            raise VerificationFailed(
                f"A different checkpoint for the same {size} entries was shipped before: the log "
                "was rolled back or forked, or that copy was edited. "
                "Pass it to `memwarden audit verify --checkpoint`."
            )
        return opened.place_of(name)
