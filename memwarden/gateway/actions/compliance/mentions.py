"""Find a person's identifiers in other records, and re-seal those records without them under new keys.

A mention that the detector caught and one that it missed are treated alike: the text is searched with its values
spelled out. What is found becomes cuts, which are positions only, so the ledger can repeat them after a restore.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

import orjson

from memwarden.database import Stale, Transaction
from memwarden.gateway.actions.compliance.namespaced import passed_over
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.actions.memories.marking import term_of
from memwarden.gateway.actions.memories.requests import FREE_TEXT
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.sealer import Opened, RecordSealer
from memwarden.keyvault import Value
from memwarden.model import Json
from memwarden.redaction import KnownValues, Span, lookup_terms, possible_holders, tokens
from memwarden.stores import notes, reading, writing
from memwarden.stores.notes import SealedNote
from memwarden.stores.record import Record, SealedRecord

Cut = Sequence[int]  # which string of the record, and the start and end in its stored form
Plan = dict[str, Json]  # for one memory, by version: {"revision": ..., "cuts": [...]}

_IDS = ("session", "task", "key")  # not redacted, but they may be an e-mail address
_MEMORY_FIELDS = (*FREE_TEXT, *_IDS)
NOTE_FIELDS = ("query", "justification", "reason", "reference", "subject", "identifiers")
_OPEN_AT_ONCE = 64
_JSON_ESCAPE = re.compile(r"\\(?:u....|.)")
_DESTROYED = Value(tokens.ERASED, None, "", ())


def indexed(access: Access, identifiers: Sequence[str]) -> list[str]:
    """The memories in which the blind index has one of the identifiers as a detected value."""
    key_ids: set[str] = set()
    for identifier in identifiers:
        for span in matcher([identifier], strict=True).find(identifier):
            if terms := {term_of(access, term) for term in lookup_terms(span.type, identifier)}:
                key_ids.update(access.vault.records.holding(terms))
    return sorted(set(reading.sealed_under(access.database, key_ids).values()))


def searched_strings(opened: Opened) -> list[str]:
    return _strings(opened.record.content, _MEMORY_FIELDS)


def cuts_in(opened: Opened, person: KnownValues) -> list[Cut]:
    if not person.might_hold(opened.spelled(_all_words(opened))):
        return []
    find = person.finder_in(opened) if isinstance(person, Person) else person.find
    strings = searched_strings(opened)
    return [
        (at, *cut)
        for at, marked in enumerate(strings)
        for cut in ranges(marked, opened.spelled, find)
    ]


def close_in(opened: Opened, person: Person) -> set[str]:
    """The spellings in a memory that are near one of the person's names, and would not be cut."""
    spellings: set[str] = set()
    if person.might_hold(opened.spelled(_all_words(opened))):
        for text in map(opened.spelled, searched_strings(opened)):
            spellings.update(text[span.start : span.end] for span in person.close(text))
    return spellings


def search(
    library: RecordSealer, rows: Sequence[SealedRecord], person: KnownValues, damaged: set[str]
) -> list[str]:
    """The memories among the rows that mention the person."""
    return search_each(library, rows, [person], damaged)[0]


def search_each(
    library: RecordSealer,
    rows: Sequence[SealedRecord],
    people: Sequence[KnownValues],
    damaged: set[str],
) -> list[list[str]]:
    """`search` for each of the people, opening every row once. Few are open at a time, which spares the collector.

    It also finds the LangGraph items that have a `Person`'s id in their namespace.
    """
    found: list[set[str]] = [set() for _ in people]
    for start in range(0, len(rows), _OPEN_AT_ONCE):
        batch = library.open(rows[start : start + _OPEN_AT_ONCE], damaged)
        for who, at in possible_holders([one.spelled(_all_words(one)) for one in batch], people):
            if cuts_in(batch[at], people[who]):
                found[who].add(batch[at].record.id)
        for opened in batch:
            if parts := passed_over(opened):
                for person, theirs in zip(people, found, strict=True):
                    if isinstance(person, Person) and person.subject_id in parts:
                        theirs.add(opened.record.id)
    return list(map(sorted, found))


def search_ids(
    access: Access, ids: Sequence[str], people: Sequence[KnownValues]
) -> list[list[str]]:
    """`search_each` in every version of these memories."""
    found: list[list[str]] = [[] for _ in people]
    for start in range(0, len(ids), reading.PAGE):
        rows = reading.versions(access.database, ids[start : start + reading.PAGE])
        for theirs, more in zip(
            found, search_each(access.records, rows, people, set()), strict=True
        ):
            theirs += more
    return found


def search_notes(contents: Mapping[str, Json], people: Sequence[KnownValues]) -> list[list[str]]:
    """For each of the people, the ids of the notes that mention them."""
    ids, found = list(contents), [list[str]() for _ in people]
    for who, at in possible_holders(
        ["\n".join(_strings(contents[key], NOTE_FIELDS)) for key in ids], people
    ):
        if note_cuts(contents[ids[at]], people[who]):
            found[who].append(ids[at])
    return found


def plans_for(access: Access, ids: Iterable[str], person: KnownValues) -> dict[str, Plan]:
    """What to cut from every version of those of the memories that mention the person."""
    plans: dict[str, Plan] = {}
    rows = reading.versions(access.database, ids)
    access.relies_on |= {row.key_id for row in rows}
    for opened in access.records.open(rows, set()):
        if cuts := cuts_in(opened, person):
            record = opened.record
            plans.setdefault(record.id, {})[str(record.version)] = {
                "revision": record.revision,
                "cuts": cuts,
            }
    return plans


def scrub(access: Access, plans: Mapping[str, Plan], *, despite_holds: bool = False) -> None:
    """Stage the cuts. A version that is no longer at the plan's revision has had them already."""
    library = access.records
    before = reading.versions(access.database, plans)
    if not despite_holds and not {row.key_id for row in before} <= access.relies_on:
        raise Stale  # a version has appeared since the plans were made
    due = [
        row
        for row in before
        if plans[row.id].get(str(row.version), {}).get("revision") == row.revision
    ]
    cleared = [
        _cleared(access, one, plans[one.record.id][str(one.record.version)]["cuts"])
        for one in library.open(due)
    ]
    resealed = {(row.id, row.version): row for row in library.seal(cleared)}
    after = [resealed.get((row.id, row.version), row) for row in before]
    if resealed:
        event = {"type": "scrub", "plans": plans}
        access.stage_lasting(
            event, lambda tx: writing.rewrite(tx, before, after, despite_holds=despite_holds)
        )
        access.entry.touched(record for record, _ in cleared)


def still_fit(access: Access, plans: Mapping[str, Plan]) -> bool:
    """Whether the positions in these plans still hold: another erasure's cuts move them."""
    rows = reading.versions(access.database, plans)
    return all(
        plans[row.id].get(str(row.version), {}).get("revision", row.revision) == row.revision
        for row in rows
    )


def note_cuts(content: Json, person: KnownValues) -> list[Cut]:
    strings = _strings(content, NOTE_FIELDS)
    if not person.might_hold("\n".join(strings)):
        return []
    return [
        (at, span.start, span.end) for at, text in enumerate(strings) for span in person.find(text)
    ]


def scrub_note(access: Access, row: SealedNote, content: Json, cuts: Sequence[Cut]) -> None:
    """Stage a note without its cuts, and without the salt with which they could be guessed from the audit entry."""
    cleared = _cut(content, NOTE_FIELDS, cuts, lambda _: tokens.ERASED_TOKEN)
    cleared.pop("salt", None)
    subjects = access.people.with_handles(row.handles)
    if len(subjects) < len(row.handles):
        raise Stale
    resealed = access.records.seal_note(cleared, row.id, row.purpose, subjects, row.revision + 1)

    def change(tx: Transaction) -> list[str]:
        if notes.remove(tx, [row.id]) != [row.key_id]:
            raise Stale
        notes.put(tx, resealed)
        return [row.key_id]

    access.stage_lasting(
        {"type": "scrub_note", "id": row.id, "revision": row.revision, "cuts": cuts}, change
    )


def _all_words(opened: Opened) -> str:
    """The searched strings, and perhaps more. The sweep spends its time here, so the JSON is not parsed.

    Unless a string has a backslash of its own or a terminal's code, each escape in the JSON is as good as a space.
    """
    body = opened.record.body.decode()
    if "\\" not in body:
        return body
    disguised = "\\\\" in body or "\\u001b" in body
    return "\n".join(searched_strings(opened)) if disguised else _JSON_ESCAPE.sub(" ", body)


def _strings(content: Json, fields: Sequence[str]) -> list[str]:
    return [
        str(item)
        for name in fields
        if name in content
        for item, _, _ in tokens.strings(content[name])
    ]


def ranges(
    marked: str, spell: Callable[[str], str], find: Callable[[str], Sequence[Span]]
) -> list[tuple[int, int]]:
    """Where, in a stored string, stands what `find` sees once it is spelled out. Touching a value takes all of it."""
    starts: list[
        int
    ] = []  # for each character of the spelled-out string, the stored range that it comes from
    ends: list[int] = []
    pieces, done = [], 0
    for start, end in [
        *(match.span() for match in tokens.MARK.finditer(marked)),
        (len(marked), len(marked)),
    ]:
        value = spell(marked[start:end])
        pieces += [marked[done:start], value]
        starts += [*range(done, start), *[start] * len(value)]
        ends += [*range(done + 1, start + 1), *[end] * len(value)]
        done = end
    cuts: list[tuple[int, int]] = []
    for span in find("".join(pieces)):
        start, end = starts[span.start], ends[span.end - 1]
        if cuts and start < cuts[-1][1]:
            start = cuts.pop()[0]
        if marked[start:end] != tokens.ERASED_MARK:
            cuts.append((start, end))
    return cuts


def _cut(
    content: Json, fields: Sequence[str], cuts: Sequence[Cut], filler: Callable[[str], str]
) -> Json:
    by_string: dict[int, list[Cut]] = {}
    for cut in sorted(map(tuple, cuts)):
        by_string.setdefault(cut[0], []).append(cut)
    numbers, cleared = count(), dict(content)

    def one(item: str | int) -> str | int:
        if not (mine := by_string.get(next(numbers))):
            return item
        starts, ends = [0, *(cut[2] for cut in mine)], [*(cut[1] for cut in mine), None]
        return filler(name).join(
            str(item)[start:end] for start, end in zip(starts, ends, strict=True)
        )

    for name in fields:
        if name in content:
            cleared[name] = tokens.map_strings(content[name], one)
    return cleared


def _cleared(access: Access, opened: Opened, cuts: Sequence[Cut]) -> tuple[Record, list[Value]]:
    """Slots keep their numbers, because sessions refer to them."""
    record, before = opened.record, opened.record.content
    content = _cut(
        before,
        _MEMORY_FIELDS,
        cuts,
        lambda name: tokens.ERASED_TOKEN if name in _IDS else tokens.ERASED_MARK,
    )
    used = {slot for marked in _strings(content, FREE_TEXT) for slot in tokens.slots(marked)}
    values = [value if slot in used else _DESTROYED for slot, value in enumerate(opened.values)]
    vectors = (
        record.vectors
        if content["text"] == before["text"]
        else access.records.embed([content["text"]])[0]
    )
    return replace(
        record, revision=record.revision + 1, body=orjson.dumps(content), vectors=vectors
    ), values
