"""Session names and idempotency keys are stored as digests under the installation's secret, which never rotates.

Whoever has that secret could confirm a guess at one. So those that are a person's id or identifier go with the person.
"""

from collections.abc import Collection, Iterator

from sqlalchemy import bindparam, func, select

from memwarden.audit.tables import ENTRIES
from memwarden.database import Transaction
from memwarden.gateway.core.access import Access
from memwarden.gateway.memories import sessions
from memwarden.gateway.memories.idempotency import key_digest
from memwarden.stores import writing

_NEXT_PRINCIPAL = select(func.min(ENTRIES.c.agent_id)).where(ENTRIES.c.agent_id > bindparam("after"))


def drop_digests(access: Access, subject_id: str | None, identifiers: Collection[str]) -> None:
    names = {*identifiers, *filter(None, [subject_id])}
    vault = access.parts.vault
    used = [(principal, name) for principal in _principals(access) for name in names] if names else []
    session_ids = [key for principal, name in used for key in sessions.ids_without_subject(vault, principal, name)]
    repeats = [key_digest(vault, principal, bound, name) for principal, name in used for bound in {None, subject_id}]

    def drop(tx: Transaction) -> None:
        sessions.drop(tx, session_ids)
        writing.drop_repeats(tx, repeats)

    access.stage(drop)


def _principals(access: Access) -> Iterator[str]:
    """Everyone who has ever called, in one index lookup each."""
    access.parts.log.extend()
    name = ""
    while name := access.parts.database.scalar(_NEXT_PRINCIPAL, after=name):
        yield name
