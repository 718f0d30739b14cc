"""What an erasure would do, and which identifiers it might be given."""

import time
from collections import Counter
from collections.abc import Sequence

from memwarden.gateway.actions.compliance import mentions
from memwarden.gateway.actions.compliance.kept import kept_about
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
_SHARED_BY_MANY = ("LOCATION", "BIRTH_DATE")


def preview(
    access: Access, subject_id: str | None, subject: Subject | None, identifiers: Sequence[str]
) -> Json:
    database, handle = access.database, subject.handle if subject else None
    heads = reading.heads(database, partitions.ever_in(database, handle) if handle else ())
    own = {
        memory_id: head.record for memory_id, head in heads.items() if handle in head.record.handles
    }
    suspects = reading.children(database, heads.keys() - own.keys())
    survey = Survey(access, subject_id, subject, identifiers)
    complete = survey.run(SWEEP_SECONDS)
    going = shredding.plan(
        access, {*own, *survey.items}, spare_held=True, person=handle, suspects=suspects
    )
    earlier = kept_about(access, subject_id)
    doomed = set(going.doomed)
    mentioned = survey.mentioned - doomed
    found = subject or mentioned or earlier or survey.items or survey.doubtful_items
    held = (
        shredding.held_in(access.database, {*heads, *mentioned, *earlier, *survey.items})
        | going.held
    )
    kinds = Counter(row.kind for memory_id, row in going.doomed.items() if memory_id not in held)
    access.entry.facts = {"dry_run": True}
    return {
        "dry_run": True,
        "status": "preview" if found or not complete else "not_found",
        "subject_found": subject is not None,
        "stores": {kind: {"count": kinds[kind], "method": "shredded"} for kind in KINDS}
        | {"mentions": {"count": len(mentioned - held), "method": "value destroyed"}}
        | {
            "generalisations": {
                "count": len(going.weakened),
                "method": "source removed, returned to review",
            }
        },
        "shared_with_others": sum(len(row.handles) > 1 for row in own.values()),
        "mentions": "mentions not searched"
        if not identifiers
        else "searched"
        if complete
        else "searched in part",
        "identifiers": list(identifiers) if access.has("export") else None,
        "mentioned_in": sorted(mentioned),
        "matched": survey.rows(survey.matched, doomed),
        "close": survey.rows(survey.close, doomed),
        "ordinary": survey.rows(survey.ordinary, doomed),
        "namespaced": {"erased": sorted(survey.items), "left": sorted(survey.doubtful_items)},
        "kept": [
            {"memory_id": memory_id, "reason": "It is under a legal hold."}
            for memory_id in sorted(held)
        ],
        "suggested_identifiers": _suggestions(access, subject_id, list(own), identifiers),
    }


def mentioning(
    access: Access, identifiers: Sequence[str], deadline: float = float("inf")
) -> tuple[set[str], bool]:
    """The memories of which any version holds an identifier, and whether the whole store was searched in time."""
    if not identifiers:
        return set(), True
    library, person = access.records, Person(access, identifiers)
    known = reading.versions(access.database, mentions.indexed(access, identifiers))
    found, after = set(mentions.search(library, known, person, set())), ("", 0)
    while page := reading.page(access.database, after):
        if time.monotonic() > deadline:
            return found, False
        found.update(mentions.search(library, page, person, set()))
        after = (page[-1].id, page[-1].version)
    return found, True


def _suggestions(
    access: Access, subject_id: str | None, ids: list[str], given: Sequence[str]
) -> list[Json]:
    """The values in the person's memories, most frequent first. Showing them is an export, so it needs that right."""
    if not access.has("export"):
        return []
    memories: Counter[str] = Counter()
    examples: dict[str, Value] = {}
    for start in range(0, len(ids), 2000):
        for opened in access.records.current(ids[start : start + 2000], set()).values():
            values = {
                v.identity: v for v in opened.values if v.spelling and v.type not in _SHARED_BY_MANY
            }
            memories.update(values.keys())
            examples |= values
            if values:
                access.entry.show([opened.record], values=True)
    found = [(examples[key], count) for key, count in memories.most_common()]
    suggested = [
        {"value": str(value.spelling), "type": value.type, "memories": count}
        for value, count in found
    ]
    if subject_id is not None and "@" in subject_id:
        suggested.insert(0, {"value": subject_id, "type": "EMAIL", "memories": len(ids)})
    already = matcher(given, strict=True)
    fresh = [one for one in suggested if not already.find(str(one["value"]))][:MOST_SUGGESTIONS]
    access.entry.facts["suggested"] = len(fresh)
    return fresh
