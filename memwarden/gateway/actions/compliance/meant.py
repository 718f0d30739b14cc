"""Who is meant. Each officer's action settles that here, after its decision and before it acts.

1. Read what was typed: split it into identifiers, and drop the placeholders.
2. An id that a subject has is that subject, unless the identifiers are plainly someone else's.
3. An id that no subject has may be a name or an e-mail address in the wrong field.
4. Without a subject only mentions are reached. If the identifiers belong to a subject, that would
   look like success and leave out the person's own memories, so the officer must ask for it.

Nobody is ever chosen for the officer: two people can share a name. A refusal names nobody.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.actions.compliance.finding import (
    complete_index,
    find_people,
    is_theirs,
    twins_of,
)
from memwarden.gateway.actions.compliance.kept import kept_about
from memwarden.gateway.actions.compliance.pasted import parted, with_named
from memwarden.gateway.core.access import Access
from memwarden.identifiers import is_placeholder, split_identifiers
from memwarden.keyvault import Subject
from memwarden.model import Json
from memwarden.redaction.known import guess_type
from memwarden.stores import partitions

NO_SUCH_SUBJECT = "No subject has that id. Check its spelling."
_FIND = "Find the person (`memwarden find`), and give their id as the subject."
_MEMORIES_SAMPLED = 50
_SHARED_BY_MANY = ("PERSON", "ADDRESS", "BIRTH_DATE")


@dataclass(frozen=True, slots=True, repr=False)
class Meant:
    """The person whom an action is about."""

    subject_id: str | None
    subject: Subject | None  # None if no id was given, or no subject has it
    given: list[str]  # the officer's identifiers, without those that are only registered


def who_is_meant(
    access: Access,
    subject_id: str | None,
    typed: Sequence[str] = (),
    *,
    mentions_only: bool = False,
) -> Meant:
    """Settle whom an action is about. Raises `Conflict` if it would miss them or hit another."""
    meant = read_person(access, subject_id, typed)  # 1
    if access.caller.subject is not None:
        return meant  # a bound credential reaches one subject, and must learn of no other
    if meant.given:
        complete_index(access)
        meant = replace(meant, given=parted(access, meant.given))
        access.entry.secrets += meant.given
    if meant.subject is not None:  # 2
        if mentions_only:
            raise Invalid("`mentions_only` leaves out a subject's own memories. Give no `subject`.")
        refuse_mismatch(access, meant)
        if _is_empty(access, meant.subject) and _describes_someone(meant.subject_id or ""):
            _refuse_identifier_as_id(access, meant)  # a hold on a name may have made this subject
        return meant
    if meant.subject_id is not None and not kept_about(access, meant.subject_id):  # 3
        if not mentions_only:
            _refuse_identifier_as_id(access, meant)
        meant = _with_id_as_identifiers(meant, mentions_only=mentions_only)
    if not mentions_only and owners_of(access, meant.given):  # 4
        cause = "No subject has that id"
        if meant.subject_id is None:
            cause = "No subject was given"
        raise Conflict(
            f"{cause}, but one of the identifiers is a subject's id or is registered for a "
            f"subject, whose own memories would be left out. {_FIND} To reach only the mentions "
            "in other memories, set `mentions_only`."
        )
    return meant


def subject_meant(access: Access, subject_id: str) -> Subject:
    """The subject of an action that cannot do without one."""
    subject = who_is_meant(access, subject_id).subject
    if subject is None:
        raise NotFound(NO_SUCH_SUBJECT)
    return subject


def read_person(access: Access, subject_id: str | None, typed: Sequence[str]) -> Meant:
    """What was typed, tidied. An id is taken literally, even "n/a" if a subject has that id."""
    given = split_identifiers(typed)
    access.entry.secrets += given
    subject = None
    if subject_id is not None:
        subject = access.people.find(subject_id)
        if subject is None and is_placeholder(subject_id):
            subject_id = None
    if subject_id is None and not given:
        raise Invalid(
            'Nobody is named: a placeholder, such as "n/a", counts as empty. '
            "Give the person's id, name or e-mail address."
        )
    return Meant(subject_id, subject, given)


def refuse_mismatch(access: Access, meant: Meant) -> None:
    """Refuse a subject's id that comes with another subject's identifiers.

    An e-mail address or a number is one person's. A name may be a namesake's too, so it passes
    if anything else that was given speaks for this subject. Where nothing is registered, it takes
    a name and such an identifier in one other subject's memories, while this one goes by others,
    or shares only the name.
    """
    subject = meant.subject
    profile = access.vault.subjects.profile(subject) if subject else None
    if subject is None or profile is None or not meant.given:
        return
    complete_index(access)
    meant = replace(meant, given=with_named(access, meant.given))
    unknown = [one for one in meant.given if not is_theirs(profile, one)]
    foreign: set[str] = set()
    in_other_memories: set[str] = set()
    in_their_memories = False
    people = people_with(access, unknown)
    for person in people:
        if person["subject"] == meant.subject_id:
            in_their_memories = True
        elif person["memories"] or not _is_named_by_id_alone(person):
            foreign.update(person["own"])
            if _identify_someone(map(guess_type, person["matched"])):
                in_other_memories.update(person["matched"])
    has_a_name = any(guess_type(one) == "PERSON" for one in profile.identifiers)
    if len(unknown) < len(meant.given) or (in_their_memories and not has_a_name):
        foreign = set(filter(_is_one_persons, foreign))
        foreign |= _fitting_another_better(access, meant, unknown, in_their_memories)
        if unknown == meant.given:
            foreign |= _contacts_of_a_namesake(access, subject, meant.subject_id, people)
    elif in_other_memories and not in_their_memories and not foreign:
        goes_by_others = has_a_name or _identify_someone(_types_in_memories(access, subject))
        if goes_by_others:
            foreign = in_other_memories
    if foreign:
        raise Conflict(
            f"The id and the identifiers do not match: another subject has {_kinds(foreign)}, "
            f"and this one does not. {_FIND} If the id is right, leave that identifier "
            "out, or register it for this subject first."
        )


def refuse_likely_owner(access: Access, meant: Meant) -> None:
    """Refuse to answer a request with mentions, if those may be the person's own memories.

    Clearing the name and the address from them would leave the rest, and no way to find it.
    """
    for person in people_with(access, meant.given):
        if _may_be_described(person):
            raise Conflict(
                "No subject was given, but the name and the e-mail address or phone number stand "
                f"in a subject's memories, which may be the person's own. {_FIND} If that "
                "subject is someone else, set `mentions_only`."
            )


def owners_of(access: Access, identifiers: Sequence[str]) -> list[Json]:
    """The people who have one of the identifiers as their id, or registered."""
    return [person for person in people_with(access, identifiers) if person["registered"]]


def people_with(access: Access, identifiers: Sequence[str]) -> list[Json]:
    """The people whom the identifiers belong to, or whose memories hold one of them."""
    if not identifiers:
        return []
    complete_index(access)
    people: list[Json] = find_people(access, with_named(access, identifiers))["subjects"]
    return people


def twins(access: Access, meant: Meant) -> list[str]:
    """The ids of other subjects that differ from this one only in case, spaces or Unicode form."""
    if meant.subject_id is None:
        return []
    return twins_of(access, meant.subject_id)


def fits_well(identifiers: Sequence[str], matched: Sequence[str]) -> bool:
    """Whether a match is more than a namesake's: all identifiers, or one that is one person's."""
    return set(identifiers) <= set(matched) or any(map(_is_one_persons, matched))


def _fitting_another_better(
    access: Access, meant: Meant, unknown: list[str], in_their_memories: bool
) -> set[str]:
    """The unknown identifiers of another subject who has all the known ones too.

    What two people share, such as a name or a family's address, speaks for neither of them.
    """
    known = set(meant.given) - set(unknown)
    foreign: set[str] = set()
    if not known or not unknown:
        return foreign
    for person in people_with(access, meant.given):
        if person["subject"] == meant.subject_id:
            continue
        if known <= set(person["own"]):
            foreign.update(person["own"])
        elif known <= set(person["matched"]) and not in_their_memories:
            only_a_namesake = not any(map(_is_one_persons, known))
            if only_a_namesake and _may_be_described(person):
                foreign.update(filter(_is_one_persons, person["matched"]))
    return foreign - known


def _contacts_of_a_namesake(
    access: Access, subject: Subject, subject_id: str | None, people: list[Json]
) -> set[str]:
    """The e-mail addresses and phone numbers that stand with the name in another's memories.

    They count if this subject's memories share only the name, and hold another one of that type.
    """
    contacts: set[str] = set()
    for person in people:
        personal = set(filter(_is_one_persons, person["matched"]))
        if person["subject"] == subject_id:
            if personal:
                return set()
        elif _may_be_described(person):
            contacts |= personal
    if not contacts:
        return contacts
    types = _types_in_memories(access, subject)
    return {one for one in contacts if guess_type(one) in types}


def _may_be_described(person: Json) -> bool:
    """Whether a name and a way to reach someone matched, in a subject with no registered name."""
    if "PERSON" in map(guess_type, person["identifiers"]):
        return False
    return _identify_someone(map(guess_type, person["matched"]))


def _refuse_identifier_as_id(access: Access, meant: Meant) -> None:
    subject_id = meant.subject_id or ""
    parts = split_identifiers([subject_id])
    # If it is among the identifiers too, the officer knows that it is one.
    misplaced = _describes_someone(subject_id) and not set(parts) <= set(meant.given)
    others = {subject_id, *twins(access, meant)}
    for person in people_with(access, parts):
        if person["subject"] in others:
            continue
        if person["registered"]:
            raise Conflict(f"That is not a subject's id, but a subject's identifier. {_FIND}")
        if misplaced:
            raise Conflict(
                f"That is not a subject's id, but someone's memories hold it. {_FIND} "
                "If the person was only mentioned, give it as an identifier."
            )


def _with_id_as_identifiers(meant: Meant, *, mentions_only: bool) -> Meant:
    """An id with an e-mail address in it is searched for. Other words could be anyone's."""
    subject_id = meant.subject_id or ""
    parts = split_identifiers([subject_id])
    has_email = any(guess_type(part) == "EMAIL" for part in parts)
    if has_email or (mentions_only and _describes_someone(subject_id)):
        return Meant(subject_id, None, list(dict.fromkeys([*meant.given, *parts])))
    return meant


def _describes_someone(subject_id: str) -> bool:
    """Whether an id has the look of a name, an e-mail address or a phone number."""
    text = subject_id.strip()
    is_a_name = len(text.split()) > 1 or (text.isalpha() and text.istitle())
    return is_a_name or "@" in text or text.startswith("+")


def _is_empty(access: Access, subject: Subject) -> bool:
    profile = access.vault.subjects.profile(subject)
    if profile is not None and profile.identifiers:
        return False
    return not partitions.ever_in(access.database, subject.handle, limit=1)


def _types_in_memories(access: Access, subject: Subject) -> set[str]:
    """The types of the detected values in a subject's newest memories."""
    ids = partitions.newest_in(access.database, subject.handle, _MEMORIES_SAMPLED)
    types: set[str] = set()
    for opened in access.records.current(ids, set()).values():
        types.update(value.type for value in opened.values if value.spelling)
    return types


def _identify_someone(types: Iterable[str]) -> bool:
    """Whether there is both a name and a way to reach the person."""
    present = set(types)
    return "PERSON" in present and not present.isdisjoint(("EMAIL", "PHONE"))


def _is_named_by_id_alone(person: Json) -> bool:
    return bool(person["own"] == [person["subject"]])


def _is_one_persons(identifier: str) -> bool:
    return guess_type(identifier) not in _SHARED_BY_MANY


def _kinds(identifiers: set[str]) -> str:
    words = {"PERSON": "name", "EMAIL": "e-mail address", "PHONE": "phone number"}
    kinds = {words.get(guess_type(one), "identifier") for one in identifiers}
    return "the " + " and the ".join(sorted(kinds))
