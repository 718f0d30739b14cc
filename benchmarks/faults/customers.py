"""The load of `load.py` in several tenants, with working memory, the proxy and webhooks."""

from collections import Counter

from benchmarks.faults.load import Person, User
from benchmarks.faults.stack import REPLY, issue_key
from memwarden.errors import Unauthenticated

PLANTED = "customer-"  # in every subject's id, and so in every address


class Customer(User):
    """A user in a tenant. Users of different tenants give their people the same ids."""

    mix = User.mix | {"search": 12, "get": 8, "turn": 14, "chat": 12, "choose": 6, "keep": 2}

    def __init__(self, tenant, desk, key, seed):
        self.tenant = tenant
        self.desk = desk
        self.kept = []  # people who are never erased
        self.choosers = []  # the ids of those whose choice is recorded
        self._choosing = None
        self._chat_was_answered = False
        self._choices_tried = 0
        super().__init__(f"{tenant}-{desk}", key, seed)

    def settle_call(self):
        if self._chat_was_answered:
            self._find_stored_turns()
        if self._choosing is not None:
            if self._has_chosen(self._choosing):
                self.choosers.append(self._choosing)
                self.done["unanswered, and happened"] += 1
            self._choosing = None
        super().settle_call()

    def check_kept(self):
        """All that was acknowledged, and not erased or deleted since, is there."""
        for person in [*self.kept, self.person]:
            found = self._texts_of(person)
            assert found == person.texts, f"{person} in {self.tenant} is now {found}"
            self._absent(person.deleted)
        for subject in self.choosers:
            assert self._has_chosen(subject), f"the choice of {subject} is lost"

    def check_erased(self, person, *, finished=False):
        super().check_erased(person, finished=finished)
        if finished:
            fields = {"subject": person.id, "session": "proxy", "text": "{{EMAIL_1}}"}
            revealed = self.client.call("POST /v1/reveal", **fields)
            assert person.address not in str(revealed), f"the address of {person.id} is back"

    def events(self):
        """The webhooks that are owed, as (type, tenant, subject)."""
        owed = set()
        for person in self.erased:
            owed.add(("subject.erased", self.tenant, person.id))
        for subject in self.choosers:
            owed.add(("choice.changed", self.tenant, subject))
        return owed

    def _new_person(self):
        return Person(f"{PLANTED}{self.desk}-{len(self.erased) + len(self.kept)}")

    def _keep(self):
        self.kept.append(self.person)
        self.person = self._new_person()

    def _turn(self):
        """Its body lies in Valkey."""
        text = self._text()
        self._expect(text)
        fields = self._fields(text) | {"kind": "working", "session": "chat"}
        self.person.texts[self._call("POST /v1/memories", **fields)["id"]] = text

    def _chat(self):
        text = self._text()
        self._expect(text, REPLY + text)
        reply = self.client.chat(self.person.id, text, stream=self.random.random() < 0.5)
        assert reply == REPLY + text, f"the proxy answered {reply}"
        self._chat_was_answered = True
        self._find_stored_turns()

    def _find_stored_turns(self):
        """The proxy's answer does not have their ids."""
        found = self._texts_of(self.person)
        assert sorted(found.values()) == self.in_flight, f"after a chat, {self.person} is {found}"
        self.person.texts = found
        self._chat_was_answered = False

    def _choose(self):
        self._choices_tried += 1
        self._choosing = f"{PLANTED}{self.desk}-chooser-{self._choices_tried}"
        fields = {"subject": self._choosing, "purpose": "memory", "allowed": False}
        self.client.call("POST /v1/consents", **fields)
        self.choosers.append(self._choosing)
        self._choosing = None

    def _has_chosen(self, subject):
        return bool(self.client.call("GET /v1/consents", subject=subject)["consents"])


class Landlord:
    """Makes a tenant, writes in it and erases it, one call a step."""

    def __init__(self, admin, client_for):
        self._admin = admin
        self._client_for = client_for
        self._tried = 0
        self._tenant = None
        self._key = None
        self._next = self._found
        self.erased = {}  # by tenant, a key that it had
        self.done = Counter()

    def step(self):
        self._next()

    def check(self):
        states = {}
        for tenant in self._admin.call("GET /v1/tenants")["tenants"]:
            states[tenant["name"]] = (tenant["state"], tenant["memories"])
        for name, key in self.erased.items():
            assert states[name] == ("erased", 0), f"the tenant {name} is back"
            try:
                self._client_for(key).call("GET /v1/holds")
            except Unauthenticated:
                continue
            raise AssertionError(f"a key of the erased tenant {name} works")

    def _found(self):
        self._tried += 1
        self._tenant = f"trial-{self._tried}"
        self._key = issue_key(self._admin, self._tenant, "owner")
        self._next = self._write

    def _write(self):
        fields = {"text": f"mail {PLANTED}0@example.com", "subjects": [f"{PLANTED}0"]}
        self._client_for(self._key).call("POST /v1/memories", **fields)
        self._next = self._erase

    def _erase(self):
        self._admin.call("POST /v1/tenants/erase", tenant=self._tenant)
        self.erased[self._tenant] = self._key
        self._next = self._found
