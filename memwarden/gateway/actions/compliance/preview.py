"""What an erasure would do, and which identifiers it might be given."""

from collections import Counter
from collections.abc import Sequence

from memwarden.gateway.actions.compliance import mentions
from memwarden.gateway.actions.compliance.kept import kept_about
from memwarden.gateway.actions.compliance.receipt_wording import METHODS, places_left
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.actions.compliance.survey import Survey
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.keyvault import Subject, Value
from memwarden.model import KINDS, Json
from memwarden.stores import partitions, reading

SWEEP_SECONDS = 15
MOST_SUGGESTIONS = 30
_OPEN_AT_ONCE = 2000
_SHARED_BY_MANY = ("LOCATION", "BIRTH_DATE")


def preview(
    access: Access, subject_id: str | None, subject: Subject | None, identifiers: Sequence[str]
) -> Json:
    """What an erasure of this person would shred, clear and keep. It changes nothing."""
    database = access.database
    handle = None
    ever_theirs = []
    if subject is not None:
        handle = subject.handle
        ever_theirs = partitions.ever_in(database, handle)
    heads = reading.heads(database, ever_theirs)
    own = [head.record for head in heads.values() if handle in head.record.handles]
    own_ids = [row.id for row in own]
    suspects = reading.children(database, heads.keys() - own_ids)

    survey = Survey(access, subject_id, subject, identifiers)
    complete = survey.run(SWEEP_SECONDS)
    plan = shredding.plan(
        access, {*own_ids, *survey.items}, spare_held=True, person=handle, suspects=suspects
    )
    to_delete = set(plan.to_delete)
    mentioned = survey.mentioned - to_delete
    kept_earlier = kept_about(access, subject_id)
    found = subject or mentioned or kept_earlier or survey.items or survey.doubtful_items
    affected = {*heads, *mentioned, *kept_earlier, *survey.items}
    held = shredding.held_in(database, affected) | plan.held

    notices = []
    if survey.left_as_places:
        notices.append(places_left(len(survey.left_as_places)))

    access.entry.facts = {"dry_run": True}
    return {
        "dry_run": True,
        "status": "preview" if found or not complete else "not_found",
        "subject_found": subject is not None,
        "stores": _stores(plan, mentioned, held),
        "shared_with_others": sum(len(row.handles) > 1 for row in own),
        "mentions": _how_far_searched(identifiers, complete),
        "identifiers": list(identifiers) if access.has("export") else None,
        "mentioned_in": sorted(mentioned),
        "matched": survey.rows(survey.matched, to_delete),
        "close": survey.rows(survey.close, to_delete),
        "ordinary": survey.rows(survey.ordinary, to_delete),
        "namespaced": {"erased": sorted(survey.items), "left": sorted(survey.doubtful_items)},
        "kept": [{"memory_id": one, "reason": "It is under a legal hold."} for one in sorted(held)],
        "suggested_identifiers": _suggestions(access, subject_id, own_ids, identifiers),
        "notices": notices,
    }


def mentioning(access: Access, identifiers: Sequence[str], *, read_all: bool) -> set[str]:
    """The memories of which any version holds an identifier.

    Without `read_all`, they are only those in which it was detected as a value.
    """
    if not identifiers:
        return set()
    person = Person(access, identifiers)
    known = reading.versions(access.database, mentions.indexed(access, identifiers))
    found = set(mentions.search(access.records, known, person, set()))
    if read_all:
        for page in mentions.all_pages(access):
            found.update(mentions.search(access.records, page, person, set()))
    return found


def _stores(plan: shredding.Shredding, mentioned: set[str], held: set[str]) -> Json:
    counts: dict[str, int] = dict.fromkeys(KINDS, 0)
    for memory_id, row in plan.to_delete.items():
        if memory_id not in held:
            counts[row.kind] += 1
    counts["mentions"] = len(mentioned - held)
    counts["generalisations"] = len(plan.weakened)
    return {name: {"count": count, "method": METHODS[name]} for name, count in counts.items()}


def _how_far_searched(identifiers: Sequence[str], complete: bool) -> str:
    if not identifiers:
        return "mentions not searched"
    if not complete:
        return "searched in part"
    return "searched"


def _suggestions(
    access: Access, subject_id: str | None, ids: list[str], given: Sequence[str]
) -> list[Json]:
    """The values in the person's memories, most frequent first. They need the export right."""
    if not access.has("export"):
        return []
    suggested = _values_in(access, ids)
    if subject_id is not None and "@" in subject_id:
        suggested.insert(0, {"value": subject_id, "type": "EMAIL", "memories": len(ids)})
    already = matcher(given, strict=True)
    fresh = [one for one in suggested if not already.find(one["value"])]
    fresh = fresh[:MOST_SUGGESTIONS]
    access.entry.facts["suggested"] = len(fresh)
    return fresh


def _values_in(access: Access, ids: list[str]) -> list[Json]:
    memories: Counter[str] = Counter()
    examples: dict[str, Value] = {}
    for start in range(0, len(ids), _OPEN_AT_ONCE):
        for opened in access.records.current(ids[start : start + _OPEN_AT_ONCE], set()).values():
            values = {}
            for value in opened.values:
                if value.spelling and value.type not in _SHARED_BY_MANY:
                    values[value.identity] = value
            memories.update(values.keys())
            examples |= values
            if values:
                access.entry.show([opened.record], values=True)
    rows = []
    for identity, count in memories.most_common():
        example = examples[identity]
        rows.append({"value": str(example.spelling), "type": example.type, "memories": count})
    return rows
