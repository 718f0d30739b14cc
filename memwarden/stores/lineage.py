"""Links between memories. A child is shredded with its parent."""

from collections.abc import Iterable

from sqlalchemy import select

from memwarden.database import Reader, Transaction, among, insert_new
from memwarden.stores.tables import LINEAGE

_PARENTS = select(LINEAGE.c.parent).where(among(LINEAGE.c.child, "ids"))
_LINK = insert_new(LINEAGE)


def parents(reader: Reader, ids: Iterable[str]) -> set[str]:
    """The memories that these were derived from directly."""
    return set(reader.column(_PARENTS, ids=list(ids)))


def link(tx: Transaction, parent: str, children: Iterable[str]) -> None:
    """Let stored memories go when `parent` goes."""
    tx.run_many(_LINK, ({"parent": parent, "child": child} for child in children))
