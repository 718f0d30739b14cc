"""A file of memories: the fields of a write, a mem0 export, or memwarden's own output."""

from collections.abc import Iterator
from pathlib import Path

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files import times, values
from memwarden.gateway.doors.cli.files.columns import Layout
from memwarden.gateway.doors.cli.files.options import Notify, ReadOptions, Row, ignore
from memwarden.gateway.doors.cli.files.rows import put, read_rows
from memwarden.model import CATEGORIES, Json

PROFILE = "subject_profile"  # the one field of a row that is a person, and no memory

_OBJECTS = ("metadata", "authority", "parameters")
_MEM0_METADATA = ("agent_id", "actor_id", "app_id", "attributed_to")
_READ_ONLY = (
    "version",
    "updated_at",
    "owner",
    "author",
    "age_days",
    "score",
    "origin",
    "versions",
    "review",
)
_COMPUTED = ("position", "success_rate", "conflicts_with", "counters", "valid_from", "hop", "trace")
_MEM0_COMPUTED = ("hash", "text_lemmatized", "structured_attributes")
_KEPT_STATES = ("active", "archived", "evicted", "review", "conflict", "expired", "conversation")
_TEXT_SOURCES = ("text", "memory", "entity", "name", "tool")  # the last three compose a text
_SAME_FIELD = {
    "memory": "text",
    "subject": "subjects",
    "run_id": "session",
    "expiration_date": "expires_at",
}


def read_memories(
    path: Path | None, options: ReadOptions, notify: Notify = ignore
) -> Iterator[Row]:
    """Each row as the fields of a write. Rows that agree in all, also in `id`, share a key."""
    return read_rows(path, options, _LAYOUT, notify)


def _finish(fields: Json) -> Json:
    if PROFILE in fields:
        if len(fields) > 1:
            raise Invalid(f"{PROFILE} must have a row of its own")
        return fields
    state = fields.pop("state", "active")
    if state not in _KEPT_STATES and not values.is_null(state):
        raise Invalid(
            "state is not that of a stored memory, so the row may have been deleted; remove the "
            "row, or import it as live with --ignore-columns state"
        )
    _sort_categories(fields)
    _translate_mem0(fields)
    if "subject" in fields:
        fields["subject"] = [fields["subject"]]
    for synonym, name in _SAME_FIELD.items():
        if synonym in fields:
            value = fields.pop(synonym)
            if fields.setdefault(name, value) != value:
                raise Invalid(f"{name} and {synonym} differ; remove one, or use --ignore-columns")
    if "created_at" in fields:
        fields.setdefault("occurred_at", fields.pop("created_at"))
    if fields.keys().isdisjoint(_TEXT_SOURCES):
        raise Invalid("text is missing or empty")
    if "subjects" not in fields:
        raise Invalid(
            "subjects is missing or empty; give the id of the person it is about, or [] for nobody"
        )
    return fields


def _sort_categories(fields: Json) -> None:
    """Sensitive topics label the memory. mem0's categories, and other words, are metadata."""
    words = fields.pop("categories", None)
    if words is None:
        return
    choices = [values.choice(word, ReadOptions()) for word in words]
    topics = [choice for choice in choices if choice in CATEGORIES]
    if topics and "memory" not in fields:
        fields["categories"] = topics
    if fields.get("categories") != words:
        put(fields, "metadata", "categories", words)


def _as_first_keyed(fields: Json) -> Json:
    """0.1.0 kept all categories as metadata, and a second import must know the rows it stored."""
    keyed = dict(fields)
    topics = keyed.pop("categories", None)
    metadata = keyed.get("metadata", {})
    if topics is not None and isinstance(metadata, dict):
        keyed["metadata"] = {"categories": topics} | metadata
    return keyed


def _translate_mem0(fields: Json) -> None:
    if "memory" in fields:  # mem0's name for the text; its role says who spoke
        if "assistant" in (fields.get("role"), fields.get("attributed_to")):
            fields.setdefault("source", "model_summary")
        if "run_id" in fields:  # the mem0 class filters on it
            put(fields, "metadata", "run_id", fields["run_id"])
        if "role" in fields:
            put(fields, "metadata", "role", fields.pop("role"))
    for name in _MEM0_METADATA:
        if name in fields:
            put(fields, "metadata", name, fields.pop(name))


_LAYOUT = Layout(
    fields={
        **dict.fromkeys(
            ("text", "memory", "purpose", "relation", "name", "tool", "error"), values.text
        ),
        "id": values.row_id,
        "attachment": values.text,
        PROFILE: values.structure,
        "state": values.choice,
        "subjects": values.people,
        "subject": values.person,
        **dict.fromkeys(
            ("kind", "scope", "classification", "source", "role", "event_type", "layer"),
            values.choice,
        ),
        **dict.fromkeys(
            ("team", "session", "task", "run_id", "key", "entity", "value"), values.label
        ),
        **dict.fromkeys(("agent_id", "actor_id", "app_id", "attributed_to"), values.label),
        **dict.fromkeys(("occurred_at", "expires_at", "created_at"), times.moment),
        "expiration_date": times.end_of_day,
        **dict.fromkeys(("importance", "outcome", "confidence"), values.number),
        **dict.fromkeys(("tags", "derived_from", "categories", "participants"), values.words),
        **dict.fromkeys(("preconditions", "steps", "postconditions"), values.phrases),
        **dict.fromkeys(_OBJECTS, values.structure),
        **dict.fromkeys(("evidence_count", "runs", "successes", "token_count"), values.count),
        **dict.fromkeys(("pinned", "many_valued", "keep_as_episode"), values.flag),
    },
    aliases={
        "user_id": "subject",
        "subject_id": "subject",
        "session_id": "session",
        "task_id": "task",
    },
    required=(_TEXT_SOURCES, ("subjects", "subject")),
    wrappers=frozenset({"results", "memories"}),
    finish=_finish,
    keyed=_as_first_keyed,
    skipped=frozenset(_READ_ONLY + _COMPUTED + _MEM0_COMPUTED),
    objects=frozenset(_OBJECTS),
    literal=frozenset({"subjects", "subject", "team", "session", "task", "run_id", "key"}),
)
