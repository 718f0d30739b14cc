"""Several principals write, overwrite, promote, roll back, delete and erase.

A simple model says who may see what.
"""

import re
import uuid
from contextlib import suppress
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from memwarden.errors import Conflict, Denied, NotFound

PRINCIPALS = {
    "a": ("agent", "red"),
    "b": ("agent", "red"),
    "c": ("agent", "blue"),
    "t": ("trusted", "red"),
}
NAMES, SUBJECTS = st.sampled_from("aabct"), st.sampled_from([0, 0, 1])
SHAPES = {
    "fact": lambda word: {
        "kind": "semantic",
        "entity": "customer",
        "relation": "note",
        "value": word,
    },
    "key": lambda word: {"text": f"customer note {word}", "key": "k"},
    "turn": lambda word: {
        "text": f"customer note {word}",
        "kind": "working",
        "session": "s",
        "token_budget": 20,
    },
    "board": lambda word: {
        "text": word,
        "kind": "working",
        "task": "t",
        "layer": "plan",
        "key": "k",
    },
}


class Machine(RuleBasedStateMachine):
    """Every write says a word of its own.

    The model keeps, for each word, the widest label it was ever given.
    """

    def __init__(self, site, seen):
        super().__init__()
        self.site, self.seen, self.numbers = site, seen, count()
        self.subjects = [uuid.uuid4().hex for _ in range(2)]
        self.clients = {
            name: site.client(role, name=name, teams=[team])
            for name, (role, team) in PRINCIPALS.items()
        }
        self.words, self.memories = {}, {}

    @rule(
        name=NAMES,
        subject=SUBJECTS,
        shape=st.sampled_from(list(SHAPES)),
        shared=st.booleans(),
        secret=st.booleans(),
    )
    def write(self, name, subject, shape, shared, secret):
        word, secret = f"w{next(self.numbers)}q", secret and name == "t"
        label = {
            "scope": "team" if shared else "private",
            "classification": "restricted" if secret else "internal",
        }
        stored = self.clients[name].remember(
            subjects=[self.subjects[subject]], **label, **SHAPES[shape](word)
        )
        self.words[word] = {
            "id": stored.id,
            "subject": subject,
            "writer": name,
            "shared": shared,
            "secret": secret,
        }
        self.memories[stored.id] = subject
        self.check(name, subject, stored.raw)

    @precondition(lambda self: self.memories)
    @rule(
        name=NAMES,
        pick=st.integers(0, 9),
        change=st.sampled_from(["promote", "rollback", "forget"]),
    )
    def change(self, name, pick, change):
        client, (memory_id, subject) = (
            self.clients[name],
            list(self.memories.items())[pick % len(self.memories)],
        )
        with suppress(NotFound, Denied, Conflict):
            if change == "forget":
                client.forget(memory_id)
                self.words = {
                    word: one for word, one in self.words.items() if one["id"] != memory_id
                }
            elif change == "rollback":
                self.check(name, subject, client.rollback(memory_id, 1).raw)
            else:
                self.words[re.search(r"w\d+q", client.update(memory_id, scope="team").text)[0]][
                    "shared"
                ] = True

    @precondition(lambda self: len(self.words) > 3)
    @rule(subject=SUBJECTS)
    def erase(self, subject):
        self.site.officer.erase(self.subjects[subject])
        self.words = {word: one for word, one in self.words.items() if one["subject"] != subject}

    def teardown(self):
        for name, client in self.clients.items():
            about = {"subject": self.subjects[0]}
            built = client.context(
                "customer note", session="s", token_budget=2000, route="all", **about
            )
            answers = [
                built.text,
                [one.raw for one in built.turns],
                client.call("POST /v1/graph", **about),
            ]
            answers += [client.call("POST /v1/tasks/changes", task="t", **about)]
            answers += [
                client.call("POST /v1/memories/list", state=state, **about)
                for state in ("active", "conflict")
            ]
            self.check(name, 0, answers)
            for memory_id, subject in self.memories.items():
                with suppress(NotFound):
                    self.check(
                        name, subject, client.call("GET /v1/memories/{id}/versions", id=memory_id)
                    )

    def check(self, name, subject, answer):
        for word in re.findall(r"w\d+q", str(answer)):
            one = self.words[word]
            assert one["subject"] == subject
            assert name == "t" or not one["secret"]
            assert name == one["writer"] or (
                one["shared"] and PRINCIPALS[name][1] == PRINCIPALS[one["writer"]][1]
            )
            self.seen.add(name == one["writer"])


def test_nobody_is_shown_what_the_model_forbids(shared):
    seen = set()
    run_state_machine_as_test(
        lambda: Machine(shared, seen), settings=settings(max_examples=25, stateful_step_count=20)
    )
    assert seen == {True, False}
