"""Tell other systems of an erasure, a correction, a restriction or a choice (article 19).

1. The change's own transaction adds a delivery for each receiver, with its body in a sealed note.
2. An attempt commits its audit entry and the time of the next attempt, and only then sends.
3. An answer from 200 to 299 confirms it, and the body is shredded. So it is after 30 days without.

A URL comes from the settings alone, at the moment of sending. No redirect is followed.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import httpx
import orjson
from standardwebhooks import Webhook

from memwarden.database import Reader, Stale, Transaction
from memwarden.errors import Unavailable
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import deliveries, tenants_with
from memwarden.gateway.core.tables.deliveries import Delivery
from memwarden.gateway.settings.webhooks import EventType, Receiver
from memwarden.keyvault import Subject
from memwarden.model import DAY, SECOND, Json, new_id, rfc3339, system_clock, tenant_name
from memwarden.network import may_use_proxy
from memwarden.stores import notes

FORMAT = 1
# The purposes of the notes. An erasure's body must name the person after their key has gone.
BODY = "webhook"
ERASURE_BODY = "webhook of an erasure"

TIMEOUT_SECONDS = 5
RETRY_AFTER_SECONDS = (30, 300, 1800, 7200, 18_000, 36_000)  # the last one repeats
GIVE_UP_AFTER_DAYS = 30
_UNREACHABLE = "It could not be reached."
_NOT_IN_SETTINGS = "The settings of the process that tried do not name it."
_LOST = "A restore lost whom the erasure was about."
_FOREVER = 2**62

_log = logging.getLogger(__name__)


@action("GET /v1/webhooks")
def list_webhooks(access: Access, request: Request) -> Json:
    """The systems that are told, each with what it has not confirmed."""
    access.require("hold", "erase", "manage")
    return _status(access)


@action("POST /v1/webhooks/deliver", slow=True)
def deliver_webhooks(access: Access, request: Request) -> Json:
    """Try now to deliver all that waits, and answer with what is left."""
    access.require("hold", "erase", "manage")
    access.commit()
    _send_all(access.job_services(), due_by=_FOREVER)
    return _status(access)


@job(2, due=tenants_with.due_webhooks)
def send_webhooks(services: Services) -> None:
    """Attempt each delivery that is due."""
    _send_all(services, due_by=services.now())


def tell(access: Access, event: EventType, subject: Subject, data: Json) -> None:
    """Stage an event. It is sealed under the person's key, and first tried after the commit."""
    staged = []
    for name in receivers_of(access, event):
        delivery = Delivery(new_id(), name, event, None, "waiting", access.now)
        _stage(access, delivery, data, BODY, [subject])
        staged.append(delivery)

    def send_if_committed() -> None:
        if access.committed:
            send_now(access.job_services(), staged)

    if staged:
        access.held.callback(send_if_committed)


def tell_of_erasure(access: Access, erasure_id: str, data: Json | None) -> None:
    """Stage an erasure's event, once for each receiver. `data` is None if a restore has lost it."""
    told = {delivery.receiver for delivery in deliveries.of_erasure(access.database, erasure_id)}
    for name in receivers_of(access, "subject.erased"):
        if name in told:
            continue
        delivery_id = f"{erasure_id}-{name.encode().hex()}"  # the same again after a restore
        delivery = Delivery(delivery_id, name, "subject.erased", erasure_id, "waiting", access.now)
        if data is None:
            lost = delivery._replace(status="given_up", failure=_LOST)
            access.stage(partial(deliveries.save, delivery=lost))
        else:
            _stage(access, delivery, {"erasure": erasure_id, **data}, ERASURE_BODY, [])


def send_now(services: Services, some: Iterable[Delivery]) -> None:
    """Attempt these within a request, which does not wait for a receiver that is known to fail."""
    with suppress(Unavailable):  # the change is made, and the deliveries stay in the outbox
        for delivery in some:
            if delivery.status != "waiting" or delivery.next_at > services.now():
                continue
            if delivery.attempts or delivery.receiver not in deliveries.failing(services.database):
                _attempt(services, delivery)


def recipients(reader: Reader, erasure_id: str) -> list[Json]:
    """For a receipt: who has confirmed the erasure's event, and who has not."""
    found = []
    for delivery in deliveries.of_erasure(reader, erasure_id):
        confirmed_at = None
        if delivery.confirmed_at is not None:
            confirmed_at = rfc3339(delivery.confirmed_at)
        found.append(
            {"name": delivery.receiver, "status": delivery.status, "confirmed_at": confirmed_at}
        )
    return found


def receivers_of(where: Access | Services, event: EventType) -> list[str]:
    """The names of those who are told of such an event in this tenant."""
    receivers = where.settings.webhooks_of(tenant_name(where.database.tenant))
    return [name for name in sorted(receivers) if event in receivers[name].events]


def _stage(
    access: Access, delivery: Delivery, data: Json, purpose: str, subjects: list[Subject]
) -> None:
    note = access.records.seal_note(
        {"format": FORMAT, "data": data}, delivery.id, purpose, subjects
    )

    def queue(tx: Transaction) -> None:
        notes.put(tx, note)
        deliveries.save(tx, delivery)

    access.stage(queue)


def _send_all(services: Services, *, due_by: int) -> None:
    """Oldest first. A receiver that cannot be reached is left alone for the rest of the round."""
    for name in deliveries.due_receivers(services.database, due_by):
        delivery = deliveries.next_due(services.database, name, due_by, after="")
        while delivery is not None and not services.stopping.is_set():
            if _attempt(services, delivery) == _UNREACHABLE:
                break
            delivery = deliveries.next_due(services.database, name, due_by, after=delivery.id)


def _attempt(services: Services, delivery: Delivery) -> str | None:
    """Steps 2 and 3. Says why it failed, if it did."""
    body = as_job(services, "webhook", "export", partial(_claim, delivery))
    if body is None:
        return None
    receiver = services.settings.webhooks_of(tenant_name(services.tenant)).get(delivery.receiver)
    failure: str | None = _NOT_IN_SETTINGS
    if receiver is not None:
        failure = _post(receiver, f"msg_{delivery.id}", body)
    if failure is not None:
        _log.warning(
            "The webhook `%s` did not confirm, and is retried. %s", delivery.receiver, failure
        )
    as_job(services, "webhook", "export", partial(_record, delivery.id, failure))
    return failure


def _claim(delivery: Delivery, access: Access) -> bytes | None:
    """The body to send. None if another process was quicker, or if nothing is left to send."""
    access.entry.facts = _facts(delivery)
    if deliveries.get(access.database, [delivery.id]) != [delivery]:
        return None
    access.stage(partial(_require_unchanged, delivery))
    rows = notes.get(access.database, [delivery.id])
    note = access.records.open_notes(rows, set()).get(delivery.id)
    handles = rows[0].handles if rows else ()
    if handles and not access.people.with_handles(handles):
        # The person has been erased since, and the erasure has an event of its own.
        _close(access, delivery._replace(status="confirmed"))
        return None
    if note is None or access.now - delivery.created_at > GIVE_UP_AFTER_DAYS * DAY:
        _close(access, delivery._replace(status="given_up"))
        return None
    if note["format"] > FORMAT:
        raise Unavailable("A webhook was queued by a later release of memwarden. Upgrade this one.")

    wait = RETRY_AFTER_SECONDS[min(delivery.attempts, len(RETRY_AFTER_SECONDS) - 1)]
    claimed = delivery._replace(attempts=delivery.attempts + 1, next_at=access.now + wait * SECOND)
    access.stage(partial(deliveries.save, delivery=claimed))
    access.entry.subjects.update(handles)
    access.entry.facts["attempt"] = claimed.attempts
    data = {"tenant": tenant_name(access.database.tenant), **note["data"]}
    return orjson.dumps(
        {"type": delivery.type, "timestamp": rfc3339(delivery.created_at), "data": data}
    )


def _post(receiver: Receiver, message_id: str, body: bytes) -> str | None:
    """Send one. Says why it failed, in words that hold nothing of the URL or the answer."""
    now = system_clock()
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(receiver.secret.get_secret_value()).sign(
            message_id, now, body
        ),
    }
    try:
        with (
            httpx.Client(timeout=TIMEOUT_SECONDS, trust_env=may_use_proxy(receiver.url)) as client,
            client.stream("POST", receiver.url, content=body, headers=headers) as answer,
        ):
            if answer.is_success:
                return None
            return f"It answered {answer.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL, OSError):
        return _UNREACHABLE


def _record(delivery_id: str, failure: str | None, access: Access) -> None:
    for delivery in deliveries.get(access.database, [delivery_id]):
        access.entry.facts = _facts(delivery) | {"confirmed": failure is None}
        if delivery.status != "waiting":
            return
        access.stage(partial(_require_unchanged, delivery))
        noted = delivery._replace(failure=failure)
        if failure is None:
            _close(access, noted._replace(status="confirmed", confirmed_at=access.now))
        else:
            access.stage(partial(deliveries.save, delivery=noted))


def _require_unchanged(delivery: Delivery, tx: Transaction) -> None:
    tx.lock("webhooks")
    if deliveries.get(tx, [delivery.id]) != [delivery]:
        raise Stale


def _close(access: Access, delivery: Delivery) -> None:
    """Shred the body, in a way that a restore repeats."""
    event = {"type": "webhook", "delivery": delivery._asdict()}
    access.stage_lasting(event, partial(_save_closed, delivery))
    access.held.callback(access.clear_destroyed_keys)


@replays("webhook")
def _replay(access: Access, event: Json) -> None:
    access.stage_lasting(None, partial(_save_closed, Delivery(**event["delivery"])))


def _save_closed(delivery: Delivery, tx: Transaction) -> list[str]:
    if delivery.erasure is None and delivery.status == "confirmed":
        deliveries.remove(tx, delivery.id)
    else:
        deliveries.save(tx, delivery)
    return notes.remove(tx, [delivery.id])


def _facts(delivery: Delivery) -> Json:
    return {"webhook": delivery.receiver, "event": delivery.type, "delivery": delivery.id}


def _status(access: Access) -> Json:
    """No URL is shown: one may hold a credential."""
    receivers = access.settings.webhooks_of(tenant_name(access.database.tenant))
    unconfirmed = deliveries.unconfirmed(access.database)
    found: dict[str, Json] = {}
    for name in sorted({*receivers, *(row[0] for row in unconfirmed)}):
        events = list(receivers[name].events) if name in receivers else []
        found[name] = {"name": name, "events": events, "waiting": 0, "given_up": 0}
        found[name] |= {"waiting_since": None, "failure": None}
    for name, status, failure, count, since in sorted(unconfirmed, key=lambda row: -row[-1]):
        found[name][status] += count
        if status == "waiting":
            found[name]["waiting_since"] = rfc3339(since)
            found[name]["failure"] = found[name]["failure"] or failure
    return {"webhooks": list(found.values())}
