"""Session names and idempotency keys are stored as digests under the installation's secret, which never rotates.

Whoever has that secret could confirm a guess at one. So those that are a person's id or identifier go with the person.
"""

from collections.abc import Collection

from sqlalchemy import func, select

from memwarden.audit.tables import ENTRIES
from memwarden.database import Transaction
from memwarden.gateway.actions.memories import sessions
from memwarden.gateway.actions.memories.idempotency import key_digest
from memwarden.gateway.core.access import Access
from memwarden.stores import writing

# Everyone who has ever called, in one index lookup each. DISTINCT would read the whole index.
_SEEN = select(func.min(ENTRIES.c.agent_id).label("name")).cte(recursive=True)
_NEXT = (
    select(func.min(ENTRIES.c.agent_id)).where(ENTRIES.c.agent_id > _SEEN.c.name).scalar_subquery()
)
_ALL_SEEN = _SEEN.union_all(select(_NEXT).where(_SEEN.c.name.is_not(None)))
_PRINCIPALS = select(_ALL_SEEN.c.name).where(_ALL_SEEN.c.name.is_not(None))


def drop_digests(access: Access, subject_id: str | None, identifiers: Collection[str]) -> None:
    names = {*identifiers, *filter(None, [subject_id])}
    vault = access.vault
    used = (
        [(principal, name) for principal in _principals(access) for name in names] if names else []
    )
    session_ids = [
        key
        for principal, name in used
        for key in sessions.ids_without_subject(vault, principal, name)
    ]
    repeats = [
        key_digest(vault, principal, bound, name)
        for principal, name in used
        for bound in {None, subject_id}
    ]

    def drop(tx: Transaction) -> None:
        sessions.drop(tx, session_ids)
        writing.drop_repeats(tx, repeats)

    access.stage(drop)


def _principals(access: Access) -> list[str]:
    access.log.extend()
    return access.database.column(_PRINCIPALS)
