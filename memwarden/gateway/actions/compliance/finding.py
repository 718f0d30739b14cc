"""Find the people whom names, addresses, numbers and ids may mean.

1. Read the identifiers, by the rule in `memwarden.identifiers`.
2. Look each up in the blind index of profiles, and in that of the values in memories.
3. Open only those candidates, and check each against every identifier.

Nothing is scanned, so a value that the detector missed in a memory does not lead to its subject.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, StringConstraints

from memwarden.errors import Invalid, TooLarge, Unavailable
from memwarden.gateway.actions.compliance.pasted import named_in, parted
from memwarden.gateway.actions.memories.marking import term_of
from memwarden.gateway.core import identifier_terms
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.identifier_terms import id_term, is_like_their_name, is_theirs
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.slips import SHORTEST, one_slip_from
from memwarden.identifiers import split_identifiers
from memwarden.keyvault import Profile, Value
from memwarden.model import Json, rfc3339
from memwarden.redaction.known import guess_type
from memwarden.redaction.text import squash
from memwarden.stores import partitions, reading

__all__ = ["complete_index", "find_people", "holders_of", "is_theirs", "one_slip_away", "twins_of"]

MOST_IDENTIFIERS = 400
MOST_PEOPLE = 50
_MOST_CANDIDATES = 200  # profiles for one term, or memories for one spelling
_MEMORIES_SAMPLED = 10
_MOST_VALUES = 5
_MOST_RESPELT = 5  # identifiers of one look-up that are tried for a slip
_TELLING_TYPES = ("PERSON", "EMAIL", "PHONE", "ADDRESS", "LOCATION")

Typed = Annotated[str, StringConstraints(max_length=2000)]


class Find(Request):
    """What is known of the person."""

    identifiers: Annotated[list[Typed], Field(min_length=1, max_length=200)]
    """Names, e-mail addresses, phone numbers and ids, as they were typed or pasted."""


@dataclass(repr=False)
class _Candidate:
    handle: str
    profile: Profile
    own: list[str] = field(default_factory=list)
    matched: list[str] = field(default_factory=list)


@action("POST /v1/subjects/find", slow=True)
def find_subjects(access: Access, request: Find) -> Json:
    """Look a person up: whose id or registered identifiers match, or whose memories hold a
    value. `similar` has those whom an unmatched name or address misses by one letter.
    """
    access.entry.secrets = [*request.identifiers, *split_identifiers(request.identifiers)]
    access.require("export", "hold", "erase")
    found = _find_pasted(access, request.identifiers)
    if not found["subjects"] and not found["unmatched"]:
        raise Invalid(
            "There is nothing to look for. Give a name, an e-mail address, a phone number or an id."
        )
    found["similar"] = _similar(access, found)
    rows = [*found["subjects"], *found["similar"]]
    shown = access.vault.subjects.find([row["subject"] for row in rows])
    access.entry.subjects.update(subject.handle for subject in shown.values())
    for row in rows:
        if access.has("export") and row["subject"] in shown:
            row["values"] = _frequent_values(access, shown[row["subject"]].handle)
    access.entry.result_count = len(found["subjects"])
    access.entry.facts = {"lookup": True}
    return found


@job(seconds=900)
def index_profiles(services: Services) -> None:
    """Index the profiles that an upgrade, a restore or a rotation has left behind."""
    newest = services.vault.epochs.refresh()[-1].number
    while not services.stopping.is_set() and services.vault.subjects.index_some(newest):
        pass


def find_people(access: Access, identifiers: Sequence[str]) -> Json:
    """`subjects`, best first; the identifiers that are `unmatched`; and whether there are `more`.

    In a row, `own` has the identifiers that are the person's id or registered for them. `matched`
    adds those that are like their name or stand in their memories. `values` stays empty, so nothing
    from a memory is shown. Deciding and auditing are left to the action that calls this.
    """
    complete_index(access)
    given = _read(access, identifiers)
    handles: set[str] = set()
    mentioned: dict[str, set[str]] = {}
    more = False
    for identifier in given:
        terms = {id_term(identifier)} | identifier_terms.whole_terms(identifier)
        terms |= identifier_terms.partial_terms(identifier)
        indexed = access.vault.subjects.with_terms(terms, _MOST_CANDIDATES)
        mentioned[identifier], cut_short = _subjects_mentioning(access, identifier)
        handles |= indexed | mentioned[identifier]
        more |= cut_short or len(indexed) >= _MOST_CANDIDATES

    candidates = []
    for handle, profile in _profiles(access, handles).items():
        candidate = _Candidate(handle, profile)
        for identifier in given:
            if is_theirs(profile, identifier):
                candidate.own.append(identifier)
                candidate.matched.append(identifier)
            elif handle in mentioned[identifier] or is_like_their_name(profile, identifier):
                candidate.matched.append(identifier)
        if candidate.matched:
            candidates.append(candidate)
    _rank(candidates, identifiers)
    matched = {identifier for candidate in candidates for identifier in candidate.matched}
    return {
        "subjects": [_row(access, candidate) for candidate in candidates[:MOST_PEOPLE]],
        "unmatched": [identifier for identifier in given if identifier not in matched],
        "more": more or len(candidates) > MOST_PEOPLE,
    }


def twins_of(access: Access, subject_id: str) -> list[str]:
    """The other subjects whose ids differ from this one only in Unicode form, space or case."""
    complete_index(access)
    return [twin for twin in _ids_like(access, subject_id) if twin != subject_id]


def holders_of(access: Access, identifier: str) -> list[tuple[Opened, Value]]:
    """The detected values that hold an identifier in the newest memories, each with its memory."""
    found = []
    for spelling in identifier_terms.memory_terms(identifier):
        found += _holding(access, spelling)[0]
    return found


def one_slip_away(access: Access, identifier: str) -> set[str]:
    """The handles of those who have a name or an address but for one letter.

    An empty string among them stands for a memory about nobody.
    """
    kind = guess_type(identifier)
    if kind not in ("PERSON", "EMAIL", "ADDRESS") or len(squash(identifier)) < SHORTEST:
        return set()
    terms: set[str] = set()
    for whole in identifier_terms.whole_terms(identifier):
        prefix, _, term = whole.partition(" ")
        if prefix in ("email", "value"):
            terms.update(f"{prefix} {slip}" for slip in one_slip_from(term))
    handles = access.vault.subjects.with_any_term(terms, _MOST_CANDIDATES)

    for spelling in identifier_terms.memory_terms(identifier)[:1]:
        for word in spelling:
            slips = {term_of(access, slip): slip for slip in one_slip_from(word)}
            for present in access.vault.records.present(slips):
                for opened, _value in _holding(access, spelling - {word} | {slips[present]})[0]:
                    handles.update(opened.record.subjects or [""])
    return handles


def _similar(access: Access, found: Json) -> list[Json]:
    """The people who were not found, and whom an unmatched identifier misses by one letter."""
    known = {row["subject"] for row in found["subjects"]}
    candidates: dict[str, _Candidate] = {}
    for identifier in found["unmatched"][:_MOST_RESPELT]:
        for handle, profile in _profiles(access, one_slip_away(access, identifier) - {""}).items():
            if profile.id not in known:
                candidate = candidates.setdefault(handle, _Candidate(handle, profile))
                candidate.matched.append(identifier)
    ranked = list(candidates.values())
    _rank(ranked, ())
    return [_row(access, candidate) for candidate in ranked[:MOST_PEOPLE]]


def _find_pasted(access: Access, texts: Sequence[str]) -> Json:
    """`find_people`. What a sentence names is reported as that sentence."""
    complete_index(access)
    given = parted(access, _read(access, texts))
    sentences = {}
    for identifier in given:
        for named in named_in(access, identifier):
            if named not in given:
                sentences[named] = identifier
    access.entry.secrets += [*given, *sentences]
    found = find_people(access, [*given, *sentences])
    matched = set()
    for row in found["subjects"]:
        for name in ("own", "matched"):
            row[name] = list(dict.fromkeys(sentences.get(one, one) for one in row[name]))
        matched.update(row["matched"])
    unmatched = [one for one in found["unmatched"] if one not in {*sentences, *matched}]
    return found | {"unmatched": unmatched}


def _rank(candidates: list[_Candidate], typed: Sequence[str]) -> None:
    """Best first. Between equals, what few share (an address) beats what many do (a name)."""
    sharing: Counter[str] = Counter()
    for candidate in candidates:
        sharing.update(candidate.matched)

    def place(one: _Candidate) -> tuple[int, int, int, bool, str]:
        rarest = min(sharing[identifier] for identifier in one.matched)
        return -len(one.own), -len(one.matched), rarest, one.profile.id not in typed, one.profile.id

    candidates.sort(key=place)


def complete_index(access: Access) -> None:
    """Half an index would miss people, so a look-up finishes the job's work first."""
    oldest = access.vault.epochs.refresh()[0].number
    while access.vault.subjects.index_some(oldest):
        if access.job_services().stopping.is_set():
            raise Unavailable("The gateway is stopping. Try again once it is back.")


def _read(access: Access, texts: Sequence[str]) -> list[str]:
    """A text that is somebody's id stays whole, whatever it looks like."""
    given: dict[str, None] = {}
    for text in texts:
        pieces = split_identifiers([text])
        if pieces != [text] and _ids_like(access, text):
            pieces = [text]
        given.update(dict.fromkeys(pieces))
    if len(given) > MOST_IDENTIFIERS:
        raise TooLarge(f"At most {MOST_IDENTIFIERS} identifiers can be looked up at once.")
    return list(given)


def _ids_like(access: Access, subject_id: str) -> list[str]:
    term = id_term(subject_id)
    handles = access.vault.subjects.with_terms([term], _MOST_CANDIDATES)
    profiles = _profiles(access, handles).values()
    return sorted(profile.id for profile in profiles if id_term(profile.id) == term)


def _profiles(access: Access, handles: set[str]) -> dict[str, Profile]:
    profiles = {}
    for subject in access.people.with_handles(handles):
        profile = access.vault.subjects.profile(subject)
        if profile is not None:
            profiles[subject.handle] = profile
    return profiles


def _subjects_mentioning(access: Access, identifier: str) -> tuple[set[str], bool]:
    """The subjects of the newest memories that hold the value, and whether there are more."""
    handles: set[str] = set()
    cut_short = False
    for spelling in identifier_terms.memory_terms(identifier):
        holders, more = _holding(access, spelling)
        cut_short |= more
        for opened, value in holders:
            if not identifier_terms.differ_in_country(identifier, str(value.spelling)):
                handles.update(opened.record.subjects)
    return handles, cut_short


def _holding(access: Access, spelling: Iterable[str]) -> tuple[list[tuple[Opened, Value]], bool]:
    """The values that have all of these terms, with their memories, and whether there are more."""
    terms = {term_of(access, term) for term in spelling}
    key_ids = set(access.vault.records.newest_holding(terms, _MOST_CANDIDATES))
    memory_ids = set(reading.sealed_under(access.database, key_ids).values())
    rows = [row for row in reading.versions(access.database, memory_ids) if row.key_id in key_ids]
    found = []
    for opened in access.records.open(rows, set()):
        # One value must have all the terms: Hannah Berg and Peter Novak are not Hannah Novak.
        found += [(opened, value) for value in opened.values if terms <= set(value.terms)]
    return found, len(key_ids) == _MOST_CANDIDATES


def _row(access: Access, candidate: _Candidate) -> Json:
    """Identifiers that the caller did not give are shown only with the export right."""
    activity = partitions.activity(access.database, candidate.handle)
    partition = access.people.partitions([candidate.handle])[0]
    row: Json = {
        "subject": candidate.profile.id,
        "registered": bool(candidate.own),
        "memories": activity.memories,
        "matched": candidate.matched,
        "own": candidate.own,
        "identifiers": [],
        "values": [],
        "first_seen": None,
        "last_seen": None,
        "state": partition.state,
        "on_hold": partition.holds > 0,
        "twins": twins_of(access, candidate.profile.id),
    }
    if activity.memories:
        row["first_seen"] = rfc3339(activity.first_written)
        row["last_seen"] = rfc3339(activity.last_written)
    if access.has("export"):
        row["identifiers"] = list(candidate.profile.identifiers)
    return row


def _frequent_values(access: Access, handle: str) -> list[str]:
    """Names, contact details and places from the newest memories, to tell namesakes apart."""
    memory_ids = partitions.newest_in(access.database, handle, _MEMORIES_SAMPLED)
    counts: Counter[str] = Counter()
    sources: dict[str, Opened] = {}
    for opened in access.records.current(memory_ids, set()).values():
        for value in opened.values:
            if value.spelling and value.type in _TELLING_TYPES:
                counts[str(value.spelling)] += 1
                sources[str(value.spelling)] = opened
    frequent = [spelling for spelling, _ in counts.most_common(_MOST_VALUES)]
    for spelling in frequent:
        access.relies_on.add(sources[spelling].key_id)
        access.entry.show([sources[spelling].record], values=True)
    return frequent
