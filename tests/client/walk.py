"""Use every route as its users would, with data that fills the nested parts of its answer."""

from memwarden.gateway.pipeline import actions
from memwarden.policies import STARTER_POLICY
from tests.support.gateway import CALL
from tests.support.requests import smallest_request

CASES = """
version: 1
cases:
  - {name: agents read, roles: [agent], operation: read, classification: internal, expect: allow}
  - {name: admins read, roles: [admin], operation: read, expect: allow}
"""
DRAFT = """
version: 1
roles: {agent: {}, trusted: {}, compliance: {}, admin: {}}
rules:
  - {id: reads, roles: [trusted], operations: [read, search], classifications: [public]}
  - {id: again, roles: [trusted], operations: [read], classifications: [public]}
  - id: by-day
    roles: [agent]
    operations: [reveal]
    access_hours: "* 9-17 * * *"
  - {id: manages, roles: [admin], operations: [manage, audit]}
pii:
  EMAIL: {action: keep}
"""


def memories(trusted):
    note = trusted.remember(CALL, subjects=["u1"], tags=["call"], purpose="support", outcome=1)
    trusted.update(note.id, metadata={"channel": "phone"}, event_type="action", participants=["x"])
    trusted.call("POST /v1/memories/{id}/edits", id=note.id, edit_id="e1", counters={"calls": 2})
    trusted.feedback(note.id, 0.5)
    trusted.rollback(note.id, 2)
    trusted.history(note.id)
    trusted.get(note.id, reveal=True)
    trusted.call("POST /v1/memories/{id}/archive", id=note.id)
    trusted.call("POST /v1/memories/{id}/restore", id=note.id)
    trusted.recall("who called?", subject="u1", trace=True, session="chat")
    trusted.reveal("{{PERSON_1}}", subject="u1", session="chat")
    trusted.call("POST /v1/redact", text=CALL)

    fact = {"subjects": ["u1"], "kind": "semantic", "entity": "user", "relation": "lives_in"}
    trusted.remember(**fact, value="Paris", source="verified_tool", authority={"id": 7})
    rival = trusted.remember(**fact, value="Rome", source="model_summary")
    trusted.list_memories(subject="u1", state="conflict")
    trusted.call("POST /v1/memories/{id}/resolve", id=rival.id, keep="both")
    trusted.graph(subject="u1")

    how_to = {"subjects": ["u1"], "kind": "procedural"}
    steps = {"preconditions": ["paid"], "steps": ["refund"], "postconditions": ["closed"]}
    skill = trusted.remember(**how_to, name="refund an order", **steps)
    trusted.record_run(skill.id, True)
    trusted.match_skills("refund an order", subject="u1")
    trusted.remember(**how_to, tool="pay", parameters={"amount": 1}, error="declined")
    trusted.call("POST /v1/tools/stats", subject="u1")

    working = {"subjects": ["u1"], "kind": "working", "task": "t1"}
    turn = working | {"text": "hello", "session": "chat", "role": "user", "keep_as_episode": True}
    trusted.remember_batch([turn, working | {"text": "ask first", "layer": "plan", "key": "next"}])
    trusted.context("who called?", subject="u1", session="chat", token_budget=500)
    trusted.call("POST /v1/tasks/changes", subject="u1", task="t1")
    trusted.call("POST /v1/memories/map", subject="u1")
    trusted.end_task(subject="u1", task="t1")
    entries = [{"key": "step", "strings": ["hello"], "data": "AA=="}]
    trusted.call("POST /v1/states", thread="t1", subject="u1", entries=entries)
    trusted.call("POST /v1/states/list", thread="t1")
    trusted.call("POST /v1/states/delete", thread="t1")
    trusted.call("POST /v1/tokens", subject="u1")
    return note


def upkeep(trusted, officer, admin):
    sources = [trusted.remember("I prefer tea", subjects=[f"t{n}"]).id for n in range(3)]
    trusted.call("POST /v1/upkeep", subject="t0")
    liked = trusted.remember("People like tea", subjects=[], derived_from=sources)
    disliked = trusted.remember("People dislike coffee", subjects=[], derived_from=sources)
    officer.call("GET /v1/reviews")
    officer.call("POST /v1/reviews/{id}/approve", id=liked.id)
    officer.call("POST /v1/reviews/{id}/reject", id=disliked.id)
    admin.call("POST /v1/upkeep/redetect", dry_run=True)
    admin.call("POST /v1/housekeeping", enabled=False)


def one_person(trusted, officer):
    trusted.remember("John Smith wrote from js@example.org", subjects=["u1"])
    trusted.remember("John Smith recommended us", subjects=["u2"])
    officer.register_identifiers("u1", ["John Smith", "Jon Smith"])
    officer.call("POST /v1/subjects/identifiers", subject="u1", add=["blue-otter-77"])
    officer.find(["John Smith", "nobody@example.org"])
    officer.rectify("u1", wrong="called", right="phoned")
    officer.rectify("u1", wrong="Jon", right="Johnny")
    officer.call("POST /v1/subjects/overview", subject="u1")
    officer.call("POST /v1/subjects/memories", subject="u1")
    officer.list_readers("u1")
    for allowed in (False, True):
        officer.call("POST /v1/consents", subject="u1", purpose="memory", allowed=allowed)
    officer.call("GET /v1/consents", subject="u1")


def own_view(person):
    person.call("GET /v1/me")
    person.call("POST /v1/me/erasure-request")


def requests(officer):
    access = officer.add_request("access", subject="u1", reference="DSR-1")
    officer.extend_request(access["id"], "There is a lot")
    officer.call("GET /v1/requests/{id}", id=access["id"])
    officer.preview_erasure("u1", identifiers=["John Smith"])
    officer.export("u1")
    officer.fulfil_request(access["id"], others="mask")
    officer.refuse_request(officer.add_request("access", subject="u2")["id"], "A repeat")
    officer.fulfil_request(officer.add_request("access", subject="u404")["id"], nothing_held=True)
    wrong = officer.add_request("rectification", subject="u1")
    officer.fulfil_request(wrong["id"], correction={"wrong": "wrote", "right": "mailed"})
    officer.fulfil_request(officer.add_request("restriction", subject="u2")["id"])
    restriction = officer.place_restriction("u2")
    officer.list_restrictions()
    officer.lift_restriction(restriction["id"])
    officer.call("POST /v1/quarantines", principal="nobody", dry_run=True)
    quarantine = officer.call("POST /v1/quarantines", principal="nobody")
    officer.call("GET /v1/quarantines")
    officer.call("POST /v1/quarantines/{id}/shred", id=quarantine["id"])

    hold = officer.place_hold("u1", "A dispute")
    officer.list_holds()
    batch = officer.call("POST /v1/requests/batch", requests=[{"type": "erasure", "subject": "u1"}])
    held = officer.fulfil_request(batch["requests"][0]["id"])["result"]
    officer.list_requests(all=True)
    officer.lift_hold(hold["id"])
    officer.receipt(held["id"])
    officer.erase("u2", wait=0)
    officer.call("GET /v1/erasures")


def administration(admin, officer):
    admin.check_policy(DRAFT)
    admin.apply_policy(DRAFT, dry_run=True)
    admin.call("POST /v1/policy/diff", text=DRAFT)
    admin.call("POST /v1/policy/replay", text=DRAFT)
    admin.call("POST /v1/policy/test", cases=CASES)
    admin.call("POST /v1/policy/who-can", text=DRAFT, operation="reveal")
    admin.call("POST /v1/policy/explain", roles=["agent"], operation="write")
    admin.apply_policy(STARTER_POLICY + "\n# reviewed\n")
    admin.call("POST /v1/policy/rollback", version=1)
    entry = officer.read_audit(limit=1000, operation="write")["entries"][0]
    admin.call("GET /v1/audit/{index}/explain", index=entry["index"])
    officer.verify_audit()
    officer.verify_audit(checkpoint="not a checkpoint")
    admin.rotate_key(admin.create_key("bot", roles=["agent"])["id"], grace_seconds=60)
    admin.call("POST /v1/keys/revoke", id_or_name="bot")
    admin.list_keys()
    admin.call("POST /v1/keys", name="bot", roles=["agent"], tenant="acme")
    admin.call("POST /v1/tenants/limits", tenant="acme", max_memories=10)
    admin.call("POST /v1/tenants/erase", tenant="acme", dry_run=True)
    admin.call("POST /v1/tenants/erase", tenant="acme")
    admin.call("GET /v1/tenants")
    admin.call("POST /v1/vault/rotate")


def the_rest(everyone, routes, memory_id):
    """A route that no story uses gets its smallest request."""
    for route in sorted(routes):
        if actions()[route].status != 204:
            everyone.call(route, **smallest_request(route, memory_id))
