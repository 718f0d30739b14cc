"""Destroy values that reached the vault for a write that never committed. `stores.strays` makes that safe."""

from functools import partial

from memwarden.errors import Unavailable
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.parts import Parts
from memwarden.gateway.core.registry import job
from memwarden.model import DAY, SECOND
from memwarden.stores import reading, strays

GRACE = 900 * SECOND  # a gateway that was started on an old memory database by mistake does no harm this soon
_FENCE_LASTS = 30 * DAY  # far longer than any write is in flight
_PAGE = 2000


@job(seconds=900)
def destroy_stray_values(parts: Parts) -> None:
    with parts.database.exclusive("strays") as mine:
        if mine:
            _go_round(parts, GRACE)
            parts.database.write(lambda tx: strays.forget(tx, parts.now() - _FENCE_LASTS))


def destroy_strays_now(parts: Parts) -> None:
    """No sweep finds a mention in a stray, so an erasure and a rotation cannot leave them to the job."""
    if not _go_round(parts, None):
        raise Unavailable("The gateway is stopping. Try again once it is back.")


def _go_round(parts: Parts, grace: int | None) -> bool:
    """Returns whether it came to the end."""
    database, after = parts.database, ""
    while key_ids := parts.vault.records.with_values(after, _PAGE):
        if parts.stopping.is_set():
            return False
        if suspects := set(key_ids) - reading.sealed_under(database, key_ids).keys():
            database.write(partial(strays.fence, key_ids=suspects, now=parts.now()))
            due = suspects if grace is None else set(strays.fenced_by(database, suspects, parts.now() - grace))
            if doomed := due - reading.sealed_under(database, due).keys():
                as_job(parts, "strays", "delete", partial(_destroy, doomed))
        after = key_ids[-1]
    return True


def _destroy(key_ids: set[str], access: Access) -> None:
    access.trail.result_count = len(key_ids)
    access.stage_lasting(None, lambda _: key_ids)
