"""The access export: all that is held on a person, and who was given it, with no limit."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Self

from pydantic import Field, model_validator

from memwarden.audit import Filter
from memwarden.errors import Invalid
from memwarden.gateway.actions.compliance import namespaced, register
from memwarden.gateway.actions.compliance.consents import choices_of
from memwarden.gateway.actions.compliance.doubts import doubts_about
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
from memwarden.gateway.actions.compliance.receipt_wording import doubts_text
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

FORMAT = 1
SMALL_STORE = 10_000  # records: so few are always read in full
_PAGE = 1000


class Export(Handover, Request):
    """Whose data to export."""

    subject: Name | None = None
    identifiers: Identifiers = Field(default_factory=list)
    """The person's names, addresses and numbers, to find in other memories. Registered ones are
    added."""
    mentions_only: bool = False
    """Without a subject: the identifiers belong to a subject, and only their mentions are meant."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject is None and not self.identifiers:
            raise ValueError("Give `subject`, `identifiers`, or both")
        return self


@action("POST /v1/exports", documents=(HTML,), slow=True)
def export(access: Access, request: Export) -> Json | Document:
    """All that is held on a person, revealed, and who accessed it. Check what is flagged before
    you hand it over.
    """
    access.entry.secrets = list(request.identifiers)
    if request.subject:
        access.people.find(request.subject)
    if request.identifiers:
        access.require("export")  # identifiers reach into other people's memories
    else:
        access.require("export", about=request.subject)
    meant = who_is_meant(
        access, request.subject, request.identifiers, mentions_only=request.mentions_only
    )
    found = gather(access, meant.subject_id, meant.given, request)
    if request.format == "html":
        return as_page(found)
    return found


def gather(
    access: Access,
    subject_id: str | None,
    given: Sequence[str],
    handover: Handover,
    case: Case | None = None,
) -> Json:
    """The export, in answer to `case` if there is one. The decision must have been made."""
    subject = None
    if subject_id is not None:
        subject = access.people.find(subject_id)
    handle = subject.handle if subject else ""
    identifiers = identifiers_of(access, subject, given)
    # A credential that is bound to the person can register any identifier, and must not learn
    # what others' memories hold.
    is_bound = access.caller.subject is not None
    searched = [] if is_bound else identifiers
    person = Person(access, searched, subject_id)
    read_all = handover.full_search or not reading.has_more_than(access.database, SMALL_STORE)
    held = _Held(access, subject_id, handle, searched, read_all=read_all)
    treatment = handover.treatment
    contents = Contents(access, subject_id, identifiers, person, treatment, held.versions())
    memories, mentions = _shown(held, contents, person, set(handover.leave_out))
    masked = contents.hidden_values > 0
    access.entry.result_count = len(memories) + len(mentions)

    partition = access.people.partitions([handle])[0]
    legal_hold = None
    if not is_bound:
        legal_hold = partition.holds > 0 or bool(held.kept_ids)
    named_by = [handle] if handle else [subject_id or "", *given]
    found = {
        "format": FORMAT,
        "status": "exported" if subject or held.histories else "not_found",
        "subject": subject_id,
        "reference": case_number(access, case),
        "file_name": file_name(access, named_by, case),
        "exported_at": rfc3339(access.now),
        "exported_by": access.caller.principal.name,
        "controller": controller(access),
        "identifiers": identifiers,
        "restricted": partition.state != "open",
        "legal_hold": legal_hold,
        "others": treatment,
        "left_out": len(held.histories) - len(memories) - len(mentions),
        "to_review": sum(bool(one["review"]) for one in memories + mentions),
        "memories": memories,
        "mentions_searched": bool(searched),
        "full_search": read_all,
        "mentions": mentions,
        "damaged": sorted(held.damaged),
        **_readers_and_accesses(access, handle, held, contents),
        "requests": _requests(access, subject_id, matcher(searched, strict=True)),
        **choices_of(access, subject),
    }
    doubts = doubts_about(access, subject, identifiers)
    said = _notices(access, found, has_key=subject is not None, masked=masked)
    return found | {"notices": said + doubts_text(doubts.foreign, len(doubts.namesakes))}


def _notices(access: Access, found: Json, *, has_key: bool, masked: bool) -> list[str]:
    """What the officer should know before handing the export over."""
    subject_id = found["subject"]
    twins = []
    missed = []
    if subject_id is not None and access.caller.subject is None:
        twins = twins_of(access, subject_id)
        if namespaced.may_exist(access, subject_id, has_key=has_key):
            seconds = math.inf if found["full_search"] else 0
            missed = item_notices(access, subject_id, seconds)
    return missed + notices(found, masked=masked, has_twins=bool(twins))


class _Held:
    """All that is stored about a person, opened."""

    def __init__(
        self,
        access: Access,
        subject_id: str | None,
        handle: str,
        searched: Sequence[str],
        *,
        read_all: bool,
    ) -> None:
        self.damaged: set[str] = set()
        self.own_ids = partitions.ever_in(access.database, handle)
        self.kept_ids: list[str] = []  # what an erasure keeps for someone else's hold
        if access.caller.subject is None:
            self.kept_ids = sorted(kept_about(access, subject_id).keys() - set(self.own_ids))
        mentioned_in = mentioning(access, searched, read_all=read_all)
        self.mention_ids = sorted(mentioned_in.difference(self.own_ids, self.kept_ids))

        self.own = list(_histories(access, self.own_ids, self.damaged, only_about=handle))
        self.kept = []
        for versions in _histories(access, self.kept_ids, self.damaged):
            about = [one for one in versions if subject_id in one.record.content.subjects]
            if about:
                self.kept.append(about)
        self.mentions = list(_histories(access, self.mention_ids, self.damaged))
        self.histories = [*self.own, *self.kept, *self.mentions]

    def versions(self) -> list[Opened]:
        """Every version of every memory."""
        return list(chain.from_iterable(self.histories))


def _shown(
    held: _Held, contents: Contents, person: KnownValues, leave_out: set[str]
) -> tuple[list[Json], list[Json]]:
    """The memories and the mentions that are neither omitted nor left out."""
    if not leave_out <= {*held.own_ids, *held.kept_ids, *held.mention_ids}:
        raise Invalid(
            "`leave_out` names a memory that is not in this export. Check the ids against a "
            "fresh export."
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
    access: Access, ids: list[str], damaged: set[str], only_about: str | None = None
) -> Iterator[list[Opened]]:
    """For each memory its versions, oldest first: all, or those about one subject's handle.

    A memory with a version that does not open, for any reason, is added to `damaged`.
    """
    for start in range(0, len(ids), _PAGE):
        rows = reading.versions(access.database, ids[start : start + _PAGE])
        if only_about is not None:
            rows = [row for row in rows if only_about in row.handles]
        opened = access.records.open(rows, damaged)
        places = set(map(_place, opened))
        for row in rows:
            if (row.id, row.version) not in places:
                damaged.add(row.id)
        access.relies_on.update(one.key_id for one in opened)
        access.entry.show([one.record for one in opened], values=True)
        for _, versions in groupby(sorted(opened, key=_place), lambda one: one.record.id):
            yield list(versions)


def _place(opened: Opened) -> tuple[str, int]:
    return opened.record.id, opened.record.version


def _readers_and_accesses(access: Access, handle: str, held: _Held, contents: Contents) -> Json:
    """Every audit entry about the person, and from those who was given which memory."""
    theirs = {*held.own_ids, *held.kept_ids, *held.mention_ids}
    by_index = entries_on(access.log, [*held.mention_ids, *held.kept_ids])
    with_own_detail = []  # a detail that also concerns someone else is not shown
    if handle:
        for entry in access.log.scan(Filter(subject=handle)):
            by_index[entry["index"]] = entry
            if entry["commitment"] and entry["subjects"] == [handle]:
                with_own_detail.append(entry["id"])
    entries = [by_index[index] for index in sorted(by_index)]
    details: dict[str, Json] = {}
    if access.has("audit_detail"):
        details = words_of(access, access.records.notes(with_own_detail))

    accesses = []
    for entry in entries:
        if access.caller.subject is not None and entry["action"].endswith("_hold"):
            continue
        detail = details.get(entry["id"], {})
        accesses.append(
            {
                "timestamp": entry["timestamp"],
                "principal": entry["agent_id"],
                "operation": entry["operation"],
                "action": entry["action"],
                "preview": bool(entry["facts"].get("dry_run")),
                "allowed": entry["policy_evaluation"]["allowed"],
                "memory_ids": [one for one in entry["memory_ids"] if one in theirs],
                "query": contents.said(detail.get("query")),
                "justification": contents.said(detail.get("justification")),
            }
        )
    return {"readers": _readers(access, entries, theirs), "accesses": accesses}


def _readers(access: Access, entries: list[Json], theirs: set[str]) -> list[Json]:
    reads = reads_of(access.database, entries, theirs)
    readers: dict[str, Json] = {}
    add_readers(readers, reads)
    given: dict[str, set[str]] = defaultdict(set)
    for entry in reads:
        given[entry["agent_id"]] |= theirs.intersection(entry["memory_ids"])
    shown = listed(readers)
    for reader in shown:
        reader["memory_ids"] = sorted(given[reader["principal"]])
    return shown


def _requests(access: Access, subject_id: str | None, person: KnownValues) -> list[Json]:
    cases = requests_table.all_cases(access.database)
    opened = access.records.notes([case.id for case in cases])
    theirs = []
    for case in cases:
        if register.is_theirs(opened.get(case.id, {}), subject_id, person):
            theirs.append({"type": case.type, "received": case.received, "status": case.status})
    return theirs
