"""Run by the release: fill a served installation, and print what it then answers, as JSON.

Arguments: the server's URL and its data folder.
"""

import json
import sys
from datetime import UTC, datetime

from answers import ask

from memwarden import Client, Gateway
from memwarden.gateway.integrations.langgraph import MemwardenStore

PRINCIPALS = {
    "admin": {"roles": ["admin"]},
    "officer": {"roles": ["compliance"]},
    "bot": {"roles": ["support", "trusted"], "teams": ["desk"]},
    "colleague": {"roles": ["agent"], "teams": ["desk"]},
    "bound": {"roles": ["agent"], "teams": ["desk"], "subject": "u1"},
    "revoked": {"roles": ["agent"]},
}
CALL = "John Smith called from 555-123-4567 about a broken parcel"


class Filler:
    """Writes a little of everything, and notes the questions that show it."""

    def __init__(self, url, data):
        self.url = url
        self.keys = {}
        self.ids = {}
        self.questions = []
        with Gateway.open(data) as gateway:
            operator = gateway.as_principal("operator", roles=["admin"])
            for name, fields in PRINCIPALS.items():
                self.keys[name] = operator.call("POST /v1/keys", name=name, **fields)["key"]
        self.admin = self.client("admin")
        self.officer = self.client("officer")
        self.bot = self.client("bot")

    def client(self, who):
        return Client(self.url, self.keys[who])

    def note(self, title, who, route, /, part=(), refused=None, **fields):
        question = {"title": title, "who": who, "route": route, "fields": fields}
        self.questions.append({**question, "part": part, "refused": refused})

    def keep(self, title, text=None, /, **fields):
        """Write a memory, about u1 by default, and ask later for it and for its versions."""
        fields.setdefault("subjects", ["u1"])
        id = self.bot.remember(text, **fields).id
        self.ids[title] = id
        self.note(title, "bot", "GET /v1/memories/{id}", id=id)
        self.note(f"{title}, revealed", "bot", "GET /v1/memories/{id}/versions", id=id, reveal=True)
        return id

    def policy(self):
        text = self.admin.call("GET /v1/policy")["text"]
        text += "\npii:\n  BADGE: {pattern: 'EMP-\\d{6}', classification: confidential}\n"
        self.admin.call("POST /v1/policy", text=text)
        self.note("policy in force", "admin", "GET /v1/policy")
        self.note("first policy", "admin", "GET /v1/policy", version=1)
        self.note("policy history", "admin", "GET /v1/policy/history")

    def episodes(self):
        identifiers = ["John Smith", "blue-otter-77"]
        self.bot.call("POST /v1/subjects", subject="u1", identifiers=identifiers)
        metadata = {"mail": "john@example.org", "nested": [1, 2.5, None, "Zürich 東京"]}
        call = self.keep("episode", CALL, scope="team", metadata=metadata, tags=["parcel"])
        self.bot.update(call, text=CALL + ", twice")
        self.bot.rollback(call, 1)
        self.bot.feedback(call, 0.9)
        self.keep("derived", "Deliveries to this customer go wrong", derived_from=[call])
        self.keep("restricted", "Badge EMP-123456 opens the safe", classification="restricted")
        self.keep("two subjects", "They share a flat", subjects=["u1", "u2"], pinned=True)
        self.keep("expiring", "A voucher is open", expires_at="2099-01-01T00:00:00Z")
        archived = self.keep("archived", "An old address was checked")
        self.bot.call("POST /v1/memories/{id}/archive", id=archived)
        gone = self.bot.remember("A slip of the pen", subjects=["u1"]).id
        self.bot.forget(gone)
        self.note("forgotten", "bot", "GET /v1/memories/{id}", id=gone, refused="NotFound")
        once = {"text": "Paid the invoice", "subjects": ["u2"], "idempotency_key": "pay-1"}
        self.bot.remember(**once)
        self.note("repeated write", "bot", "POST /v1/memories", **once)
        other = {**once, "text": "Paid nothing"}
        self.note("reused key", "bot", "POST /v1/memories", refused="Conflict", **other)

    def facts_and_skills(self):
        plan = {"kind": "semantic", "entity": "John Smith", "relation": "plan"}
        fact = self.keep("fact", value="basic", occurred_at="2025-01-10T00:00:00Z", **plan)
        self.keep("superseding fact", value="pro", **plan)
        self.keep("conflicting fact", value="max", source="model_summary", **plan)
        past = {"id": fact, "as_of": "2025-02-01T00:00:00Z"}
        self.note("past fact", "bot", "GET /v1/memories/{id}", **past)
        self.note("graph", "bot", "POST /v1/graph", subject="u1", entity="John Smith")
        how = {"subjects": [], "kind": "procedural"}
        skill = self.keep("skill", name="refund", steps=["find the order", "pay back"], **how)
        self.bot.call("POST /v1/memories/{id}/runs", id=skill, success=True)
        self.keep("tool call", tool="lookup", parameters={"order": "x"}, error="no number", **how)
        self.note("tool figures", "bot", "POST /v1/tools/stats", subject=None)
        match = {"query": "refund an order", "subject": None, "part": ["results", 0, "id"]}
        self.note("skill match", "bot", "POST /v1/skills/match", **match)

    def sessions_and_sharing(self):
        chat = {"kind": "working", "session": "chat"}
        self.keep("turn", "Write to ann@example.org please", role="user", **chat)
        self.keep("scratch value", "waiting", key="step", **chat)
        self.bot.get(self.ids["episode"], subject="u1", session="chat")
        text = "{{PERSON_1}}, {{PHONE_1}}, {{EMAIL_1}}"
        self.note("session", "bot", "POST /v1/reveal", text=text, subject="u1", session="chat")
        board = {"kind": "working", "scope": "team", "task": "ticket"}
        self.keep("blackboard", "refund first", layer="plan", key="steps", **board)
        feed = {"subject": "u1", "task": "ticket", "part": ["changed"]}
        self.note("feed", "colleague", "POST /v1/tasks/changes", **feed)
        shared = self.keep("shared", "Route 7 is slow", subjects=[], scope="team", tags=["old"])
        route = "POST /v1/memories/{id}/edits"
        edit = {"id": shared, "edit_id": "e1", "counters": {"seen": 2}, "add_tags": ["late"]}
        self.client("colleague").call(route, **edit)
        self.bot.call(route, id=shared, edit_id="e2", remove_tags=["old"], seen_version=1)
        self.note("repeated edit", "colleague", route, **edit)
        item = {"email": "ann@example.com", "likes": ["tea"]}
        MemwardenStore(self.bot).put(("memories", "u2"), "contact", item)

    def credentials(self):
        self.keys["token"] = self.bot.call("POST /v1/tokens", subject="u1", seconds=3600)["token"]
        self.admin.call("POST /v1/keys/revoke", id_or_name="revoked")
        self.note("keys", "admin", "GET /v1/keys")
        self.note("revoked key", "revoked", "GET /v1/whoami", refused="Unauthenticated")
        for who in ("bound", "token"):
            self.note(f"{who}, own", who, "GET /v1/memories/{id}", id=self.ids["episode"])
            other = {"subject": "u2", "refused": "Denied"}
            self.note(f"{who}, other", who, "POST /v1/memories/list", **other)
        private = {"id": self.ids["derived"], "refused": "NotFound"}
        self.note("private", "colleague", "GET /v1/memories/{id}", **private)

    def compliance(self):
        officer = self.officer
        for subject in ("erased", "held", "paused", "leaving"):
            self.ids[subject] = self.bot.remember("Ordered a lamp", subjects=[subject]).id
        for subject in ("erased", "held", "paused"):
            hidden = {"id": self.ids[subject], "refused": "NotFound"}
            self.note(f"{subject} person", "bot", "GET /v1/memories/{id}", **hidden)
        self.bot.call("POST /v1/subjects", subject="leaving", identifiers=["Petra Lindqvist"])
        self.ids["mention"] = self.bot.remember("Met Petra Lindqvist", subjects=["neighbour"]).id
        self.keep("erased mention", "Had lunch with Zoë Brandt", subjects=["u2"])
        self.ids["hold"] = officer.call("POST /v1/holds", subject="held", reason="a claim")["id"]
        officer.call("POST /v1/restrictions", subject="paused")
        add = "POST /v1/requests"
        late = officer.call(add, type="access", subject="u1", reference="DSR-1")
        officer.call("POST /v1/requests/{id}/extend", id=late["id"], reason="many systems")
        refused = officer.call(add, type="access", subject="u2", reference="DSR-2")
        officer.call("POST /v1/requests/{id}/refuse", id=refused["id"], reason="no proof")
        done = officer.call(add, type="erasure", subject="erased", identifiers=["Zoë Brandt"])
        self.receipt = officer.call("POST /v1/requests/{id}/fulfil", id=done["id"])["result"]
        self.waiting = officer.erase("held")
        assert (self.receipt["status"], self.waiting["status"]) == ("erased", "held")
        for title, receipt in (("finished", self.receipt), ("waiting", self.waiting)):
            self.note(f"{title} erasure", "officer", "GET /v1/erasures/{id}", id=receipt["id"])
        self.note("holds", "officer", "GET /v1/holds")
        self.note("restrictions", "officer", "GET /v1/restrictions")
        self.note("requests", "officer", "GET /v1/requests", all=True)

    def overviews(self):
        for subject in ("u1", "u2", None):
            self.note(f"list of {subject}", "bot", "POST /v1/memories/list", subject=subject)
        self.note("archive", "bot", "POST /v1/memories/list", subject="u1", state="archived")
        export = ("officer", "POST /v1/exports")
        for subject in ("u1", "u2", "paused"):
            self.note(f"export of {subject}", *export, subject=subject, part=["memories"])
        self.note("identifiers", *export, subject="u1", part=["identifiers"])
        for query in ("who called about a damaged package?", "+1 (555) 123 4567"):
            search = {"query": query, "subject": "u1", "part": ["results", 0, "id"]}
            self.note(f"search for {query}", "colleague", "POST /v1/search", **search)
        now = datetime.now(UTC).isoformat()
        self.note("audit entries", "officer", "GET /v1/audit", until=now, limit=100)

    def record(self):
        clients = {who: self.client(who) for who in self.keys}
        for question in self.questions:
            answer = ask(clients[question["who"]], question)
            if question["refused"]:
                assert answer == {"refused": question["refused"]}, (question, answer)
            else:
                assert answer, question
                assert "refused" not in answer and "lacks" not in answer, (question, answer)
            question["answer"] = answer
        return {
            "keys": self.keys,
            "ids": self.ids,
            "questions": self.questions,
            "receipt": self.receipt,
            "waiting": self.waiting,
            "public_key": self.officer.call("GET /v1/audit/key"),
            "checkpoint": self.officer.call("GET /v1/audit/checkpoint"),
            "log": self.officer.call("GET /v1/audit/export"),
        }


if __name__ == "__main__":
    filler = Filler(*sys.argv[1:])
    filler.policy()
    filler.episodes()
    filler.facts_and_skills()
    filler.sessions_and_sharing()
    filler.credentials()
    filler.compliance()
    filler.overviews()
    print(json.dumps(filler.record()))
