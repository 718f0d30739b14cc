"""Rotate and retire root keys.

An erasure is `final` once every root key that could open its remains is retired.
"""

from collections.abc import Iterator
from contextlib import suppress

from memwarden.database import Transaction
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.compliance.finding import index_profiles
from memwarden.gateway.actions.compliance.strays import destroy_strays_now
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import retirements
from memwarden.gateway.core.tenants import everyone
from memwarden.keyvault import Vault, rewrap
from memwarden.keyvault.custody import kind_of
from memwarden.model import Json

_PAUSE_SECONDS = 0.01  # between batches, so that other processes get SQLite's write lock


class Retire(Request):
    dry_run: bool = False
    """Change nothing, and say whether it would be refused."""


@action("GET /v1/vault", slow=True, installation=True)
def vault_status(access: Access, request: Request) -> Json:
    """The root epochs, and how far a rotation has come."""
    access.require("manage")
    return _status(access.job_services())


@action("POST /v1/vault/rotate", slow=True, installation=True)
def rotate_vault(access: Access, request: Request) -> Json:
    """Make a new root key and move every vault row to it, while serving.

    An unfinished rotation is resumed instead.
    """
    access.require("manage")
    services = access.job_services()
    moved = 0
    with services.vault.database.exclusive("rotation") as mine:
        if not mine:
            raise Conflict(
                "A rotation is running. `memwarden vault status` shows how far it has come."
            )
        access.commit()
        services.outbox.flush()  # a key that waits to be destroyed must not move to the new epoch
        for tenant in everyone(services):
            destroy_strays_now(tenant)
        began = services.vault.begin_rotation()
        record_epochs(services)
        for rows in _rewrap_all(services.vault):
            moved += rows
            if services.stopping.wait(_PAUSE_SECONDS):
                raise Unavailable(
                    "The gateway is stopping. Run `memwarden vault rotate` again to finish."
                )
        for tenant in everyone(services):
            index_profiles(tenant)
        status = _status(services)
    facts = {"epoch": status["epoch"], "resumed": not began, "rows_moved": moved}
    as_job(services, "rotation", "manage", lambda done: done.entry.facts.update(facts))
    return status | facts


@action("POST /v1/vault/retire", slow=True, installation=True)
def retire_vault(access: Access, request: Retire) -> Json:
    """Destroy every root key but the newest.

    Earlier backups no longer open, and earlier erasures become `final`. It is refused until the
    rotation is complete and a backup exists under the newest key.
    """
    access.require("manage")
    services = access.job_services()
    services.vault.epochs.check_retirable()
    before = _status(services)
    if request.dry_run:
        access.entry.facts = {"dry_run": True}
        return before
    access.commit()
    event = {
        "type": "retired",
        "oldest_kept": services.vault.epochs.retire(),
        "retired_at": access.now,
    }

    def record(done: Access) -> None:
        done.entry.facts = {"oldest_kept": event["oldest_kept"]}
        done.stage_lasting(event, lambda tx: _record_retirement(tx, event))

    # Only now: a receipt must never say `final` while a key exists.
    as_job(services, "retirement", "manage", record)
    return _status(services)


@job(seconds=2, installation=True)
def tend_root_keys(services: Services) -> None:
    """Forget the root keys that have been retired, and keep the way to the others open."""
    services.vault.epochs.refresh()
    for tenant in services.opened_tenants():
        tenant.vault.epochs.known()
    services.vault.epochs.check_custody()


def record_epochs(services: Services) -> None:
    """Tell the ledger of the live epochs, or a restored vault would let them escape retirement."""
    events = {}
    for root in services.vault.epochs.describe():
        events[f"epoch-{root['check_value']}"] = {"type": "epoch", "root": root}
    services.ledger.append(events)


@replays("epoch")
def _adopt_epoch(access: Access, event: Json) -> None:
    access.vault.epochs.adopt(event["root"])


@replays("retired")
def _repeat_retirement(access: Access, event: Json) -> None:
    access.stage(lambda tx: _record_retirement(tx, event))


def _rewrap_all(vault: Vault) -> Iterator[int]:
    """Move the rows of `default`, which include the tenants' keys, and then each tenant's."""
    yield from rewrap(vault.epochs)
    for tenant in vault.tenants():
        own = vault.for_tenant(tenant)
        if own is not None:
            with suppress(Conflict):  # it was erased meanwhile
                yield from rewrap(own.epochs)


def _record_retirement(tx: Transaction, event: Json) -> None:
    retirements.add(tx, event["oldest_kept"], event["retired_at"])


def _status(services: Services) -> Json:
    epochs = services.vault.epochs
    newest = epochs.describe()[-1]
    oldest_kept = retirements.oldest_kept(services.database) or 1
    return {
        "epoch": newest["epoch"],
        "custody": kind_of(newest["ticket"]),
        "unretired_epochs": list(range(oldest_kept, newest["epoch"])),
        "rows_behind": epochs.rows_behind(),
        "backed_up": epochs.is_backed_up(),
    }
