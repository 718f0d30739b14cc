"""The receipt of an erasure: what was done, what was not, and the proof that the log says the same."""

import base64
from copy import deepcopy

import rfc8785
from sqlalchemy import func, select

from memwarden.audit import Filter
from memwarden.database import Transaction
from memwarden.gateway.actions.compliance import erasure_state
from memwarden.gateway.actions.compliance.erasure_state import RETIREMENTS, Erasure
from memwarden.gateway.actions.compliance.readers import add_readers, listed, reads_of
from memwarden.gateway.core.services import Services
from memwarden.keyvault import erasure_event_id
from memwarden.model import KINDS, Json, rfc3339
from memwarden.stores import partitions

FORMAT = 1

_METHODS: dict[str, str] = {
    **{str(kind): "shredded" for kind in KINDS},
    "earlier_versions": "shredded",
    "mentions": "value destroyed",
    "missed_mentions": "re-sealed without it",
    "generalisations": "source removed, returned to review",
    "audit_details": "shredded",
    "other_notes": "re-sealed without it",
    "requests": "shredded",
    "sessions": "shredded",
    "credentials": "revoked",
}
_KEPT = {
    "shred": "It is under a legal hold. It is restricted, and is shredded when the hold is lifted.",
    "drop": "Its earlier versions are under a legal hold. It is restricted, and they go when the hold is lifted.",
    "scrub": "It mentions the person and is under a legal hold. It is restricted until the mention can be cleared.",
}
_LEFT = "It is a LangGraph item with this id in its namespace, but filed under another subject."


def receipt_of(services: Services, erasure: Erasure) -> Json:
    """The receipt as it stands now."""
    status = status_of(services, erasure)
    if erasure.status == "running":
        return _signed(services, erasure, status)
    if erasure.receipt is not None and erasure.receipt["status"] == status:
        return erasure.receipt
    return _signed(services, erasure, status, erasure.receipt and erasure.receipt["log"])


def status_of(services: Services, erasure: Erasure) -> str:
    """An erasure is final once every root epoch that existed when it ended has been destroyed."""
    if erasure.status != "erased" or erasure.epoch is None:
        return erasure.status
    oldest_kept = services.database.scalar(select(func.max(RETIREMENTS.c.oldest_kept))) or 0
    return "final" if oldest_kept > erasure.epoch else "erased"


def seal_receipt(services: Services, erasure: Erasure) -> None:
    """End the erasure. The outbox takes its receipt to the ledger too, so that it survives a restore."""
    erasure.status, erasure.step = erasure.outcome, "verify"
    erasure.epoch = services.vault.epochs.refresh()[-1].number
    erasure.receipt = _signed(services, erasure, erasure.status)

    def end(tx: Transaction) -> None:
        tx.lock("memwarden holds")
        stored = erasure_state.load(tx, erasure.id)
        # Else a hold was lifted just now and it runs again, or another worker has taken it further.
        if stored is not None and (stored.step, stored.entry) == ("finish", erasure.entry):
            event = {"type": "erasure_ended", "erasure": erasure.as_json()}
            destroyed = None if erasure.subject_held else erasure.subject
            services.outbox.add(
                tx, event, erasure.end(tx), erasure_event_id(destroyed) if destroyed else None
            )

    services.database.write(end)


def _signed(services: Services, erasure: Erasure, status: str, proof: Json | None = None) -> Json:
    readers = _readers(services, erasure, status)
    receipt: Json = {
        "format": FORMAT,
        "id": erasure.id,
        "status": status,
        "headline": _headline(erasure, status),
        "reference": erasure.reference,
        "twins": erasure.twins,
        "unmatched": erasure.unmatched,
        "ordinary_left": erasure.ordinary_left,
        "left": [{"memory_id": memory_id, "reason": _LEFT} for memory_id in erasure.left],
        "requested_at": rfc3339(erasure.requested_at),
        "requested_by": erasure.requested_by,
        "completed_at": None
        if status == "running" or erasure.completed_at is None
        else rfc3339(erasure.completed_at),
        "subject_found": erasure.subject is not None,
        "stores": {
            name: {"count": erasure.counts.get(name, 0), "method": how}
            for name, how in _METHODS.items()
        },
        "mentions": _mentions(erasure),
        "kept": _kept(services, erasure),
        "readers": readers,
        "not_done": _not_done(erasure, status, has_readers=bool(readers)) + _left_alone(erasure),
        "root_epoch": erasure.epoch,
        "log": proof or _proof(services, erasure),
    }
    if (
        points := erasure.counts.get("vector_index", 0)
    ) or services.records.external_index is not None:
        receipt["stores"]["vector_index"] = {"count": points, "method": "deleted"}
        receipt["not_done"].append(
            "Vectors in the vector index are deleted, not shredded: its snapshots may hold them."
        )
    if status == "running":
        receipt["progress"] = {
            "step": erasure.step,
            "swept": erasure.swept,
            "of": max(erasure.to_sweep, erasure.swept),
        }
    return receipt | {
        "signature": base64.b64encode(services.signer.sign(rfc8785.dumps(receipt))).decode()
    }


def _headline(erasure: Erasure, status: str) -> str:
    """What happened, for someone who reads nothing else."""
    sentences = [_outcome(erasure, status)]
    if erasure.left:
        sentences.append(
            f"LangGraph items with this id in their namespace remain: {len(erasure.left)}."
        )
    if erasure.twins:
        sentences.append(f"Subjects with nearly the same id remain: {erasure.twins}.")
    return " ".join(sentences)


def _outcome(erasure: Erasure, status: str) -> str:
    if status == "not_found":
        return "Nothing was erased."
    if _mentions_only(erasure):
        if status == "running":
            return "Still running, for mentions only: nobody's own memories are being erased."
        if status == "held":
            return "Erased mentions only, except those that a legal hold keeps."
        return "Erased mentions only: nobody's own memories were erased."
    if status == "running":
        return "The erasure is still running."
    if erasure.subject_held:
        return "Not erased yet: a legal hold keeps the person's memories."
    if status == "held":
        return "The person's memories were erased, except what a legal hold keeps."
    return "The person's memories were erased."


def _mentions_only(erasure: Erasure) -> bool:
    has_own = any(erasure.counts.get(kind) for kind in KINDS)
    own_kept = any(what["then"] == "shred" for what in erasure.kept.values())
    return erasure.subject is None and not has_own and not own_kept


def _left_alone(erasure: Erasure) -> list[str]:
    statements = []
    if erasure.twins:
        statements.append(
            "Subjects whose ids differ from this one only in letter case, spacing or Unicode form "
            f"were not erased: {erasure.twins}. Find the person again to see them."
        )
    if erasure.unmatched:
        positions = ", ".join(map(str, erasure.unmatched))
        statements.append(
            f"These identifiers matched nothing, by position: {positions}. Check their spelling."
        )
    if erasure.ordinary_left:
        statements.append(
            "Registered identifiers that are ordinary words or placeholders were left in other "
            f"memories: {erasure.ordinary_left}. To cut them, erase again and give them as identifiers."
        )
    if erasure.namesakes:
        statements.append(
            "A name was left in the own memories of subjects for whom it is registered too. "
            f"Memories: {erasure.namesakes}."
        )
    if erasure.left:
        statements.append(
            "The LangGraph items in `left` were not erased, since they may be someone else's. "
            "Have the application delete those that are the person's."
        )
    return statements


def _proof(services: Services, erasure: Erasure) -> Json | None:
    entries, _ = services.log.find(Filter(id=erasure.entry), 1)
    return services.log.inclusion(entries[0]["index"]) if entries else None


def _readers(services: Services, erasure: Erasure, status: str) -> list[Json]:
    """Those of the person's own memories are counted when the memories go. While a hold keeps them, it is done here."""
    readers = deepcopy(erasure.readers)
    if erasure.subject and erasure.subject_held and status != "running":
        own = set(partitions.ever_in(services.database, erasure.subject))
        add_readers(
            readers,
            reads_of(services.database, services.log.scan(Filter(subject=erasure.subject)), own),
        )
    return listed(readers)


def _mentions(erasure: Erasure) -> str:
    if erasure.searched and erasure.identifiers:
        return f"searched {erasure.swept} records for {erasure.identifiers} identifiers"
    return (
        "being searched"
        if erasure.identifiers and erasure.status == "running"
        else "mentions not searched"
    )


def _kept(services: Services, erasure: Erasure) -> list[Json]:
    own = (
        partitions.ever_in(services.database, erasure.subject)
        if erasure.subject and erasure.subject_held
        else []
    )
    kept = dict.fromkeys(own, "shred") | {
        memory_id: what["then"] for memory_id, what in erasure.kept.items()
    }
    return [
        {"memory_id": memory_id, "reason": _KEPT[then]} for memory_id, then in sorted(kept.items())
    ]


def _not_done(erasure: Erasure, status: str, *, has_readers: bool) -> list[str]:
    lost = erasure.identifiers > 0 and not erasure.searched and status != "running"
    damaged = erasure.counts.get("damaged", 0)
    unopened = f"{damaged} damaged records did not open, so they were not searched."
    if status == "not_found" and erasure.left:
        return [unopened] if damaged else []
    if status == "not_found" and not lost:
        nothing = "Nothing matched, so nothing was erased. Check the spelling of the subject and the identifiers."
        return [nothing, unopened] if damaged else [nothing]
    statements = {
        "The erasure is still running.": status == "running",
        "The subject is under a legal hold, so their key and memories are kept, and restricted.": erasure.subject_held,
        "No subject had that id, or none was given: only mentions were erased.": _mentions_only(
            erasure
        ),
        "Mentions in other memories were not searched, for lack of identifiers.": not erasure.identifiers,
        "A restore lost the identifiers, so mentions may be left. Erase again with the identifiers.": lost,
        "Mentions were still being written when the search ended. Stop their writer, and erase again.": erasure.outrun,
        "Mentions in other words than the identifiers, such as a nickname, were not searched.": (
            erasure.searched and erasure.identifiers > 0
        ),
        unopened: damaged > 0,
        "Copies of the vault from before the erasure still hold the keys, until `vault rotate` and `vault retire`.": (
            status != "final"
        ),
        "The vault database's own files may still hold the keys, until `vault rotate` and `vault retire`.": (
            status in ("erased", "held") and not erasure.files_cleared
        ),
        "A copy of a retired root key, if anyone kept one, still opens old copies of the vault.": status
        == "final",
        "What the readers were given is beyond the gateway. They must be told of the erasure.": has_readers,
        "A backup was restored. Accesses between that backup and the restore are missing from the readers.": (
            erasure.log_has_gap
        ),
        "Audit entries stay. They name the person only by a random handle.": True,
    }
    return [statement for statement, holds in statements.items() if holds]
