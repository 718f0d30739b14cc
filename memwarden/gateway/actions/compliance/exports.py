"""The access export: all that is held on a person, and who was given it. It has no limit and no pages."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby
from typing import Self

from pydantic import Field, model_validator

from memwarden.audit import Filter
from memwarden.errors import Invalid
from memwarden.gateway.actions.compliance import namespaced, register
from memwarden.gateway.actions.compliance.erasure import identifiers_of
from memwarden.gateway.actions.compliance.export_contents import KEPT, SHARED, Contents
from memwarden.gateway.actions.compliance.export_page import as_page
from memwarden.gateway.actions.compliance.finding import twins_of
from memwarden.gateway.actions.compliance.handover import (
    Handover,
    case_number,
    controller,
    file_name,
    notices,
)
from memwarden.gateway.actions.compliance.kept import kept_about
from memwarden.gateway.actions.compliance.meant import who_is_meant
from memwarden.gateway.actions.compliance.out_of_reach import item_notices
from memwarden.gateway.actions.compliance.pages import HTML
from memwarden.gateway.actions.compliance.preview import mentioning
from memwarden.gateway.actions.compliance.readers import add_readers, entries_on, listed, reads_of
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.audit_details import words_of
from memwarden.gateway.core.fields import Identifiers, Name, Request
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.registry import Document, action
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.tables import requests as requests_table
from memwarden.gateway.core.tables.requests import Case
from memwarden.model import Json, rfc3339
from memwarden.redaction import KnownValues
from memwarden.stores import partitions, reading
from memwarden.stores.record import SealedRecord

FORMAT = 1
_PAGE = 1000


class Export(Handover, Request):
    subject: Name | None = None
    identifiers: Identifiers = Field(default_factory=list)
    """The person's names, addresses and numbers, to find in other memories. Registered ones are added."""
    mentions_only: bool = False
    """Without a subject: the identifiers belong to a subject, and only their mentions are meant."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject is None and not self.identifiers:
            raise ValueError("Give `subject`, `identifiers`, or both")
        return self


@action("POST /v1/exports", documents=(HTML,), slow=True)
def export(access: Access, request: Export) -> Json | Document:
    """All that is held on a person, revealed, and who accessed it. Check what is flagged before you hand it over."""
    access.entry.secrets = list(request.identifiers)
    access.people.find_all([request.subject] if request.subject else [])
    access.require("export", about=None if request.identifiers else request.subject)
    meant = who_is_meant(
        access, request.subject, request.identifiers, mentions_only=request.mentions_only
    )
    found = gather(access, meant.subject_id, meant.given, request)
    return as_page(found) if request.format == "html" else found


def gather(
    access: Access,
    subject_id: str | None,
    given: Sequence[str],
    handover: Handover,
    case: Case | None = None,
) -> Json:
    """The export, in answer to `case` if there is one. The decision must have been made."""
    subject = access.people.find(subject_id) if subject_id is not None else None
    handle = subject.handle if subject else ""
    identifiers = identifiers_of(access, subject, given)
    # A credential that is bound to the person must not learn what others' memories hold, and can register anything.
    searched = identifiers if access.caller.subject is None else []
    person = Person(access, searched, subject_id)
    held = _Held(access, subject_id, handle, searched)
    contents = Contents(
        access, subject_id, identifiers, person, handover.treatment, held.versions()
    )
    memories, mentions = _shown(held, contents, person, set(handover.leave_out))
    masked = contents.hidden_values > 0
    partition = access.people.partitions([handle])[0]
    access.entry.result_count = len(memories) + len(mentions)
    found = {
        "format": FORMAT,
        "status": "exported" if subject or held.histories else "not_found",
        "subject": subject_id,
        "reference": case_number(access, case),
        "file_name": file_name(access, [handle] if handle else [subject_id or "", *given], case),
        "exported_at": rfc3339(access.now),
        "exported_by": access.caller.principal.name,
        "controller": controller(access),
        "identifiers": identifiers,
        "restricted": partition.state != "open",
        "legal_hold": None if access.caller.subject else partition.holds > 0 or bool(held.kept_ids),
        "others": handover.treatment,
        "left_out": len(held.histories) - len(memories) - len(mentions),
        "to_review": sum(bool(one["review"]) for one in (*memories, *mentions)),
        "memories": memories,
        "mentions_searched": bool(searched),
        "mentions": mentions,
        "damaged": sorted(held.damaged),
        **_accesses(
            access, handle, {*held.own_ids, *held.kept_ids}, [*held.mention_ids, *held.kept_ids]
        ),
        "requests": _requests(access, subject_id, matcher(searched, strict=True)),
    }
    for entry in found["accesses"]:
        entry["query"] = contents.said(entry["query"])
        entry["justification"] = contents.said(entry["justification"])
    twins = []
    missed = []
    if subject_id is not None and access.caller.subject is None:
        twins = twins_of(access, subject_id)
        if namespaced.may_exist(access, subject_id, has_key=subject is not None):
            missed = item_notices(access, subject_id)
    return found | {"notices": missed + notices(found, masked=masked, has_twins=bool(twins))}


class _Held:
    """All that is stored about a person, opened."""

    def __init__(
        self, access: Access, subject_id: str | None, handle: str, searched: Sequence[str]
    ) -> None:
        self.damaged: set[str] = set()
        self.own_ids = partitions.ever_in(access.database, handle)
        self.kept_ids: list[str] = []  # what an erasure keeps for someone else's hold
        if access.caller.subject is None:
            self.kept_ids = sorted(kept_about(access, subject_id).keys() - set(self.own_ids))
        mentioned_in = mentioning(access, searched)[0]
        self.mention_ids = sorted(mentioned_in.difference(self.own_ids, self.kept_ids))
        self.own = list(
            _histories(access, self.own_ids, self.damaged, lambda row: handle in row.handles)
        )
        self.kept = []
        for versions in _histories(access, self.kept_ids, self.damaged):
            about = [one for one in versions if subject_id in one.record.content["subjects"]]
            if about:
                self.kept.append(about)
        self.mentions = list(_histories(access, self.mention_ids, self.damaged))
        self.histories = [*self.own, *self.kept, *self.mentions]

    def versions(self) -> list[Opened]:
        return list(chain.from_iterable(self.histories))


def _shown(
    held: _Held, contents: Contents, person: KnownValues, leave_out: set[str]
) -> tuple[list[Json], list[Json]]:
    """The memories and the mentions that are neither omitted nor left out."""
    if not leave_out <= {*held.own_ids, *held.kept_ids, *held.mention_ids}:
        raise Invalid(
            "`leave_out` names a memory that is not in this export. Check the ids against a fresh export."
        )
    memories = []
    for versions in (*held.own, *held.kept):
        memory = contents.memory(versions)
        if memory is not None and memory["id"] not in leave_out:
            memories.append(memory)
            if memory["id"] in held.kept_ids:
                memory["review"] = [SHARED, KEPT]
    mentions = []
    for versions in held.mentions:
        mention = contents.mention(versions, person)
        if mention is not None and mention["id"] not in leave_out:
            mentions.append(mention)
    return memories, mentions


def _histories(
    access: Access,
    ids: list[str],
    damaged: set[str],
    wanted: Callable[[SealedRecord], bool] | None = None,
) -> Iterator[list[Opened]]:
    """For each memory its wanted versions, oldest first. One that does not open, for any reason, is `damaged`."""
    for start in range(0, len(ids), _PAGE):
        rows = list(filter(wanted, reading.versions(access.database, ids[start : start + _PAGE])))
        opened = access.records.open(rows, damaged)
        damaged.update(
            key
            for key, _ in {(row.id, row.version) for row in rows}.difference(map(_place, opened))
        )
        access.relies_on |= {one.key_id for one in opened}
        access.entry.show((one.record for one in opened), values=True)
        for _, versions in groupby(sorted(opened, key=_place), lambda one: one.record.id):
            yield list(versions)


def _place(opened: Opened) -> tuple[str, int]:
    return opened.record.id, opened.record.version


def _accesses(access: Access, handle: str, own: set[str], others: list[str]) -> Json:
    """Every audit entry about the person, and from those who was given which memory."""
    log, theirs = access.log, own.union(others)
    about = {entry["index"]: entry for entry in log.scan(Filter(subject=handle))} if handle else {}
    entries = [entry for _, entry in sorted((entries_on(log, others) | about).items())]
    alone = [
        entry["id"]
        for entry in about.values()
        if entry["commitment"] and entry["subjects"] == [handle]
    ]
    details = words_of(access, access.records.notes(alone if access.has("audit_detail") else ()))
    accesses = [
        {
            "timestamp": entry["timestamp"],
            "principal": entry["agent_id"],
            "operation": entry["operation"],
            "action": entry["action"],
            "preview": bool(entry["facts"].get("dry_run")),
            "allowed": entry["policy_evaluation"]["allowed"],
            "memory_ids": [memory_id for memory_id in entry["memory_ids"] if memory_id in theirs],
            "query": details.get(entry["id"], {}).get("query"),
            "justification": details.get(entry["id"], {}).get("justification"),
        }
        for entry in entries
        if access.caller.subject is None or not entry["action"].endswith("_hold")
    ]
    reads = reads_of(access.database, entries, theirs)
    readers: dict[str, Json] = {}
    add_readers(readers, reads)
    given: dict[str, set[str]] = {name: set() for name in readers}
    for entry in reads:
        given[entry["agent_id"]] |= theirs.intersection(entry["memory_ids"])
    with_ids = [
        reader | {"memory_ids": sorted(given[reader["principal"]])} for reader in listed(readers)
    ]
    return {"readers": with_ids, "accesses": accesses}


def _requests(access: Access, subject_id: str | None, person: KnownValues) -> list[Json]:
    cases = requests_table.all_cases(access.database)
    contents = access.records.notes(case.id for case in cases)
    theirs = (
        case for case in cases if register.is_theirs(contents.get(case.id, {}), subject_id, person)
    )
    return [
        {"type": case.type, "received": case.received, "status": case.status} for case in theirs
    ]
