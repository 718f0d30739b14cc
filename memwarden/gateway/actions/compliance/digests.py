"""Erase the digests from which a person's id or identifiers could be guessed.

Session names and idempotency keys are stored as digests under the installation's secret, which
never rotates. Whoever has that secret could confirm a guess at one.
"""

from collections.abc import Collection

from memwarden.database import Transaction
from memwarden.gateway.actions.memories.idempotency import key_digest
from memwarden.gateway.actions.memories.sessions import ids_without_subject
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables import audit_callers, sessions
from memwarden.stores import writing


def drop_digests(access: Access, subject_id: str | None, identifiers: Collection[str]) -> None:
    """Stage the end of every session and idempotency key that is named after the person."""
    names = set(identifiers)
    if subject_id:
        names.add(subject_id)
    if not names:
        return

    access.log.extend()
    session_ids: list[str] = []
    key_digests = []
    for principal in audit_callers.names(access.database):
        for name in names:
            session_ids += ids_without_subject(access.vault, principal, name)
            for bound_to in {None, subject_id}:
                key_digests.append(key_digest(access.vault, principal, bound_to, name))

    def drop(tx: Transaction) -> None:
        sessions.drop(tx, session_ids)
        writing.drop_repeats(tx, key_digests)

    access.stage(drop)
