"""Find a person's identifiers in other records, and re-seal those without them under new keys.

A mention that the detector caught and one that it missed are treated alike: the text is searched
with its values spelled out. What is found becomes cuts, which are positions only, so the ledger
can repeat them after a restore.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from memwarden.database import Stale, Transaction
from memwarden.gateway.actions.compliance.namespaced import passed_over
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.actions.memories.marking import term_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.sealer import Opened, RecordSealer
from memwarden.keyvault import Value
from memwarden.model import Json
from memwarden.redaction import KnownValues, Span, lookup_terms, possible_holders, tokens
from memwarden.stores import notes, reading, writing
from memwarden.stores.content import FREE_TEXT
from memwarden.stores.notes import SealedNote
from memwarden.stores.record import Record, SealedRecord

Cut = Sequence[int]  # which string of the record, and the start and end in its stored form
Plan = dict[str, Json]  # for one memory, by version: {"revision": ..., "cuts": [...]}

UNREDACTED = ("session", "task", "key")  # stored as given, and may be an e-mail address
NOTE_FIELDS = ("query", "justification", "reason", "reference", "subject", "identifiers")
_MEMORY_FIELDS = (*FREE_TEXT, *UNREDACTED)
_OPEN_AT_ONCE = 64  # few open records at a time spare the garbage collector
_JSON_ESCAPE = re.compile(r"\\(?:u....|.)")
_DESTROYED = Value(tokens.ERASED, None, "", ())


# Searching


def indexed(access: Access, identifiers: Sequence[str]) -> list[str]:
    """The memories in which the blind index has one of the identifiers as a detected value."""
    key_ids: set[str] = set()
    for identifier in identifiers:
        for span in matcher([identifier], strict=True).find(identifier):
            terms = {term_of(access, term) for term in lookup_terms(span.type, identifier)}
            if terms:
                key_ids.update(access.vault.records.holding(terms))
    return sorted(set(reading.sealed_under(access.database, key_ids).values()))


def all_pages(access: Access) -> Iterator[list[SealedRecord]]:
    """Every version of every memory, a page at a time."""
    page = reading.page(access.database, ("", 0))
    while page:
        yield page
        page = reading.page(access.database, (page[-1].id, page[-1].version))


def searched_strings(opened: Opened) -> list[str]:
    """The strings of a memory that may mention someone, in the order in which cuts count them."""
    return _strings(opened.record.content.public_fields(), _MEMORY_FIELDS)


def finder_in(opened: Opened, person: KnownValues) -> Callable[[str], Sequence[Span]]:
    """What finds the person in the strings of this memory."""
    if isinstance(person, Person):
        return person.finder_in(opened)
    return person.find


def cuts_in(opened: Opened, person: KnownValues) -> list[Cut]:
    """Where a memory mentions the person."""
    if not person.might_hold(_all_words(opened)):
        return []
    find = finder_in(opened, person)
    cuts: list[Cut] = []
    for number, marked in enumerate(searched_strings(opened)):
        for start, end in ranges(marked, opened.spelled, find):
            cuts.append((number, start, end))
    return cuts


def note_cuts(note: Json, person: KnownValues) -> list[Cut]:
    """Where a note mentions the person."""
    strings = _strings(note, NOTE_FIELDS)
    if not person.might_hold("\n".join(strings)):
        return []
    find: Callable[[str], Sequence[Span]] = person.find
    if isinstance(person, Person):
        find = person.find_outside_places
    cuts: list[Cut] = []
    for number, text in enumerate(strings):
        for span in find(text):
            cuts.append((number, span.start, span.end))
    return cuts


def close_in(opened: Opened, person: Person) -> set[str]:
    """The spellings in a memory that are near one of the person's names, and would not be cut."""
    spellings: set[str] = set()
    if not person.might_hold(_all_words(opened)):
        return spellings
    for marked in searched_strings(opened):
        text = opened.spelled(marked)
        for span in person.close(text):
            spellings.add(text[span.start : span.end])
    return spellings


def search(
    records: RecordSealer, rows: Sequence[SealedRecord], person: KnownValues, damaged: set[str]
) -> list[str]:
    """The memories among the rows that mention the person."""
    return search_each(records, rows, [person], damaged)[0]


def search_each(
    records: RecordSealer,
    rows: Sequence[SealedRecord],
    people: Sequence[KnownValues],
    damaged: set[str],
) -> list[list[str]]:
    """`search` for each of the people, opening every row once.

    It also finds the LangGraph items that have a `Person`'s id in their namespace.
    """
    found: list[set[str]] = [set() for _ in people]
    for start in range(0, len(rows), _OPEN_AT_ONCE):
        batch = records.open(rows[start : start + _OPEN_AT_ONCE], damaged)
        texts = [_all_words(opened) for opened in batch]
        for who, position in possible_holders(texts, people):
            if cuts_in(batch[position], people[who]):
                found[who].add(batch[position].record.id)
        for opened in batch:
            namespace = passed_over(opened)
            if not namespace:
                continue
            for person, theirs in zip(people, found, strict=True):
                if isinstance(person, Person) and person.subject_id in namespace:
                    theirs.add(opened.record.id)
    return [sorted(theirs) for theirs in found]


def search_ids(
    access: Access, ids: Sequence[str], people: Sequence[KnownValues]
) -> list[list[str]]:
    """`search_each` in every version of these memories."""
    found: list[list[str]] = [[] for _ in people]
    for start in range(0, len(ids), reading.PAGE):
        rows = reading.versions(access.database, ids[start : start + reading.PAGE])
        in_page = search_each(access.records, rows, people, set())
        for theirs, more in zip(found, in_page, strict=True):
            theirs.extend(more)
    return found


def search_notes(opened: Mapping[str, Json], people: Sequence[KnownValues]) -> list[list[str]]:
    """For each of the people, the ids of the notes that mention them."""
    note_ids = list(opened)
    texts = ["\n".join(_strings(note, NOTE_FIELDS)) for note in opened.values()]
    found: list[list[str]] = [[] for _ in people]
    for who, position in possible_holders(texts, people):
        note_id = note_ids[position]
        if note_cuts(opened[note_id], people[who]):
            found[who].append(note_id)
    return found


def ranges(
    marked: str, spell: Callable[[str], str], find: Callable[[str], Sequence[Span]]
) -> list[tuple[int, int]]:
    """The ranges of a stored string in which `find` sees something, once it is spelled out.

    A match that touches a value takes all of that value.
    """
    pieces = []
    # For each character of the spelled-out string, the stored range that it comes from.
    starts: list[int] = []
    ends: list[int] = []
    marks = [match.span() for match in tokens.MARK.finditer(marked)]
    marks.append((len(marked), len(marked)))  # an empty one, for the text after the last
    done = 0
    for start, end in marks:
        pieces.append(marked[done:start])
        starts.extend(range(done, start))
        ends.extend(range(done + 1, start + 1))
        value = spell(marked[start:end])
        pieces.append(value)
        starts.extend([start] * len(value))
        ends.extend([end] * len(value))
        done = end

    found: list[tuple[int, int]] = []
    for span in find("".join(pieces)):
        start = starts[span.start]
        end = ends[span.end - 1]
        if found and start < found[-1][1]:  # two matches in one value
            start, _ = found.pop()
        if marked[start:end] != tokens.ERASED_MARK:
            found.append((start, end))
    return found


def _all_words(opened: Opened) -> str:
    """The searched strings, spelled out, and perhaps more.

    The sweep spends its time here, so the JSON is not parsed. Unless a string has a backslash of
    its own or a terminal's escape code, each escape in the JSON is as good as a space.
    """
    words = opened.record.body.decode()
    if "\\" in words:
        if "\\\\" in words or "\\u001b" in words:
            words = "\n".join(searched_strings(opened))
        else:
            words = _JSON_ESCAPE.sub(" ", words)
    return opened.spelled(words)


def _strings(fields: Json, names: Sequence[str]) -> list[str]:
    strings = []
    for name in names:
        if name in fields:
            for item, _, _ in tokens.strings(fields[name]):
                strings.append(str(item))
    return strings


# Cutting


def plans_for(access: Access, ids: Iterable[str], person: KnownValues) -> dict[str, Plan]:
    """What to cut from every version of those of the memories that mention the person."""
    rows = reading.versions(access.database, ids)
    access.relies_on.update(row.key_id for row in rows)
    plans: dict[str, Plan] = {}
    for opened in access.records.open(rows, set()):
        cuts = cuts_in(opened, person)
        if cuts:
            record = opened.record
            plan = plans.setdefault(record.id, {})
            plan[str(record.version)] = {"revision": record.revision, "cuts": cuts}
    return plans


def still_fit(access: Access, plans: Mapping[str, Plan]) -> bool:
    """Whether the positions in these plans still hold: another erasure's cuts move them."""
    for row in reading.versions(access.database, plans):
        planned = plans[row.id].get(str(row.version))
        if planned is not None and planned["revision"] != row.revision:
            return False
    return True


def scrub(access: Access, plans: Mapping[str, Plan], *, despite_holds: bool = False) -> None:
    """Stage the cuts. A version that is no longer at the plan's revision has had them already."""
    before = reading.versions(access.database, plans)
    due = []
    for row in before:
        if not despite_holds and row.key_id not in access.relies_on:
            raise Stale  # this version has appeared since the plans were made
        planned = plans[row.id].get(str(row.version))
        if planned is not None and planned["revision"] == row.revision:
            due.append(row)

    cleared = []
    for opened in access.records.open(due):
        planned = plans[opened.record.id][str(opened.record.version)]
        cleared.append(_cleared(access, opened, planned["cuts"]))
    resealed = {(row.id, row.version): row for row in access.records.seal(cleared)}
    if not resealed:
        return
    after = [resealed.get((row.id, row.version), row) for row in before]
    access.stage_lasting(
        {"type": "scrub", "plans": plans},
        lambda tx: writing.rewrite(tx, before, after, despite_holds=despite_holds),
    )
    access.entry.touched(record for record, _ in cleared)


def scrub_note(access: Access, row: SealedNote, note: Json, cuts: Sequence[Cut]) -> None:
    """Stage a note without its cuts.

    Its salt goes too: with it, what was cut could be guessed from the audit entry.
    """
    cleared = note | _cut_fields(note, dict.fromkeys(NOTE_FIELDS, tokens.ERASED_TOKEN), cuts)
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

    event = {"type": "scrub_note", "id": row.id, "revision": row.revision, "cuts": cuts}
    access.stage_lasting(event, change)


def _cleared(access: Access, opened: Opened, cuts: Sequence[Cut]) -> tuple[Record, list[Value]]:
    """The next revision of a record, without its cuts, and the values that it still holds."""
    record = opened.record
    fillers = dict.fromkeys(FREE_TEXT, tokens.ERASED_MARK)
    fillers |= dict.fromkeys(UNREDACTED, tokens.ERASED_TOKEN)
    content = record.content.with_fields(_cut_fields(record.content.public_fields(), fillers, cuts))

    used: set[int] = set()
    for marked in _strings(content.public_fields(), FREE_TEXT):
        used.update(tokens.slots(marked))
    values = [_DESTROYED] * len(opened.values)  # slots keep their numbers: sessions refer to them
    for slot, value in enumerate(opened.values):
        if slot in used:
            values[slot] = value

    vectors = record.vectors
    if content.text != record.content.text:
        vectors = access.records.embed([content.text])[0]
    body = content.to_bytes()
    return replace(record, revision=record.revision + 1, body=body, vectors=vectors), values


def _cut_fields(fields: Json, fillers: Mapping[str, str], cuts: Sequence[Cut]) -> Json:
    """The searched fields after the cuts.

    `fillers` names those fields in order, each with what takes the place of a cut in it.
    """
    by_string: dict[int, list[tuple[int, int]]] = {}
    for number, start, end in cuts:
        by_string.setdefault(number, []).append((start, end))
    numbers = count()

    def cut_next(filler: str, item: str | int) -> str | int:
        places = by_string.get(next(numbers))
        if not places:
            return item
        text = str(item)
        pieces = []
        done = 0
        for start, end in sorted(places):
            pieces.append(text[done:start])
            done = end
        pieces.append(text[done:])
        return filler.join(pieces)

    cleared = {}
    for name, filler in fillers.items():
        if fields.get(name) is not None:
            cleared[name] = tokens.map_strings(fields[name], partial(cut_next, filler))
    return cleared
