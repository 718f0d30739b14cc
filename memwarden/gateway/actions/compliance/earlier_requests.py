"""An erasure's side of `core.arrival`: the marks that refuse requests still under way."""

from collections.abc import Iterable

from memwarden.database import Stale, Transaction
from memwarden.gateway.actions.memories.marking import identity_of
from memwarden.gateway.core import arrival
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import tenants_with


def refuse_earlier_requests(
    access: Access, subject_id: str | None, identifiers: Iterable[str]
) -> None:
    """At an erasure's beginning: stage the refusal of all that has arrived about the person."""
    refuse_earlier_writes(access, subject_id, identifiers)
    if subject_id is None:
        return
    access.marks |= arrival.asking_about([subject_id])

    def still_without_key(_: Transaction) -> None:
        if access.vault.subjects.find([subject_id]):
            raise Stale  # their first write has got in between

    if access.people.find(subject_id) is None:
        access.stage(still_without_key)


def refuse_earlier_writes(
    access: Access, subject_id: str | None, identifiers: Iterable[str]
) -> None:
    """Also at its end: a write that arrived while it ran must not bring the person back."""
    identities = set()
    for identifier in identifiers:
        for span in matcher([identifier], strict=True).find(identifier):
            identities.add(identity_of(access, span.type, identifier))
    access.marks |= arrival.storing(filter(None, [subject_id]), identities)


@job(seconds=60, due=tenants_with.erasure_marks)
def expire_erasure_marks(services: Services) -> None:
    """Delete the marks of erasures that are more than an hour old."""
    if services.database.read(arrival.any_marks):
        services.database.write(arrival.expire_marks)
