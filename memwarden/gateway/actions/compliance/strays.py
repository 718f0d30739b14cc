"""Destroy what reached the vault and was never used: values of failed writes, and spare secrets.

`stores.strays` makes that safe.
"""

import time
from collections.abc import Callable
from functools import partial

from memwarden.errors import Unavailable
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.model import DAY, SECOND
from memwarden.stores import notes, reading, strays

# A gateway that was started on an old memory database by mistake does no harm this soon.
GRACE = 900 * SECOND
_FENCE_LASTS = 30 * DAY  # far longer than any write is in flight
UNUSED_AFTER = 3600 * SECOND  # far longer than any process keeps a spare secret
_PAGE = 2000


@job(seconds=900)
def destroy_stray_values(services: Services) -> None:
    """Destroy the values that failed writes have left in the vault."""
    with services.database.exclusive("strays") as mine:
        if mine:
            _destroy_unused(services, services.vault.records.with_values, GRACE)
            services.database.write(lambda tx: strays.forget(tx, services.now() - _FENCE_LASTS))


@job(seconds=3600)
def reclaim_unused_secrets(services: Services) -> None:
    """Destroy the record secrets that killed processes and restarted requests have left."""
    made_before = f"{time.time_ns() // 1000 - UNUSED_AFTER:014x}"  # an id opens with its time

    def old_secrets(after: str, limit: int) -> list[str]:
        return services.vault.records.between(after, made_before, limit)

    with services.database.exclusive("unused-secrets") as mine:
        if mine:
            _destroy_unused(services, old_secrets, GRACE)


def destroy_strays_now(services: Services) -> None:
    """For an erasure or a rotation, which cannot wait: no sweep finds a mention in a stray."""
    if not _destroy_unused(services, services.vault.records.with_values, None):
        raise Unavailable("The gateway is stopping. Try again once it is back.")


def _destroy_unused(
    services: Services, page: Callable[[str, int], list[str]], grace: int | None
) -> bool:
    """Destroy those of the keys that nothing uses. Returns whether it came to the end."""
    database = services.database
    key_ids = page("", _PAGE)
    while key_ids:
        if services.stopping.is_set():
            return False
        suspects = _unused(services, set(key_ids))
        if suspects:
            database.write(partial(strays.fence, key_ids=suspects, now=services.now()))
            if grace is not None:
                suspects = set(strays.fenced_by(database, suspects, services.now() - grace))
            to_destroy = _unused(services, suspects)  # a write may have got in before the fence
            if to_destroy:
                as_job(services, "strays", "delete", partial(_destroy, to_destroy))
        key_ids = page(key_ids[-1], _PAGE)
    return True


def _unused(services: Services, key_ids: set[str]) -> set[str]:
    without_record = key_ids - reading.sealed_under(services.database, key_ids).keys()
    return without_record - notes.keys_in_use(services.database, without_record)


def _destroy(key_ids: set[str], access: Access) -> None:
    access.entry.result_count = len(key_ids)
    access.stage_lasting(None, lambda _: key_ids)
