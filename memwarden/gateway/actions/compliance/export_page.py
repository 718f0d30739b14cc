"""An export as a page for the person: in plain words, with nothing meant for the officer."""

from memwarden.gateway.actions.compliance.masking import tokens_in_words
from memwarden.gateway.actions.compliance.pages import page
from memwarden.gateway.core.registry import Document
from memwarden.model import Json

# The fields that can say something about the person. The others only steer the gateway.
_LABELS = {
    "metadata": "Further details",
    "authority": "Confirmed by a system",
    "tags": "Labels",
    "purpose": "Kept for",
    "categories": "Sensitive topics",
    "participants": "Who took part",
    "role": "Who spoke",
    "entity": "About",
    "relation": "Topic",
    "value": "Recorded as",
    "confidence": "How sure, from 0 to 1",
    "outcome": "How it went, from -1 to 1",
    "name": "Routine",
    "preconditions": "Before",
    "steps": "Steps",
    "postconditions": "After",
    "parameters": "Details used",
    "tool": "Tool used",
    "error": "What went wrong",
    "counters": "Counts",
    "session": "Conversation",
    "task": "Task",
    "key": "Filed under",
}
_CATEGORIES = {
    "episodic": "Notes on what was said or what happened.",
    "semantic": "Facts about you, such as preferences or circumstances.",
    "procedural": "Steps that our assistants took or have learned.",
    "working": "Parts of recent conversations.",
}
_BY_ACTION = {
    "place_hold": "Marked your data to be kept for legal reasons",
    "lift_hold": "Ended the keeping of your data for legal reasons",
    "place_restriction": "Restricted the use of your data",
    "lift_restriction": "Ended the restriction of your data",
    "record_choice": "Recorded a choice of yours",
    "show_own": "Showed you your own notes",
    "forget_own": "Deleted a note at your wish",
    "rectify": "Corrected your data",
    "export": "Prepared a copy of your data",
    "erase": "Began an erasure",
    "erasure": "Removed data that someone asked us to erase",
    "register": "Recorded your name or contact details",
    "change_identifiers": "Changed your name or contact details",
}
_BY_OPERATION = {
    "read": "Read",
    "search": "Searched",
    "search_all": "Searched",
    "reveal": "Saw names and contact details",
    "write": "Stored",
    "update": "Changed",
    "delete": "Deleted",
    "generalize": "Summarised",
    "review": "Reviewed",
    "manage": "Maintained the system",
}
_LOOK_UP = "Looked you up, and changed nothing"
_OFFICERS_OPERATIONS = ("erase", "export", "hold", "audit", "audit_detail", "manage")


def as_page(export: Json) -> Document:
    """The page. The officer's notices go with the document, and not into it."""
    read_by: dict[str, list[str]] = {}
    for reader in export["readers"]:
        for memory_id in reader["memory_ids"]:
            read_by.setdefault(memory_id, []).append(reader["principal"])
    document = page(
        "export.html",
        export=export,
        read_by=read_by,
        purposes=_purposes(export["memories"]),
        categories=_categories(export["memories"]),
        uses=[_use(entry) for entry in export["accesses"]],
        details=_details,
        in_words=tokens_in_words,
    )
    return document._replace(
        not_found=export["status"] == "not_found",
        notices=export["notices"],
        file_name=export["file_name"],
    )


def _purposes(memories: list[Json]) -> list[str]:
    return sorted({str(memory["purpose"]) for memory in memories if memory["purpose"]})


def _categories(memories: list[Json]) -> list[str]:
    kinds = {memory["kind"] for memory in memories}
    categories = [words for kind, words in _CATEGORIES.items() if kind in kinds]
    if any(memory["origin"] == "inferred" for memory in memories):
        categories.append("Inferences that were drawn about you.")
    return categories


def _details(version: Json) -> list[tuple[str, object]]:
    """Each field of a version that has something in it, with its label."""
    details = []
    for name, label in _LABELS.items():
        if version.get(name) not in (None, "", [], {}):
            details.append((label, version[name]))
    return details


def _use(entry: Json) -> Json:
    """A row of the list of accesses. What an officer noted is theirs, and stays off the page."""
    words = []
    if entry["query"]:
        words.append(f"Looked for: {entry['query']}")
    if entry["justification"] and entry["operation"] not in _OFFICERS_OPERATIONS:
        words.append(f"Reason given: {entry['justification']}")
    return {
        "when": entry["timestamp"],
        "who": entry["principal"],
        "what": _what(entry),
        "words": words,
    }


def _what(entry: Json) -> str:
    """An entry's operation is the right it needed: an officer needs `erase` even to look."""
    if not entry["allowed"]:
        return "Asked, and was refused"
    if entry["preview"]:
        return _LOOK_UP
    if entry["operation"] == "reveal":
        return _BY_OPERATION["reveal"]
    if entry["action"] in _BY_ACTION:
        return _BY_ACTION[entry["action"]]
    if "request" in entry["action"]:
        return "Worked on your request"
    return _BY_OPERATION.get(entry["operation"], _LOOK_UP)
