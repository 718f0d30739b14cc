"""The fence around a subject whose key an erasure has destroyed, while that erasure still runs."""

from collections.abc import Collection

from memwarden.errors import Conflict
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables import erasures


def refuse_while_erasing(access: Access, subject_ids: Collection[str]) -> None:
    """Call it before giving subjects a key.

    An id may come back as a new person, but only after its erasure has ended.
    """
    keyless = set(subject_ids) - access.people.find_all(subject_ids).keys()
    if not keyless:
        return
    running = erasures.running_ids(access.database)
    if not running:
        return
    for order in access.records.notes(running).values():
        if order.get("erasing") in keyless:
            raise Conflict("This subject is being erased, so nothing was stored.")
