"""Signs that an erasure or an export of one subject reaches into another person's own data.

None is proof: a mention looks the same. So they are told to the officer, and refuse nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from memwarden.gateway.actions.compliance.finding import find_people, is_theirs
from memwarden.gateway.core.access import Access
from memwarden.keyvault import Subject
from memwarden.model import Json
from memwarden.redaction.known import guess_type


class Doubts(NamedTuple):
    """Who else the identifiers may belong to."""

    foreign: list[int]  # positions, from 1, of contact details that may be another subject's
    namesakes: list[Json]  # subjects with the name in their memories, and no registered name


def doubts_about(access: Access, subject: Subject | None, identifiers: Sequence[str]) -> Doubts:
    """The doubts about a subject's given and registered identifiers."""
    doubts = Doubts([], [])
    if subject is None or not identifiers or access.caller.subject is not None:
        return doubts  # a bound credential learns nothing of other subjects
    profile = access.vault.subjects.profile(subject)
    if profile is None:
        return doubts
    names = set(filter(_is_a_full_name, identifiers))
    unregistered = []
    for identifier in identifiers:
        if guess_type(identifier) in ("EMAIL", "PHONE") and not is_theirs(profile, identifier):
            unregistered.append(identifier)

    held_by_others: set[str] = set()
    for person in find_people(access, [*sorted(names), *unregistered])["subjects"]:
        if person["subject"] == profile.id:
            continue
        held_by_others.update(person["matched"])
        if not names.isdisjoint(person["matched"]) and not _has_a_name(access, person["subject"]):
            doubts.namesakes.append(person)
    for position, identifier in enumerate(identifiers, 1):
        if identifier in unregistered and identifier in held_by_others:
            doubts.foreign.append(position)
    return doubts


def _is_a_full_name(identifier: str) -> bool:
    return guess_type(identifier) == "PERSON" and (" " in identifier or not identifier.isascii())


def _has_a_name(access: Access, subject_id: str) -> bool:
    for subject in access.vault.subjects.find([subject_id]).values():
        profile = access.vault.subjects.profile(subject)
        if profile is not None and "PERSON" in map(guess_type, profile.identifiers):
            return True
    return False
