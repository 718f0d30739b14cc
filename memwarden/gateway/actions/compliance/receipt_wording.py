"""The sentences of a receipt. None of them names the person."""

from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.model import KINDS, Json

# What was done to the things of each count.
METHODS: dict[str, str] = {
    **dict.fromkeys(map(str, KINDS), "shredded"),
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
# Why a memory is kept, by what will happen to it.
KEPT = {
    "shred": (
        "It is under a legal hold. It is restricted, and is shredded when the hold is lifted."
    ),
    "drop": (
        "Its earlier versions are under a legal hold. It is restricted, and they go when the hold "
        "is lifted."
    ),
    "scrub": (
        "It mentions the person and is under a legal hold. It is restricted until the mention can "
        "be cleared."
    ),
}
ITEM_LEFT = "It is a LangGraph item with this id in its namespace, but filed under another subject."
VECTORS_NOT_SHREDDED = (
    "Vectors in the vector index are deleted, not shredded: its snapshots may hold them."
)
NOT_TOLD_YET = "The other systems have not been told. They are once the person is erased here."


def not_confirmed(recipients: list[Json]) -> list[str]:
    """What the other systems have not confirmed, and what a confirmation means."""
    statements = []
    for recipient in recipients:
        if recipient["status"] == "waiting":
            statements.append(
                f"`{recipient['name']}` has not confirmed that it was told. The message is "
                "retried, and keeps the person's id and identifiers, sealed, until then."
            )
        elif recipient["status"] == "given_up":
            statements.append(
                f"`{recipient['name']}` has not confirmed that it was told, and the message is "
                "no longer retried. Tell it in another way."
            )
    statements.append(
        "A system that confirms has received the message. Whether it erased is beyond the gateway."
    )
    return statements


def headline(erasure: Erasure, status: str) -> str:
    """What happened, for someone who reads nothing else."""
    sentences = [_outcome(erasure, status)]
    if erasure.left:
        sentences.append(
            f"LangGraph items with this id in their namespace remain: {len(erasure.left)}."
        )
    if erasure.twins:
        sentences.append(f"Subjects with nearly the same id remain: {erasure.twins}.")
    return " ".join(sentences)


def mentions_searched(erasure: Erasure) -> str:
    """How far the search for mentions has come."""
    if erasure.identifiers and erasure.searched:
        return f"searched {erasure.swept} records for {erasure.identifiers} identifiers"
    if erasure.identifiers and erasure.status == "running":
        return "being searched"
    return "mentions not searched"


def not_done(erasure: Erasure, status: str, *, has_readers: bool) -> list[str]:
    """All that the erasure has not done, or could not do."""
    if status == "not_found" and erasure.left:
        statements = _damaged(erasure)
    elif status == "not_found" and not _lost_identifiers(erasure, status):
        statements = [
            "Nothing matched, so nothing was erased. Check the spelling of the subject and the "
            "identifiers.",
            *_damaged(erasure),
        ]
    else:
        statements = [
            *_not_erased(erasure, status),
            *_not_searched(erasure, status),
            *_damaged(erasure),
            *_beyond_reach(erasure, status, has_readers),
        ]
    return statements + _left_alone(erasure) + doubts_text(erasure.foreign, erasure.nameless)


def doubts_text(foreign: list[int], namesakes: int) -> list[str]:
    """The preview and the export say this too."""
    statements = []
    if foreign:
        statements.append(
            "These identifiers may be someone else's, by position: "
            f"{', '.join(map(str, foreign))}. They are not registered for this person, and "
            "stand in another subject's memories, where they count as mentions."
        )
    if namesakes:
        statements.append(
            "The name stands in the memories of subjects who have no registered name: "
            f"{namesakes}. It counts as a mention there, though one of them may be a namesake. "
            "Registering a namesake's name keeps it in their own memories."
        )
    return statements


def places_left(memories: int) -> str:
    """The preview says this too."""
    return (
        "An identifier stays where it is a place or part of someone else's address. "
        f"Memories: {memories}. To cut it there too, erase it by itself, without a subject."
    )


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
    own_kept = any(pending["then"] == "shred" for pending in erasure.kept.values())
    return erasure.subject is None and not has_own and not own_kept


def _lost_identifiers(erasure: Erasure, status: str) -> bool:
    return erasure.identifiers > 0 and not erasure.searched and status != "running"


def _not_erased(erasure: Erasure, status: str) -> list[str]:
    statements = []
    if status == "running":
        statements.append("The erasure is still running.")
    if erasure.subject_held:
        statements.append(
            "The subject is under a legal hold, so their key and memories are kept, and restricted."
        )
    if _mentions_only(erasure):
        statements.append("No subject had that id, or none was given: only mentions were erased.")
    return statements


def _not_searched(erasure: Erasure, status: str) -> list[str]:
    statements = []
    if not erasure.identifiers:
        statements.append("Mentions in other memories were not searched, for lack of identifiers.")
    if _lost_identifiers(erasure, status):
        statements.append(
            "A restore lost the identifiers, so mentions may be left. Erase again with the "
            "identifiers."
        )
    if erasure.outrun:
        statements.append(
            "Mentions were still being written when the search ended. Stop their writer, and "
            "erase again."
        )
    if erasure.searched and erasure.identifiers:
        statements.append(
            "Mentions in other words than the identifiers, such as a nickname, were not searched."
        )
    return statements


def _damaged(erasure: Erasure) -> list[str]:
    damaged = erasure.counts.get("damaged", 0)
    if not damaged:
        return []
    return [f"{damaged} damaged records did not open, so they were not searched."]


def _beyond_reach(erasure: Erasure, status: str, has_readers: bool) -> list[str]:
    statements = []
    if status == "final":
        statements.append(
            "A copy of a retired root key, if anyone kept one, still opens old copies of the vault."
        )
    else:
        statements.append(
            "Copies of the vault from before the erasure still hold the keys, until "
            "`vault rotate` and `vault retire`."
        )
    if status in ("erased", "held") and not erasure.files_cleared:
        statements.append(
            "The vault database's own files may still hold the keys, until `vault rotate` and "
            "`vault retire`."
        )
    if has_readers:
        statements.append(
            "What the readers were given is beyond the gateway. They must be told of the erasure."
        )
    if erasure.log_has_gap:
        statements.append(
            "A backup was restored. Accesses between that backup and the restore are missing from "
            "the readers."
        )
    statements.append("Audit entries stay. They name the person only by a random handle.")
    return statements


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
            "Registered identifiers that are ordinary words, places or placeholders were left in "
            f"other memories: {erasure.ordinary_left}. To cut them, erase again and give them as "
            "identifiers."
        )
    if erasure.places:
        statements.append(places_left(erasure.places))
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
