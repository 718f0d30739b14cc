"""A person's choices hold wherever their memories are reached."""

import pytest

from memwarden.errors import Denied, Invalid, NotFound
from memwarden.gateway.doors.embedded import EmbeddedClient
from tests.support.gateway import Site, files_holding

POLICY = """
version: 1
roles: {agent: {}, marketer: {}, portal: {}, compliance: {}, admin: {}}
purposes:
  support: {basis: contract}
  marketing: {basis: consent, description: Offers by e-mail}
rules:
  - {id: helps, roles: [agent], operations: [read, search, write, update, delete], purpose: support}
  - id: campaigns
    roles: [marketer]
    operations: [read, search, search_all, write]
    purpose: marketing
  - {id: own-view, roles: [portal], operations: [export, erase]}
  - {id: oversees, roles: [compliance], operations: [erase, export, hold, audit]}
  - {id: manages, roles: [admin], operations: [manage, audit]}
"""


@pytest.fixture
def shop(site):
    site.apply_policy(POLICY)
    site.marketer = site.client("marketer")
    return site


def write(client, subjects=("ada",), **fields):
    fields = {"text": "likes green tea", "scope": "team", **fields}
    return client.call("POST /v1/memories", subjects=list(subjects), **fields)["id"]


def choose(site, purpose, allowed, subject="ada"):
    return site.officer.call("POST /v1/consents", subject=subject, purpose=purpose, allowed=allowed)


def found(client, subject="ada", **fields):
    results = client.call("POST /v1/search", subject=subject, query="green tea", **fields)
    return {memory["id"] for memory in results["results"]}


def seen_everywhere(client, memory_id):
    """Whether get, search, list, context and the graph show a fact. They must agree."""
    try:
        by_id = bool(client.call("GET /v1/memories/{id}", id=memory_id))
    except NotFound:
        by_id = False
    answers = [
        client.call("POST /v1/search", subject="ada", query="tea"),
        client.call("POST /v1/memories/list", subject="ada"),
        client.call("POST /v1/context", subject="ada", query="tea", token_budget=500, route="all"),
        client.call("POST /v1/graph", subject="ada", entity="customer"),
    ]
    assert [memory_id in str(answer) for answer in answers] == [by_id] * 4
    return by_id


def test_consent_objection_and_the_opt_out_hold_on_every_way_to_a_memory(shop):
    fact = write(
        shop.agent, text=None, kind="semantic", entity="customer", relation="likes", value="tea"
    )

    def who_sees():
        return seen_everywhere(shop.agent, fact), seen_everywhere(shop.marketer, fact)

    assert who_sees() == (True, False)
    choose(shop, "marketing", True)
    assert who_sees() == (True, True)
    choose(shop, "support", False)
    assert who_sees() == (False, True)
    choose(shop, "support", True)
    choose(shop, "memory", False)
    assert who_sees() == (False, False)
    choose(shop, "memory", True)
    assert who_sees() == (True, True)


def test_a_shared_memory_needs_the_purpose_open_for_all_and_one_about_nobody_for_none(shop):
    shared = write(shop.agent, ["ada", "bob"])
    general = write(shop.agent, [])
    choose(shop, "marketing", True)
    assert found(shop.marketer) == found(shop.marketer, None, all_subjects=True) == {general}
    choose(shop, "marketing", True, "bob")
    assert (
        found(shop.marketer) == found(shop.marketer, None, all_subjects=True) == {general, shared}
    )


def test_a_closed_purpose_stops_writes_about_a_newcomer_and_moves_to_them(shop):
    with pytest.raises(Denied, match="'marketing', which is closed"):
        write(shop.marketer, ["new"])
    assert not shop.services.vault.subjects.find(["new"])
    general = write(shop.agent, [])
    choose(shop, "support", False)
    with pytest.raises(Denied, match="'support'"):
        shop.agent.call("PATCH /v1/memories/{id}", id=general, subjects=["ada"])


def test_someone_without_memories_opts_out_and_their_chat_goes_on(shop):
    assert "Nothing was held" in choose(shop, "memory", False)["notices"][0]
    with pytest.raises(Denied, match="only working memory"):
        write(shop.agent)
    turn = {"kind": "working", "session": "chat", "keep_as_episode": True, "token_budget": 5}
    turns = [write(shop.agent, **turn) for _ in range(3)]
    assert found(shop.agent, session="chat") == {turns[-1]}
    ended = shop.agent.call("POST /v1/tasks/end", subject="ada", session="chat")
    assert (ended["ended"], ended["episodes"]) == (3, [])
    assert shop.officer.call("POST /v1/exports", subject="ada")["memories"] == []


def test_upkeep_leaves_alone_whoever_opted_out_and_deleting_still_works(shop):
    for subject in ("ada", "bob"):
        ids = [write(shop.agent, [subject]) for _ in range(2)]
    choose(shop, "memory", False, "bob")
    changes = shop.admin.call("POST /v1/upkeep", all_subjects=True)["changes"]
    assert changes and not any(memory_id in str(changes) for memory_id in ids)
    shop.agent.call("DELETE /v1/memories/{id}", id=ids[0])


def test_only_an_officer_or_the_person_records_a_choice(shop):
    choice = {"subject": "ada", "purpose": "marketing", "allowed": True}
    for client in (shop.marketer, shop.client("compliance", subject="bob")):
        with pytest.raises(Denied):
            client.call("POST /v1/consents", **choice)
        with pytest.raises(Denied):
            client.call("GET /v1/consents", subject="ada")
    assert shop.client("agent", subject="ada").call("POST /v1/consents", **choice)["by_subject"]
    choose(shop, "marketing", False)
    (listed,) = shop.officer.call("GET /v1/consents", subject="ada")["consents"]
    assert (listed["allowed"], listed["recorded_by"]) == (False, "compliance-1")
    assert [earlier["allowed"] for earlier in listed["earlier"]] == [True]
    with pytest.raises(Invalid, match="Did you mean 'marketing'"):
        choose(shop, "Marketting", True)


def test_a_choice_holds_on_another_replica_is_exported_and_goes_with_an_erasure(shop):
    memory = write(shop.agent, ["ada-4711"])
    replica = Site(shop.folder)
    assert found(replica.agent, "ada-4711") == {memory}
    choose(shop, "support", False, "ada-4711")
    assert found(replica.agent, "ada-4711") == set()
    replica.close()
    assert not files_holding(shop.folder, "ada-4711", '"purpose":"support"')

    export = shop.officer.call("POST /v1/exports", subject="ada-4711")
    assert [(one["purpose"], one["allowed"]) for one in export["consents"]] == [("support", False)]
    page = str(shop.officer.call("POST /v1/exports", subject="ada-4711", format="html"))
    assert "You said no" in page and "Offers by e-mail" in page
    assert shop.officer.call("POST /v1/erasures", subject="ada-4711")["status"] == "erased"
    assert shop.officer.call("GET /v1/consents", subject="ada-4711")["consents"] == []


def test_a_restore_undoes_no_choice_and_revives_nobody(shop, cli, tmp_path):
    write(shop.agent)
    choose(shop, "marketing", True)
    assert cli("backup", tmp_path / "backup", "--data", shop.folder)[0] == 0
    assert cli("vault", "rotate", "--data", shop.folder)[0] == 0
    choose(shop, "marketing", False)
    for newcomer in ("new", "erased"):
        choose(shop, "memory", False, newcomer)
    shop.officer.call("POST /v1/erasures", subject="erased")
    shop.close()
    code, _, errors = cli("restore", tmp_path / "backup", "--data", shop.folder, "--yes")
    shop.open()
    assert code == 0, errors
    assert found(shop.agent) and not found(shop.client("marketer"))
    with pytest.raises(Denied, match="only working memory"):
        write(shop.agent, ["new"])
    assert not shop.services.vault.subjects.find(["erased"])


def test_explain_and_replay_use_the_choices_of_the_time(shop):
    memory = write(shop.agent)
    with pytest.raises(NotFound):
        shop.marketer.call("GET /v1/memories/{id}", id=memory)
    refused = shop.entries()[0]["index"]
    choose(shop, "marketing", True)
    assert found(shop.marketer) == {memory}
    explained = shop.admin.call("GET /v1/audit/{index}/explain", index=refused)
    assert explained["decided_by"] == "choice"
    assert explained["checks"][0]["closed_purposes"] == ["marketing"]

    def replayed(old, new):
        report = shop.admin.call("POST /v1/policy/replay", text=POLICY.replace(old, new))
        return report["newly_allowed"], report["newly_denied"]

    assert replayed("", "") == (0, 0)
    assert replayed("basis: consent", "basis: contract") == (1, 0)
    assert replayed("basis: contract", "basis: consent") == (0, 1)


def test_the_person_sees_and_deletes_only_what_is_about_them_alone(shop):
    private = write(shop.agent, scope="private", text="Write to bob.ray@example.com")
    shared = write(shop.agent, ["ada", "bob"])
    others = write(shop.agent, ["bob"])
    second = write(shop.agent)
    choose(shop, "memory", False)
    ada = shop.client("portal", subject="ada")
    view = ada.call("GET /v1/me")
    assert ([one["id"] for one in view["memories"]], view["shared"]) == ([private, second], 1)
    assert "bob" not in str(view)
    cursor = ada.call("GET /v1/me", limit=2)["next_cursor"]
    assert [one["id"] for one in ada.call("GET /v1/me", cursor=cursor)["memories"]] == [second]

    for memory_id in (shared, others):
        with pytest.raises(NotFound):
            ada.call("DELETE /v1/me/memories/{id}", id=memory_id)
    for client in (shop.client("portal"), shop.client("agent", subject="ada")):
        with pytest.raises(Denied):
            client.call("GET /v1/me")
        with pytest.raises(Denied):
            client.call("DELETE /v1/me/memories/{id}", id=private)
    ada.call("DELETE /v1/me/memories/{id}", id=private)
    assert [one["id"] for one in ada.call("GET /v1/me")["memories"]] == [second]

    asked = ada.call("POST /v1/me/erasure-request")
    assert ada.call("POST /v1/me/erasure-request") == asked
    (registered,) = shop.officer.call("GET /v1/requests")["requests"]
    assert (registered["id"], registered["subject"]) == (asked["id"], "ada")


def test_the_opt_out_binds_the_operator_and_spares_a_frameworks_thread(shop):
    choose(shop, "memory", False)
    with pytest.raises(Denied, match="only working memory"):
        write(shop.operator, scope="organization")
    entries = [{"key": "step", "strings": ["hello"], "data": "AA=="}]
    shop.agent.call("POST /v1/states", thread="t1", subject="ada", entries=entries)
    assert shop.agent.call("POST /v1/states/list", thread="t1")["entries"] == entries
    choose(shop, "support", False)
    with pytest.raises(Denied, match="'support'"):
        shop.agent.call("POST /v1/states/list", thread="t1")


def test_a_choice_stays_in_its_tenant_even_one_that_the_backup_lacks(shop, cli, tmp_path):
    def in_acme(role):
        key = shop.key(role, tenant="acme")
        return EmbeddedClient(shop.pipeline, key)

    assert cli("backup", tmp_path / "backup", "--data", shop.folder)[0] == 0
    in_acme("compliance").call("POST /v1/consents", subject="ada", purpose="memory", allowed=False)
    shop.close()
    code, _, errors = cli("restore", tmp_path / "backup", "--data", shop.folder, "--yes")
    shop.open()
    assert code == 0, errors
    write(shop.agent)
    with pytest.raises(Denied, match="only working memory"):
        write(in_acme("agent"))
    assert in_acme("admin").call("GET /v1/report")["memories"] == 0


def test_whoever_refused_a_purpose_gives_nothing_to_a_generalisation(shop):
    fact = {"text": None, "kind": "semantic", "entity": "user", "relation": "likes", "value": "tea"}
    for subject in ("ada", "bob", "cy"):
        write(shop.agent, [subject], **fact)

    def proposed():
        changes = shop.admin.call("POST /v1/upkeep", all_subjects=True, dry_run=True)["changes"]
        return [change for change in changes if change["job"] == "generalize"]

    assert proposed()
    choose(shop, "marketing", False)
    assert not proposed()


REVEALS = """\
  - {id: offers, roles: [agent], operations: [reveal], purpose: marketing}
  - {id: plain, roles: [agent], operations: [reveal], classifications: [%s]}
"""


@pytest.mark.parametrize(
    ("without_purpose", "classification", "change"),
    [
        ("public", "internal", {"subjects": []}),
        ("public", "internal", {"subjects": ["bob"]}),
        ("internal", "internal", {"subjects": []}),  # an address is confidential by its type
        ("internal, confidential", "restricted", {"classification": "internal"}),
    ],
)
def test_no_update_reveals_what_a_closed_purpose_keeps(
    shop, without_purpose, classification, change
):
    shop.apply_policy(POLICY + REVEALS % without_purpose)
    choose(shop, "marketing", True, "bob")
    memory_id = write(shop.agent, text="Write to a.k@example.org", classification=classification)
    with pytest.raises(Denied, match="'marketing', which is closed"):
        shop.agent.call("PATCH /v1/memories/{id}", id=memory_id, **change)
    shop.agent.call("PATCH /v1/memories/{id}", id=memory_id, subjects=["ada", "bob"], pinned=True)
    assert "a.k@" not in shop.agent.call("GET /v1/memories/{id}", id=memory_id, reveal=True)["text"]

    choose(shop, "marketing", True)
    shop.agent.call("PATCH /v1/memories/{id}", id=memory_id, **change)


def test_no_resolved_token_reveals_what_a_closed_purpose_keeps(shop):
    shop.apply_policy(POLICY + REVEALS % "public")
    choose(shop, "marketing", True, "bob")
    shared = write(shop.agent, ["bob", "ada"], text="Write to a.k@example.org")
    text = shop.agent.call("GET /v1/memories/{id}", id=shared, session="s")["text"]
    with pytest.raises(Denied, match="'marketing', which is closed"):
        write(shop.agent, ["bob"], text=text, session="s", resolve_tokens=True)
    write(shop.agent, ["bob", "ada"], text=text, session="s", resolve_tokens=True)


def test_the_persons_own_view_counts_what_a_quarantine_hides(shop):
    hidden = write(shop.client("agent", name="crawler"))
    shop.officer.call("POST /v1/quarantines", principal="crawler")
    ada = shop.client("portal", subject="ada")
    view = ada.call("GET /v1/me")
    assert (view["memories"], view["shared"], view["withheld"]) == ([], 0, 1)
    with pytest.raises(NotFound):
        ada.call("DELETE /v1/me/memories/{id}", id=hidden)
