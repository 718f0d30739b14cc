"""How far the Merkle tree lags behind the entries that have been committed."""

from sqlalchemy import func, select

from memwarden.audit.tables import WAITING
from memwarden.database import Reader

_COUNT = select(func.count()).select_from(WAITING)


def count_waiting(reader: Reader) -> int:
    """How many entries have no place in the tree yet."""
    return int(reader.scalar(_COUNT))
