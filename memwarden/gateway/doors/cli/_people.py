"""Finding the person whom a command is about. At a terminal they are offered, never assumed."""

import argparse
import sys
from collections.abc import Iterable

from memwarden.errors import Conflict
from memwarden.gateway.doors.cli._support import Arguments, Operate, say, table
from memwarden.identifiers import split_identifiers
from memwarden.model import Json

_FOUND_AT_ONCE = 100


class NobodyChosen(Conflict):
    """The officer was offered people, and took none."""


def add_mentions_only(parser: argparse.ArgumentParser) -> None:
    """Add --mentions-only."""
    summary = "the identifiers belong to a subject, but only their mentions are meant"
    parser.add_argument("--mentions-only", action="store_true", help=summary)


def is_interactive(arguments: Arguments) -> bool:
    """Whether somebody is there to choose. A script's input is never taken for a choice."""
    if getattr(arguments, "yes", False) or sys.stdin is None:
        return False
    return sys.stdin.isatty() and sys.stderr.isatty()


def offer(arguments: Arguments, operate: Operate, person: Json, otherwise: str = "") -> Json:
    """`person` as the officer settles it, if it holds no known id and somebody matches.

    `otherwise` describes going on with what was typed. Without it, that means only the mentions.
    """
    if person.get("mentions_only") or not is_interactive(arguments):
        return person
    subject = person["subject"]
    identifiers = person.get("identifiers") or []
    typed = [one for one in (subject, *identifiers) if one]
    if not split_identifiers(typed):
        return person
    found = operate("POST /v1/subjects/find", identifiers=typed)
    people = found["subjects"]
    if not people or subject in _ids_and_twins(people):
        return person
    say(found_text(found | {"similar": []}))  # only one list can be chosen from
    chosen = _choose(people, otherwise or "only the mentions in memories")
    if chosen is None:
        if otherwise:
            return person
        return person | {"mentions_only": True}
    # A name or an address that was typed in place of the id is an identifier.
    for part in split_identifiers([subject or ""]):
        if part in chosen["matched"] and part.casefold() != chosen["subject"].strip().casefold():
            identifiers = [*identifiers, part]
    return person | {"subject": chosen["subject"], "identifiers": identifiers}


def offer_subject(arguments: Arguments, operate: Operate) -> str:
    """The id for a command that takes only SUBJECT."""
    person = offer(arguments, operate, {"subject": arguments.subject}, "the id as you typed it")
    return str(person["subject"])


def may_miss_own_memories(operate: Operate, person: Json) -> bool:
    """Whether only mentions will be reached, in memories that may be the person's own."""
    if person["mentions_only"] or not split_identifiers(person["identifiers"]):
        return False
    if person["subject"] and not unknown_among(operate, [person["subject"]]):
        return False
    people = operate("POST /v1/subjects/find", identifiers=person["identifiers"])["subjects"]
    if any(one["registered"] for one in people):
        return False  # the gateway refuses this itself
    return any(not one["identifiers"] for one in people)


def _ids_and_twins(people: list[Json]) -> set[str]:
    ids = set()
    for person in people:
        ids.update([person["subject"], *person["twins"]])
    return ids


def _choose(people: list[Json], otherwise: str) -> Json | None:
    by_number = {str(number): person for number, person in enumerate(people, 1)}
    question = f"Who is meant? Type their number, 0 for {otherwise}, or nothing to stop: "
    while True:
        print(question, end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline().strip()
        if not answer:
            raise NobodyChosen("Nobody was chosen, so nothing was done.")
        if answer == "0":
            return None
        if answer in by_number:
            return by_number[answer]


def unknown_among(operate: Operate, identifiers: Iterable[str]) -> set[str]:
    """Those of the identifiers that no subject has, registered or in their memories."""
    asked = [one for one in dict.fromkeys(identifiers) if split_identifiers([one])]
    unknown: set[str] = set()
    for start in range(0, len(asked), _FOUND_AT_ONCE):
        some = asked[start : start + _FOUND_AT_ONCE]
        unknown.update(operate("POST /v1/subjects/find", identifiers=some)["unmatched"])
    return unknown


def found_text(found: Json) -> str:
    """The answer of a look-up."""
    similar = []
    if found["similar"]:
        similar = [
            "These differ by one letter:",
            people_table(found["similar"], "but for a letter"),
        ]
    if similar and not found["subjects"]:
        return "\n".join(["Nobody was found.", *similar])
    if not found["subjects"]:
        return (
            "Nobody was found. Check the spelling. Someone who was only mentioned may still be "
            "found by `memwarden erase --dry-run --identifier ...`, which reads every memory."
        )
    lines = [people_table(found["subjects"])]
    for person in found["subjects"]:
        if person["twins"]:
            lines.append(f"{person['subject']!a}: {twins_text(person['twins'])}")
    if found["unmatched"]:
        lines.append(f"Matched nobody: {'; '.join(found['unmatched'])}")
    if found["more"]:
        lines.append("More people match. Give an e-mail address or a number to narrow it down.")
    return "\n".join(lines + similar)


def people_table(people: list[Json], otherwise: str = "in their memories") -> str:
    """Enough about each person to tell namesakes apart."""
    rows = []
    for number, person in enumerate(people, 1):
        where = otherwise
        if person["registered"]:
            where = "id or registered"
        matched = f"{'; '.join(person['matched'])} ({where})"
        seen = [(person[name] or "-")[:10] for name in ("first_seen", "last_seen")]
        known_as = "; ".join(dict.fromkeys([*person["identifiers"], *person["values"]])) or None
        rows.append((number, person["subject"], person["memories"], *seen, matched, known_as))
    header = ("NO", "SUBJECT", "MEMORIES", "FIRST SEEN", "LAST SEEN", "MATCHED", "KNOWN BY")
    return table(header, rows)


def twins_text(twins: list[str]) -> str:
    """Twins look alike, so they are shown in quotes and with escapes."""
    shown = ", ".join(map(ascii, twins))
    return f"Other subjects have nearly the same id, and need their own export or erasure: {shown}"
