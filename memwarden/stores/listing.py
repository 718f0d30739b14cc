"""Walk through all memories, without reading their records."""

from sqlalchemy import select

from memwarden.database import Reader
from memwarden.stores.tables import MEMORIES

_IDS = select(MEMORIES.c.id).order_by(MEMORIES.c.id)


def ids_after(reader: Reader, after: str, limit: int) -> list[str]:
    """The next ids of memories, in order."""
    return reader.column(_IDS.where(MEMORIES.c.id > after).limit(limit))
