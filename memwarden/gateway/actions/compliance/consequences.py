"""What an officer should know before an erasure, besides what it would remove."""

import re
from collections.abc import Collection, Sequence

from memwarden.gateway.actions.compliance import mentions, register
from memwarden.gateway.actions.compliance.doubts import doubts_about
from memwarden.gateway.actions.compliance.finding import find_people
from memwarden.gateway.actions.compliance.meant import Meant, twins
from memwarden.gateway.actions.compliance.receipt_wording import doubts_text
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables.requests import Case
from memwarden.model import Json
from memwarden.stores import reading

_PAGE = 500
_HAN_NAME = re.compile(r"[\u3400-\u9fff\s]+")


def consequences(
    access: Access, meant: Meant, identifiers: Sequence[str], mentioned_in: Collection[str]
) -> Json:
    """The requests that would end, who else may be meant, and what matched nothing."""
    ending = [_summary(access, case) for case in open_requests(access, meant, identifiers)]
    answer: Json = {"open_requests": ending, "people": [], "twins": [], "unmatched": []}
    answer["notices"] = _unspaced_names(identifiers, mentioned_in)
    if access.caller.subject is not None:
        return answer  # a bound credential learns nothing of other subjects
    found = find_people(access, meant.given)
    people = [one for one in found["subjects"] if one["subject"] != meant.subject_id]
    doubts = doubts_about(access, meant.subject, identifiers)
    answer["notices"] += doubts_text(doubts.foreign, len(doubts.namesakes))
    listed = {one["subject"] for one in people}
    people += [one for one in doubts.namesakes if one["subject"] not in listed]
    shown = access.vault.subjects.find([one["subject"] for one in people])
    access.entry.subjects.update(subject.handle for subject in shown.values())
    unmatched = _not_in(access, found["unmatched"], mentioned_in)
    return answer | {"people": people, "twins": twins(access, meant), "unmatched": unmatched}


def open_requests(access: Access, meant: Meant, identifiers: Sequence[str]) -> list[Case]:
    """The open requests that the erasure would end. Those for access come first."""
    handle = meant.subject.handle if meant.subject else None
    theirs = register.requests_of(access, meant.subject_id, handle, identifiers)
    still_open = [case for case in theirs if case.status == "open"]
    return sorted(still_open, key=lambda case: case.type != "access")


def unmatched_positions(access: Access, meant: Meant) -> list[int]:
    """The positions, from 1, of identifiers that no index knows. The sweep may yet find them."""
    if not meant.given:
        return []
    unmatched = find_people(access, meant.given)["unmatched"]
    return [position for position, one in enumerate(meant.given, 1) if one in unmatched]


def _unspaced_names(identifiers: Sequence[str], mentioned_in: Collection[str]) -> list[str]:
    if not mentioned_in or not any(map(_HAN_NAME.fullmatch, identifiers)):
        return []
    return [
        "Nothing marks where a Chinese or Japanese name ends, so it may also be cut from a longer "
        "name that is not registered. Export the person, and read the mentions, before you erase."
    ]


def _summary(access: Access, case: Case) -> Json:
    return {
        "id": case.id,
        "type": case.type,
        "received": case.received,
        "deadline": case.deadline.isoformat(),
        "reference": access.records.notes([case.id]).get(case.id, {}).get("reference"),
    }


def _not_in(access: Access, identifiers: Sequence[str], memory_ids: Collection[str]) -> list[str]:
    """Those of the identifiers that none of the memories holds."""
    missing = {one: Person(access, [one]) for one in identifiers}
    ids = sorted(memory_ids)
    for start in range(0, len(ids), _PAGE):
        if not missing:
            break
        rows = reading.versions(access.database, ids[start : start + _PAGE])
        for opened in access.records.open(rows, set()):
            for identifier in list(missing):
                if mentions.cuts_in(opened, missing[identifier]):
                    del missing[identifier]
    return list(missing)
