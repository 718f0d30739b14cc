"""Ship audit checkpoints on a schedule. Only one that is kept elsewhere exposes a shortened log."""

from memwarden.audit import ship
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import shipments
from memwarden.model import SECOND


@job(seconds=10, installation=True)
def ship_checkpoint(services: Services) -> None:
    """Send the log's signed head to `checkpoint_destination`, from one replica."""
    destination = services.settings.checkpoint_destination
    if destination is None or not _is_due(services):
        return
    with services.database.exclusive("checkpoints") as mine:
        if not mine or not _is_due(services):
            return
        checkpoint = services.log.checkpoint()
        ship(checkpoint, destination, services.settings.checkpoint_retain_days)

        def record(access: Access) -> None:
            access.entry.facts = {"size": int(checkpoint.split("\n")[1])}
            access.stage(lambda tx: shipments.note(tx, access.now))

        as_job(services, "checkpoint", "audit", record)


def _is_due(services: Services) -> bool:
    last = shipments.last(services.database)
    if last is None:
        return True
    return abs(services.now() - last) >= services.settings.checkpoint_seconds * SECOND
