"""The receipt of an erasure: what was done, what was not, and the proof that the log agrees."""

import base64
from copy import deepcopy

import rfc8785

from memwarden.audit import Filter
from memwarden.database import Reader, Transaction
from memwarden.gateway.actions.compliance import erasure_state, receipt_wording, webhooks
from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.gateway.actions.compliance.readers import add_readers, listed, reads_of
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import holds, retirements
from memwarden.keyvault import erasure_event_id
from memwarden.model import Json, rfc3339
from memwarden.stores import partitions

FORMAT = 1


def receipt_of(services: Services, erasure: Erasure) -> Json:
    """The receipt as it stands now."""
    status = status_of(services.database, erasure)
    if erasure.status == "running" or erasure.receipt is None:
        return _signed(services, erasure, status)
    recipients = webhooks.recipients(services.database, erasure.id)
    if erasure.receipt["status"] == status and erasure.receipt.get("recipients", []) == recipients:
        return erasure.receipt
    return _signed(services, erasure, status, erasure.receipt["log"])


def status_of(reader: Reader, erasure: Erasure) -> str:
    """An erasure is final once every root epoch that existed when it ended has been destroyed."""
    if erasure.status != "erased" or erasure.epoch is None:
        return erasure.status
    oldest_kept = retirements.oldest_kept(reader) or 0
    if oldest_kept > erasure.epoch:
        return "final"
    return "erased"


def completed_at(erasure: Erasure) -> str | None:
    """When an erasure ended, unless it is running."""
    if erasure.status == "running" or erasure.completed_at is None:
        return None
    return rfc3339(erasure.completed_at)


def seal_receipt(services: Services, erasure: Erasure) -> None:
    """End the erasure. Its receipt goes to the ledger too, so that it survives a restore."""
    erasure.status = erasure.outcome
    erasure.step = "verify"
    erasure.epoch = services.vault.epochs.refresh()[-1].number
    erasure.receipt = _signed(services, erasure, erasure.status)

    def end(tx: Transaction) -> None:
        holds.lock(tx)
        stored = erasure_state.load(tx, erasure.id)
        if stored is None or stored.step != "finish" or stored.entry != erasure.entry:
            return  # a lifted hold has restarted it, or another worker has taken it further
        event = {"type": "erasure_ended", "erasure": erasure.as_json()}
        event_id = None
        if erasure.subject and not erasure.subject_held:
            event_id = erasure_event_id(erasure.subject)
        dead_keys = erasure.end(tx)
        services.outbox.add(tx, event, dead_keys, event_id)

    services.database.write(end)


def _signed(services: Services, erasure: Erasure, status: str, proof: Json | None = None) -> Json:
    readers = _readers(services, erasure, status)
    stores = {}
    for name, method in receipt_wording.METHODS.items():
        stores[name] = {"count": erasure.counts.get(name, 0), "method": method}
    left = [{"memory_id": one, "reason": receipt_wording.ITEM_LEFT} for one in erasure.left]
    receipt: Json = {
        "format": FORMAT,
        "id": erasure.id,
        "status": status,
        "headline": receipt_wording.headline(erasure, status),
        "reference": erasure.reference,
        "twins": erasure.twins,
        "unmatched": erasure.unmatched,
        "ordinary_left": erasure.ordinary_left,
        "left": left,
        "requested_at": rfc3339(erasure.requested_at),
        "requested_by": erasure.requested_by,
        "completed_at": completed_at(erasure),
        "subject_found": erasure.subject is not None,
        "stores": stores,
        "mentions": receipt_wording.mentions_searched(erasure),
        "kept": _kept(services.database, erasure),
        "readers": readers,
        "not_done": receipt_wording.not_done(erasure, status, has_readers=bool(readers)),
        "root_epoch": erasure.epoch,
        "log": proof or _proof(services, erasure),
    }
    points = erasure.counts.get("vector_index", 0)
    if points or services.records.external_index is not None:
        stores["vector_index"] = {"count": points, "method": "deleted"}
        receipt["not_done"].append(receipt_wording.VECTORS_NOT_SHREDDED)
    recipients = webhooks.recipients(services.database, erasure.id)
    if recipients:
        receipt["recipients"] = recipients
        receipt["not_done"] += receipt_wording.not_confirmed(recipients)
    elif status in ("running", "held") and webhooks.receivers_of(services, "subject.erased"):
        receipt["not_done"].append(receipt_wording.NOT_TOLD_YET)
    if status == "running":
        total = max(erasure.to_sweep, erasure.swept)
        receipt["progress"] = {"step": erasure.step, "swept": erasure.swept, "of": total}

    signature = services.signer.sign(rfc8785.dumps(receipt))
    return receipt | {"signature": base64.b64encode(signature).decode()}


def _proof(services: Services, erasure: Erasure) -> Json | None:
    entries, _ = services.log.find(Filter(id=erasure.entry), 1)
    if not entries:
        return None
    return services.log.inclusion(entries[0]["index"])


def _readers(services: Services, erasure: Erasure, status: str) -> list[Json]:
    """Readers are counted when memories go. Those of a subject on hold are counted here."""
    readers = deepcopy(erasure.readers)
    if erasure.subject and erasure.subject_held and status != "running":
        own = set(partitions.ever_in(services.database, erasure.subject))
        entries = services.log.scan(Filter(subject=erasure.subject))
        add_readers(readers, reads_of(services.database, entries, own))
    return listed(readers)


def _kept(reader: Reader, erasure: Erasure) -> list[Json]:
    reasons = {}
    if erasure.subject and erasure.subject_held:
        for memory_id in partitions.ever_in(reader, erasure.subject):
            reasons[memory_id] = receipt_wording.KEPT["shred"]
    for memory_id, pending in erasure.kept.items():
        reasons[memory_id] = receipt_wording.KEPT[pending["then"]]
    return [{"memory_id": one, "reason": reasons[one]} for one in sorted(reasons)]
