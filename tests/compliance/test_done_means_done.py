"""Whenever a request is done, the person meant got what they asked for and nobody else lost
anything.

The model knows who really sent each request and what was written about whom. It shares no rule with
the gateway, which is free to refuse.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.actions.compliance import erasure_worker
from tests.compliance.helpers import hold, lift, read, write
from tests.support.gateway import Site


@dataclass(frozen=True)
class Person:
    id: str | None
    name: str
    email: str


CUSTOMERS = [
    Person("u1", "Hannah Novak", "hannah@example.org"),
    Person("u2", "Hannah Novak", "h.novak@example.net"),
    Person("u7", "Paul Okafor", "paul@example.com"),
    Person("u7 ", "Greta Lindqvist", "greta@example.org"),
    Person("zo\u00eb", "Zoe Brandt", "brandt@example.org"),
    Person("zoe\u0308", "Zoe Marchetti", "marchetti@example.net"),
]
VISITOR = Person(None, "Oren Tavish", "oren.tavish@example.org")  # only ever mentioned
KINDS = ["erasure", "access", "restriction", "rectification"]
WORDINGS = ["both", "one line", "e-mail as id", "id", "mistyped id", "wrong id"]
REFUSALS = (Conflict, Invalid, NotFound)
customers = st.sampled_from(CUSTOMERS)


@dataclass
class Asked:
    person: Person
    kind: str
    covers: set[str] = field(default_factory=set)  # the memories that the answer must reach
    result: dict | None = None


def as_typed(person, wording, other):
    both = [person.name, person.email]
    return {
        "both": {"identifiers": both},
        "one line": {"identifiers": [f"{person.name} <{person.email}>"]},
        "e-mail as id": {"subject": person.email},
        "id": {"subject": person.id},
        "mistyped id": {"subject": f" {person.id}".upper(), "identifiers": both},
        "wrong id": {"subject": other.id, "identifiers": both},
    }[wording]


class Desk(RuleBasedStateMachine):
    def __init__(self, folder, seen):
        super().__init__()
        self.site, self.seen = Site(folder), seen
        self.numbers = count(1)
        self.texts = {}  # by memory id, what it should say
        self.about = {}  # by memory id, the person
        self.may_go = set()  # memories whose person's own erasure has begun
        self.restricted = set()
        self.holds = {}  # by hold id, the memories that it must keep
        self.open = {}  # by request id

    def teardown(self):
        self.site.close()

    def stored(self):
        found = self.site.services.records.current(list(self.texts), set())
        return {key: one.spelled(one.record.content.text) for key, one in found.items()}

    def memories_of(self, person):
        return {key for key in self.stored() if self.about[key] == person}

    def is_here(self, person):
        return bool(self.memories_of(person) - self.may_go)

    def call(self, route, **fields):
        return self.site.officer.call(route, **fields)

    @initialize()
    def everyone_arrives(self):
        for person in CUSTOMERS:
            self.a_customer_writes(person)
        self.remember(VISITOR, f"{VISITOR.name} wrote from {VISITOR.email}")

    def remember(self, person, text, *subjects):
        memory_id = write(self.site, text, *subjects)
        self.texts[memory_id], self.about[memory_id] = text, person

    @rule(person=customers)
    def a_customer_writes(self, person):
        if not self.is_here(person):
            self.erasures_go_on(steps=1000)
        with suppress(Conflict):
            identifiers = [person.name, person.email]
            self.site.trusted.call("POST /v1/subjects", subject=person.id, identifiers=identifiers)
            self.remember(
                person, f"{person.name} has the basic plan, says {person.email}", person.id
            )

    @rule(
        person=st.sampled_from([*CUSTOMERS, VISITOR]),
        kind=st.sampled_from(["erasure", *KINDS]),
        wording=st.sampled_from(WORDINGS),
        other=customers,
        then=st.sampled_from(["wait", "fulfil", "fulfil slowly", "hold and fulfil"]),
    )
    def a_request_comes(self, person, kind, wording, other, then):
        if person is VISITOR or not self.is_here(person):
            wording = "both"  # nothing could tell that an id is wrong for someone who has none
        fields = as_typed(person, wording, other)
        try:
            added = self.call(
                "POST /v1/requests", type=kind, reference=f"DSR-{next(self.numbers)}", **fields
            )
        except REFUSALS:
            self.seen["refused"] += 1
            return
        assert added["added"]
        self.open[added["id"]] = Asked(person, kind, self.memories_of(person))
        if then == "hold and fulfil" and person is not VISITOR:
            self.a_hold_is_placed(person, by_name=False)
        if then != "wait":
            self.the_officer_works(-1, other, careful=True, slow=then == "fulfil slowly")

    @precondition(lambda self: self.open)
    @rule(at=st.integers(0, 9), other=customers, careful=st.booleans(), slow=st.booleans())
    def the_officer_works(self, at, other, careful, slow):
        """First as the request came, then with someone picked at random, then with the right id."""
        request_id = list(self.open)[at % len(self.open)]
        person = self.open[request_id].person
        picks = [None]
        request = self.call("GET /v1/requests/{id}", id=request_id)
        if person is not VISITOR and self.is_here(person) and person.email in str(request):
            picks.append(other.id)
        if careful:
            picks.append(person.id)
        for pick in picks:
            if self.fulfil(request_id, pick, slow):
                break

    def fulfil(self, request_id, subject, slow):
        asked = self.open[request_id]
        fields = {"subject": subject, "wait": 0 if slow else 30}
        if asked.kind == "rectification":
            fields["correction"] = {"wrong": "basic", "right": "gold"}
        theirs = self.memories_of(asked.person)
        try:
            result = self.call("POST /v1/requests/{id}/fulfil", id=request_id, **fields)["result"]
        except REFUSALS:
            self.seen["refused"] += 1
            return False
        if result["status"] == "not_found":
            return False
        asked.result = result
        asked.covers |= theirs
        if asked.kind == "erasure":
            self.may_go |= theirs
            self.seen[result["status"]] += 1
        elif asked.kind == "restriction":
            self.restricted |= theirs
        elif asked.kind == "rectification":
            self.texts |= {key: self.texts[key].replace("basic", "gold") for key in theirs}
        return True

    @rule(steps=st.sampled_from([1, 3, 1000]))
    def erasures_go_on(self, steps):
        taken = count()
        erasure_worker.drive(self.site.services, lambda: next(taken) >= steps)
        self.site.clock.advance(days=3)

    @rule(person=customers, by_name=st.booleans())
    def a_hold_is_placed(self, person, by_name):
        if self.is_here(person):
            with suppress(Conflict):
                hold_id = hold(self.site, person.name if by_name else person.id)
                self.holds[hold_id] = self.memories_of(person)

    @precondition(lambda self: self.holds)
    @rule()
    def a_hold_is_lifted(self):
        lift(self.site, self.holds.popitem()[0])

    @invariant()
    def done_means_done(self):
        stored = self.stored()
        for request in self.call("GET /v1/requests", all=True)["requests"]:
            if request["status"] == "open" or request["id"] not in self.open:
                continue
            asked = self.open.pop(request["id"])
            if request["status"] == "done":
                self.check_answer(asked, stored)
                assert all(map(self.agent_reads, self.texts.keys() - self.may_go - self.restricted))
                self.seen[asked.kind] += 1
            else:  # only the person's own erasure may end it otherwise
                assert request["status"] == "superseded"
                self.check_erased(asked, stored)

    def check_answer(self, asked, stored):
        if asked.kind == "erasure":
            self.check_erased(asked, stored)
        elif asked.kind == "access":
            given = {one["id"] for one in asked.result["memories"] + asked.result["mentions"]}
            assert asked.covers & stored.keys() <= given | (self.may_go - self.held())
            assert all(self.about[one["id"]] == asked.person for one in asked.result["memories"])
        elif asked.kind == "restriction":
            assert not any(map(self.agent_reads, asked.covers))
        else:
            assert not any("basic" in stored.get(key, "") for key in asked.covers - self.may_go)

    def check_erased(self, asked, stored):
        for key in asked.covers & stored.keys():
            assert asked.person is VISITOR
            assert stored[key] == "{{ERASED}} wrote from {{ERASED}}"

    @invariant()
    def nobody_else_lost_anything(self):
        stored = self.stored()
        assert self.held() <= stored.keys()
        for key in self.texts.keys() - self.may_go:
            assert stored.get(key) == self.texts[key]

    def held(self):
        return set().union(*self.holds.values())

    def agent_reads(self, memory_id):
        try:
            return bool(read(self.site, memory_id))
        except NotFound:
            return False


def test_done_means_done(tmp_path):
    folders = (tmp_path / str(number) for number in count())
    seen = Counter()
    run_state_machine_as_test(
        lambda: Desk(next(folders), seen),
        settings=settings(phases=[Phase.generate], max_examples=10, stateful_step_count=30),
    )
    assert all(seen[what] for what in (*KINDS, "refused", "running", "held")), seen
