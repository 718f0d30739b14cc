"""A mixed load whose every client knows what the gateway has acknowledged, and so what it must
hold.
"""

import itertools
import random
from collections import Counter
from dataclasses import dataclass, field

import orjson

from memwarden.errors import NotFound
from memwarden.gateway.pipeline import actions

_MOST_MEMORIES = 12  # of one person, who is then erased
_MIX = {
    "write": 20,
    "batch": 4,
    "update": 12,
    "delete": 6,
    "search": 33,
    "get": 15,
    "context": 5,
    "erase": 5,
}


@dataclass
class Person:
    id: str
    texts: dict[str, str] = field(default_factory=dict)  # by memory id, as last acknowledged
    deleted: list[str] = field(default_factory=list)
    mention: str | None = None  # the id of someone else's memory that holds their address

    @property
    def address(self):
        return f"{self.id}@example.com"


class User:
    """One client, with people of its own.

    All users are in one team, so only the subject keeps their memories apart.
    """

    mix = _MIX

    def __init__(self, name, key, seed):
        self.name, self.key, self.random = name, key, random.Random(f"{name} {seed}")
        self.client = None
        self.erased = []
        self.person = self._new_person()
        self.done = Counter()
        self.accesses = Counter()  # of (action, memory ids) that were answered
        self.in_flight = None  # the texts that the person has if the unanswered call went through
        self.erasing = False
        self._parcels = itertools.cycle(range(1000, 10_000))

    def step(self):
        kind = "write"
        if self.person.texts:
            kind = self.random.choices(list(self.mix), self.mix.values())[0]
        if len(self.person.texts) >= _MOST_MEMORIES:
            kind = "erase"
        self.take(kind)

    def take(self, *kinds):
        """Take these steps."""
        for kind in kinds:
            getattr(self, f"_{kind}")()
            self.in_flight = None
            self.done[kind] += 1

    def settle(self):
        """After a failure: the present person is as acknowledged, and the last two stay erased."""
        self.settle_call()
        for earlier in self.erased[-2:]:
            self.check_erased(earlier)

    def settle_call(self):
        """What was acknowledged is there, and an unanswered call happened wholly or not at all."""
        person = self.person
        found = self._texts_of(person)
        if found != person.texts:
            assert sorted(found.values()) == self.in_flight, f"{person} is now {found}"
            self.done["unanswered, and happened"] += 1
            person.deleted += person.texts.keys() - found.keys()
        person.texts, self.in_flight = found, None
        self._absent(person.deleted)
        if self.erasing:
            self._erase()

    def check_erased(self, person, *, finished=False):
        assert not self._texts_of(person), f"{person.id} is back"
        self._absent([*person.texts, *person.deleted])
        if finished and person.mention:
            assert (
                self._call("GET /v1/memories/{id}", id=person.mention, reveal=True)["text"]
                == "ask {{ERASED}} first"
            )

    def _new_person(self):
        return Person(f"{self.name}-{len(self.erased)}")

    def _texts_of(self, person):
        listed = self._call("POST /v1/memories/list", subject=person.id, reveal=True)["memories"]
        return {memory["id"]: memory["text"] for memory in listed}

    def _absent(self, ids):
        for memory_id in ids:
            try:
                self.client.call("GET /v1/memories/{id}", id=memory_id)
            except NotFound:
                continue
            raise AssertionError(f"the memory {memory_id} is back")

    def _call(self, route, **fields):
        answer = self.client.call(route, **fields)
        shown = (answer or {}).get("memories", (answer or {}).get("results"))
        if shown is None:
            ids = [fields.get("id") or answer["id"]]
        else:
            shown = [*shown, *answer.get("turns", ())]
            ids = [one["id"] for one in shown]
        self.accesses[
            actions()[route].name, frozenset(ids if "memories" in route or shown else ())
        ] += 1
        return answer

    def _text(self):
        """No text comes twice: the proxy takes a repeated request for a retry."""
        return f"parcel {next(self._parcels)} goes to {self.person.address}"

    def _expect(self, *new, without=None):
        self.in_flight = sorted(
            [*(text for key, text in self.person.texts.items() if key != without), *new]
        )

    def _fields(self, text):
        return {"text": text, "subjects": [self.person.id], "scope": "team"}

    def _write(self):
        self._expect(text := self._text())
        self.person.texts[self._call("POST /v1/memories", **self._fields(text))["id"]] = text

    def _batch(self):
        self._expect(*(texts := [self._text() for _ in range(3)]))
        stored = self._call("POST /v1/memories/batch", memories=list(map(self._fields, texts)))[
            "memories"
        ]
        self.person.texts |= {
            memory["id"]: text for memory, text in zip(stored, texts, strict=True)
        }

    def _update(self):
        memory_id, text = self.random.choice(sorted(self.person.texts)), self._text()
        self._expect(text, without=memory_id)
        self._call("PATCH /v1/memories/{id}", id=memory_id, text=text)
        self.person.texts[memory_id] = text

    def _delete(self):
        memory_id = self.random.choice(sorted(self.person.texts))
        self._expect(without=memory_id)
        self._call("DELETE /v1/memories/{id}", id=memory_id)
        del self.person.texts[memory_id]
        self.person.deleted.append(memory_id)

    def _get(self):
        memory_id = self.random.choice(sorted(self.person.texts))
        assert (
            self._call("GET /v1/memories/{id}", id=memory_id, reveal=True)["text"]
            == self.person.texts[memory_id]
        )

    def _search(self):
        fields = {
            "query": "where does the parcel go?",
            "subject": self.person.id,
            "reveal": True,
            "limit": 100,
        }
        found = {
            one["id"]: one["text"] for one in self._call("POST /v1/search", **fields)["results"]
        }
        assert found == self.person.texts, f"a search for {self.person} gave {found}"

    def _context(self):
        fields = {
            "query": "the parcel",
            "subject": self.person.id,
            "session": "chat",
            "token_budget": 2000,
        }
        found = {one["id"] for one in self._call("POST /v1/context", **fields)["memories"]}
        assert found <= self.person.texts.keys(), f"a context for {self.person} gave {found}"

    def _erase(self):
        """Every fourth person is also mentioned elsewhere, so that their erasure sweeps the whole
        store.
        """
        person, mentioned = self.person, len(self.erased) % 4 == 0
        if mentioned and person.mention is None:
            fields = self._fields(f"ask {person.address} first") | {
                "subjects": [f"{self.name}-friend"]
            }
            person.mention = self._call("POST /v1/memories", **fields)["id"]
        self.in_flight, self.erasing = [], True
        identifiers = [person.address] if mentioned else []
        self._call(
            "POST /v1/erasures",
            subject=person.id,
            identifiers=identifiers,
            wait=self.random.choice([0, 1]),
        )
        self.erased.append(person)
        self.person = self._new_person()
        self.in_flight = None
        self.erasing = False


def check_the_end(client, users, checkpoints=()):
    """Erasures finish, everyone is as acknowledged, and the log passes `check_log`."""
    wait_for_erasures(client)
    for user in users:
        user.settle()
        for person in user.erased:
            user.check_erased(person, finished=True)
    return check_log(client, users, checkpoints)


def wait_for_erasures(client):
    """Every erasure in the client's tenant comes to its end."""
    cursor = None
    while True:
        page = client.call("GET /v1/erasures", limit=1000, cursor=cursor)
        for erasure in page["erasures"]:
            if erasure["status"] == "running":
                waits = (
                    client.call("GET /v1/erasures/{id}", id=erasure["id"], wait=30)["status"]
                    for _ in range(10)
                )
                assert any(status != "running" for status in waits), "an erasure does not finish"
        cursor = page["next_cursor"]
        if cursor is None:
            return


def check_log(client, users, checkpoints=()):
    """The log extends its checkpoints, and has each answered call and each stored version."""
    client.call("GET /v1/audit/checkpoint")
    for checkpoint in (None, *checkpoints):
        assert (verdict := client.call("POST /v1/audit/verify", checkpoint=checkpoint))["ok"], (
            verdict
        )
    entries = [orjson.loads(line) for line in client.call("GET /v1/audit/export").splitlines()]
    allowed = [entry for entry in entries if entry["policy_evaluation"]["allowed"]]
    logged = Counter(
        (entry["agent_id"], entry["action"], frozenset(entry["memory_ids"])) for entry in allowed
    )
    stored = Counter(
        key
        for entry in allowed
        if entry["operation"] in ("write", "update")
        for key in entry["memory_ids"]
    )
    for user in users:
        missing = (
            Counter({(user.name, *access): count for access, count in user.accesses.items()})
            - logged
        )
        assert not missing, f"answered calls have no entry: {missing}"
        for memory in user.client.call("POST /v1/memories/list", subject=user.person.id)[
            "memories"
        ]:
            assert memory["version"] == stored[memory["id"]], (
                "a version and its entry did not commit together"
            )
    return len(entries)
