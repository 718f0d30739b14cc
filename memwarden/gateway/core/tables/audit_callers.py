"""Who appears in the audit log as a caller."""

from sqlalchemy import func, select

from memwarden.audit.tables import CALLERS, ENTRIES
from memwarden.database import TENANT, Reader

# One index lookup for each name. DISTINCT would read the whole index.
_LOWEST = func.min(ENTRIES.c.agent_id)
_OWN = ENTRIES.c.tenant == TENANT
_SEEN = select(_LOWEST.label("name")).where(_OWN).cte(recursive=True)
_NEXT = select(_LOWEST).where(_OWN, ENTRIES.c.agent_id > _SEEN.c.name).scalar_subquery()
_ALL_SEEN = _SEEN.union_all(select(_NEXT).where(_SEEN.c.name.is_not(None)))
_NAMES = select(_ALL_SEEN.c.name).where(_ALL_SEEN.c.name.is_not(None))
_PACKED = select(CALLERS.c.name).where(CALLERS.c.tenant == TENANT)


def names(reader: Reader) -> list[str]:
    """The name of every principal that has an entry in this tenant's log."""
    recent = reader.column(_NAMES)  # first, because packing moves names from here
    return sorted({*recent, *reader.column(_PACKED)})
