"""The access export: all that is held on a person, and who was given it. It has no limit and no pages."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Literal, Self

from pydantic import Field, model_validator

from memwarden.audit import Filter
from memwarden.gateway.admin.audit import words_of
from memwarden.gateway.compliance import register
from memwarden.gateway.compliance.erasure import identifiers_of, refuse_misplaced_subject
from memwarden.gateway.compliance.kept import kept_about
from memwarden.gateway.compliance.mentions import cuts_in, ranges, searched_strings
from memwarden.gateway.compliance.pages import HTML, page
from memwarden.gateway.compliance.preview import mentioning
from memwarden.gateway.compliance.readers import add_readers, entries_on, listed, reads_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Identifiers, Name, Request
from memwarden.gateway.core.library import Opened
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.registry import Document, action
from memwarden.gateway.memories.marking import map_free_text
from memwarden.gateway.memories.requests import Write
from memwarden.model import Json, rfc3339
from memwarden.redaction import KnownValues, tokens
from memwarden.stores import partitions, reading
from memwarden.stores.record import SealedRecord

FORMAT = 1
_PAGE = 1000
_SHARED = "It is also about someone else."
_NAMES_OTHERS = "It holds personal data that is not among the person's identifiers, and may be someone else's."
_KEPT = "The person with this id was erased. It is kept only for someone else's legal hold."
_MENTION = "It is someone else's memory. Only the passages that mention the person are shown."


class Export(Request):
    subject: Name | None = None
    identifiers: Identifiers = Field(default_factory=list)
    """The person's names, addresses and numbers, to find in other memories. Registered ones are added."""
    format: Literal["json", "html"] = "json"
    """`html` gives a page for the person to read."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject is None and not self.identifiers:
            raise ValueError("Give `subject`, `identifiers`, or both")
        return self


@action("POST /v1/exports", documents=(HTML,), slow=True)
def export(access: Access, request: Export) -> Json | Document:
    """All that is held on a person, revealed, and who accessed it. Check what is flagged before you hand it over."""
    access.trail.secrets = list(request.identifiers)
    access.people.find_all([request.subject] if request.subject else [])
    access.require("export", about=None if request.identifiers else request.subject)
    refuse_misplaced_subject(access, request.subject, request.identifiers)
    found = gather(access, request.subject, request.identifiers)
    return as_page(found) if request.format == "html" else found


def as_page(found: Json) -> Document:
    read_by: dict[str, list[str]] = {}
    for reader in found["readers"]:
        for memory_id in reader["memory_ids"]:
            read_by.setdefault(memory_id, []).append(reader["principal"])
    return page("export.html", export=found, read_by=read_by)._replace(not_found=found["status"] == "not_found")


def gather(access: Access, subject_id: str | None, given: Sequence[str]) -> Json:
    """The export. The decision must have been made."""
    subject = access.people.find(subject_id) if subject_id is not None else None
    handle, identifiers = subject.handle if subject else "", identifiers_of(access, subject, given)
    own, damaged = partitions.ever_in(access.parts.database, handle), set[str]()
    theirs = matcher([*identifiers, *filter(None, [subject_id])])
    histories = _histories(access, own, damaged, lambda row: handle in row.handles)
    memories = [_memory(access, versions, theirs) for versions in histories]
    kept = sorted(kept_about(access, subject_id).keys() - set(own)) if access.caller.subject is None else []
    for versions in _histories(access, kept, damaged):
        if about := [one for one in versions if subject_id in one.record.content["subjects"]]:
            memories.append(_memory(access, about, theirs) | {"review": [_SHARED, _KEPT]})
    own += kept
    # A credential that is bound to the person must not learn what others' memories hold, and can register anything.
    searched = identifiers if access.caller.subject is None else []
    person, others = matcher(searched, strict=True), sorted(mentioning(access, searched)[0].difference(own))
    mentions = [_mention(access, versions, person) for versions in _histories(access, others, damaged)]
    partition = access.people.partitions([handle])[0]
    access.trail.result_count = len(memories) + len(mentions)
    return {
        "format": FORMAT,
        "status": "exported" if subject or memories or mentions else "not_found",
        "subject": subject_id,
        "exported_at": rfc3339(access.now),
        "exported_by": access.caller.principal.name,
        "identifiers": identifiers,
        "restricted": partition.state != "open",
        "legal_hold": None if access.caller.subject else partition.holds > 0 or bool(kept),
        "to_review": sum(bool(one["review"]) for one in (*memories, *mentions)),
        "memories": memories,
        "mentions_searched": bool(searched),
        "mentions": mentions,
        "damaged": sorted(damaged),
        **_accesses(access, handle, set(own), [*others, *kept]),
        "requests": _requests(access, subject_id, person),
    }


def _histories(
    access: Access, ids: list[str], damaged: set[str], wanted: Callable[[SealedRecord], bool] | None = None
) -> Iterator[list[Opened]]:
    """For each memory its wanted versions, oldest first. One that does not open, for any reason, is `damaged`."""
    for start in range(0, len(ids), _PAGE):
        rows = list(filter(wanted, reading.versions(access.parts.database, ids[start : start + _PAGE])))
        opened = access.parts.library.open(rows, damaged)
        damaged.update(key for key, _ in {(row.id, row.version) for row in rows}.difference(map(_place, opened)))
        access.relies_on |= {one.key_id for one in opened}
        access.trail.touched(one.record for one in opened)
        for _, versions in groupby(sorted(opened, key=_place), lambda one: one.record.id):
            yield list(versions)


def _place(opened: Opened) -> tuple[str, int]:
    return opened.record.id, opened.record.version


def _memory(access: Access, versions: list[Opened], theirs: KnownValues) -> Json:
    """Its newest version as the fields of a write, so that it can be imported. `versions` has all there is."""
    shown = [_version(access, one) for one in versions]
    record, newest = versions[-1].record, shown[-1]
    spellings = {str(value.spelling) for one in versions for value in one.values if value.spelling is not None}
    reasons = {
        _SHARED: any(len(one.record.subjects) > 1 for one in versions),
        _NAMES_OTHERS: not all(_covered(spelling, theirs) for spelling in spellings),
    }
    expired = record.expires_at is not None and record.expires_at <= access.now
    return {
        "id": record.id,
        **{name: value for name, value in newest.items() if name in Write.model_fields},
        **{name: newest[name] for name in ("version", "owner", "created_at", "updated_at")},
        "purpose": newest.get("purpose"),
        "state": "expired" if expired else newest["state"],
        "origin": "inferred" if record.label.source == "model_summary" or newest.get("derived_from") else "given",
        "review": [reason for reason, applies in reasons.items() if applies],
        "versions": shown,
    }


def _covered(spelling: str, theirs: KnownValues) -> bool:
    """Whether a value is the person's own. Their first name inside someone else's full name is not enough."""
    spans = theirs.find(spelling)
    return all(any(s.start <= at < s.end for s in spans) for at, letter in enumerate(spelling) if letter.isalnum())


def _version(access: Access, opened: Opened) -> Json:
    def revealed(item: str | int) -> str | int:
        if isinstance(item, int):
            return item
        whole = tokens.MARK.fullmatch(item)
        value = opened.values[int(whole[2])].spelling if whole and whole[1] not in (None, tokens.ERASED) else None
        return opened.spelled(item) if value is None else value

    record, bound = opened.record, access.caller.subject
    content = {name: value for name, value in record.content.items() if not name.startswith("_")}
    return {
        **map_free_text(content, revealed),
        **record.label._asdict(),
        **{name: rfc3339(content[name]) for name in ("occurred_at", "created_at", "updated_at")},
        "subjects": [one for one in content["subjects"] if bound in (None, one)],
        "version": record.version,
        "expires_at": None if record.expires_at is None else rfc3339(record.expires_at),
    }


def _mention(access: Access, versions: list[Opened], person: KnownValues) -> Json:
    """The person's own values are revealed, and everyone else's stay tokens."""
    passages: dict[str, None] = {}
    for opened in (one for one in versions if cuts_in(one, person)):
        for marked in searched_strings(opened):
            passage, done = "", 0
            for start, end in ranges(marked, opened.spelled, person.find):
                passage, done = passage + tokens.bare(marked[done:start]) + opened.spelled(marked[start:end]), end
            passages |= {passage + tokens.bare(marked[done:]): None} if done else {}
    newest = _version(access, versions[-1])
    facts = {name: newest[name] for name in ("kind", "source", "occurred_at", "expires_at")}
    return {"id": versions[-1].record.id, "passages": list(passages), **facts, "review": [_MENTION]}


def _accesses(access: Access, handle: str, own: set[str], others: list[str]) -> Json:
    """Every audit entry about the person, and from those who was given which memory."""
    log, theirs = access.parts.log, own.union(others)
    about = {entry["index"]: entry for entry in log.scan(Filter(subject=handle))} if handle else {}
    entries = [entry for _, entry in sorted((entries_on(log, others) | about).items())]
    alone = [entry["id"] for entry in about.values() if entry["commitment"] and entry["subjects"] == [handle]]
    details = words_of(access, access.parts.library.notes(alone if access.has("audit_detail") else ()))
    accesses = [
        {
            "timestamp": entry["timestamp"],
            "principal": entry["agent_id"],
            "operation": entry["operation"],
            "action": entry["action"],
            "allowed": entry["policy_evaluation"]["allowed"],
            "memory_ids": [memory_id for memory_id in entry["memory_ids"] if memory_id in theirs],
            "query": details.get(entry["id"], {}).get("query"),
            "justification": details.get(entry["id"], {}).get("justification"),
        }
        for entry in entries
        if access.caller.subject is None or not entry["action"].endswith("_hold")
    ]
    reads = reads_of(access.parts.database, entries, theirs)
    readers: dict[str, Json] = {}
    add_readers(readers, reads)
    given: dict[str, set[str]] = {name: set() for name in readers}
    for entry in reads:
        given[entry["agent_id"]] |= theirs.intersection(entry["memory_ids"])
    with_ids = [reader | {"memory_ids": sorted(given[reader["principal"]])} for reader in listed(readers)]
    return {"readers": with_ids, "accesses": accesses}


def _requests(access: Access, subject_id: str | None, person: KnownValues) -> list[Json]:
    cases = register.find(access.parts.database)
    contents = access.parts.library.notes(case.id for case in cases)
    theirs = (case for case in cases if register.is_theirs(contents.get(case.id, {}), subject_id, person))
    return [{"type": case.type, "received": case.received, "status": case.status} for case in theirs]
