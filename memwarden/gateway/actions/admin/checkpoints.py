"""Ship audit checkpoints on a schedule. Only a checkpoint that is kept elsewhere exposes a log that was cut short."""

from sqlalchemy import BigInteger, Column, Table, select

from memwarden.audit import ship
from memwarden.database import MEMORY, upsert
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.model import SECOND

# One row. It is not backed up, so a restored log ships its new origin at once.
LAST_SHIPMENT = Table(
    "last_shipment",
    MEMORY,
    Column("slot", BigInteger, primary_key=True, autoincrement=False),
    Column("shipped_at", BigInteger, nullable=False),
    info={"backup": False},
)


@job(seconds=10)
def ship_checkpoint(services: Services) -> None:
    destination = services.settings.checkpoint_destination
    if destination is None or not _due(services):
        return
    with services.database.exclusive("checkpoints") as mine:
        if mine and _due(services):
            checkpoint = services.log.checkpoint()
            ship(checkpoint, destination, services.settings.checkpoint_retain_days)

            def record(access: Access) -> None:
                access.entry.facts = {"size": int(checkpoint.split("\n")[1])}
                access.stage(
                    lambda tx: tx.run(upsert(LAST_SHIPMENT), slot=0, shipped_at=access.now)
                )

            as_job(services, "checkpoint", "audit", record)


def _due(services: Services) -> bool:
    last = services.database.scalar(select(LAST_SHIPMENT.c.shipped_at))
    return (
        last is None or abs(services.now() - last) >= services.settings.checkpoint_seconds * SECOND
    )
