import json
import re
from contextlib import closing

import httpx
import pytest

from memwarden.errors import Conflict, Denied, Invalid, NotFound, RateLimited, Unauthenticated
from memwarden.gateway.actions.identity import limits
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.doors.http.server import serving_in_background
from tests.support.gateway import Site, files_holding
from tests.support.servers import free_port, program, running

ANN = "ann.subject@example.org"


def using(site, credential):
    return EmbeddedClient(site.pipeline, credential)


def whoami(site, credential):
    return site.pipeline.call(credential, "GET /v1/whoami", {})


def works(site, credential):
    try:
        return bool(whoami(site, credential))
    except Unauthenticated:
        return False


def id_of(key):
    return key.split("_")[1]


def rotate(site, key, **fields):
    return site.admin.call("POST /v1/keys/{id}/rotate", id=id_of(key), **fields)


def mint(site, credential, subject=ANN, **fields):
    return using(site, credential).call("POST /v1/tokens", subject=subject, **fields)["token"]


def test_whoami_lists_operations_and_is_audited(site):
    key = site.key("compliance", "admin", name="boss")
    assert whoami(site, key)["operations"] == [
        "erase",
        "export",
        "hold",
        "review",
        "audit",
        "audit_detail",
        "manage",
    ]
    assert whoami(site, mint(site, key))["operations"] == ["erase", "export", "hold"]
    assert whoami(site, site.key(name="nobody"))["operations"] == []
    entry = site.entries(agent_id="nobody")[0]
    assert (entry["action"], entry["policy_evaluation"]["policy_id"]) == ("whoami", "authenticated")


def test_a_key_expires_and_notes_its_last_use_once_a_minute(site):
    key = site.key("agent", expires_at="2026-07-01T12:02:00Z")
    seen = []
    for seconds in (0, 59, 1, 60):
        site.clock.advance(seconds=seconds)
        worked, (listed,) = works(site, key), site.admin.call("GET /v1/keys")["keys"]
        seen.append((worked, listed["status"], listed["last_used_at"][14:19]))
    assert seen == [(True, "active", "00:00")] * 2 + [
        (True, "active", "01:00"),
        (False, "expired", "01:00"),
    ]
    with pytest.raises(Invalid, match="passed"):
        site.key("agent", expires_at="2026-07-01T12:02:00Z")


def test_rotation_keeps_the_terms_and_ends_the_old_key(any_site):
    site = any_site
    first = site.key("agent", subject=ANN, expires_at="2026-07-11T12:00:00Z")
    site.clock.advance(days=1)
    second = rotate(site, first, grace_seconds=60)
    assert second["expires_at"] == "2026-07-12T12:00:00Z"
    assert site.pipeline.identify(second["key"]).subject == ANN
    with pytest.raises(Conflict, match=second["id"]):
        rotate(site, first)
    assert works(site, first)
    site.clock.advance(seconds=60)
    third = rotate(site, second["key"])
    assert [works(site, key) for key in (first, second["key"], third["key"])] == [
        False,
        False,
        True,
    ]


def test_a_grace_period_never_lengthens_a_key_or_revives_one(site):
    short, revoked = site.key("agent", expires_at="2026-07-01T12:01:00Z"), site.key("agent")
    rotate(site, short, grace_seconds=3600)
    site.clock.advance(seconds=60)
    assert not works(site, short)
    site.admin.call("DELETE /v1/keys/{id}", id=id_of(revoked))
    with pytest.raises(Conflict, match="revoked"):
        rotate(site, revoked)


def test_key_routes_need_manage(site):
    key_id = id_of(site.key("agent"))
    routes = {
        "POST /v1/keys": {"name": "x"},
        "GET /v1/keys": {},
        "POST /v1/keys/revoke": {"id_or_name": key_id},
    }
    routes |= {"POST /v1/keys/{id}/rotate": {"id": key_id}, "DELETE /v1/keys/{id}": {"id": key_id}}
    for route, fields in routes.items():
        for client in (
            site.officer,
            site.trusted,
            using(site, mint(site, site.key("admin", "agent"))),
        ):
            with pytest.raises(Denied):
                client.call(route, **fields)


def test_the_gateways_own_names_cannot_be_issued(site):
    for name in ("local-operator", "Local-Operator ", "erasure-job", "oidc:alice", "oidc-end-user"):
        with pytest.raises(Invalid, match="gateway's own"):
            site.key("agent", name=name)


def test_the_commands(cli, site, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_DATA", str(site.folder))
    printed = [
        cli("keys", "create", name, "--role", "agent")[1] for name in ("bot", "bot", "other")
    ]
    printed.append(cli("keys", "rotate", id_of(printed[2]), "--grace", "1h", "--yes")[1])
    assert all(re.fullmatch(r"mw_\w+\n", out) for out in printed)
    keys = [out.strip() for out in printed]
    code, _, err = cli("keys", "revoke", "bot", stdin="n\n")
    assert code == 1 and [id_of(key) in err for key in keys] == [True, True, False, False]
    assert all(works(site, key) for key in keys)
    assert json.loads(cli("keys", "revoke", "bot", "--json", stdin="y\n")[1]) == {
        "revoked": [*map(id_of, keys[:2])]
    }
    assert cli("keys", "revoke", keys[2], "--yes")[0] == 0
    assert [works(site, key) for key in keys] == [False, False, False, True]
    assert cli("keys", "revoke", "nobody", "--yes")[0] == 1
    listed = cli("keys", "list")[1]
    assert listed.count("revoked") == 3 and not any(key in listed for key in keys)
    assert not files_holding(site.folder, *keys)


def test_a_restore_brings_back_no_key_and_no_role(cli, site, tmp_path):
    revoked, rotated, graced, demoted = (site.key("trusted", name=name) for name in "abcd")
    token = mint(site, revoked, seconds=3600)
    assert cli("backup", tmp_path / "backup", "--data", site.folder)[0] == 0
    site.admin.call("POST /v1/keys/revoke", id_or_name="a")
    rotate(site, rotated)
    rotate(site, graced, grace_seconds=60)
    site.key("agent", name="d", teams=[], replace=True)
    site.close()
    assert cli("restore", tmp_path / "backup", "--data", site.folder, "--yes")[0] == 0
    site.open()
    assert len(site.admin.call("GET /v1/keys")["keys"]) == 4
    assert [works(site, key) for key in (revoked, token, rotated, graced)] == [
        False,
        False,
        False,
        True,
    ]
    site.clock.advance(seconds=60)
    assert not works(site, graced)
    assert [whoami(site, demoted)[name] for name in ("roles", "teams")] == [["agent"], []]


def test_a_token_reaches_its_subject_alone_and_mints_nothing(site):
    backend = using(site, key := site.key("agent"))
    hers, his = (
        backend.remember("Prefers the window seat.", subjects=[who]) for who in (ANN, "bob")
    )
    ann = using(site, token := mint(site, key))
    assert [found.id for found in ann.recall("window seat", subject=ANN)] == [hers.id]
    assert site.entries(agent_id="agent-1")[0]["credential"] == f"token:{id_of(key)}"
    with pytest.raises(NotFound):
        ann.get(his.id)
    for attempt in (
        lambda: ann.recall("window seat", subject="bob"),
        lambda: ann.remember("Likes tea.", subjects=[ANN], classification="restricted"),
        lambda: mint(site, token),
        lambda: mint(site, site.key(name="nobody")),
        lambda: site.operator.call("POST /v1/tokens", subject=ANN),
    ):
        with pytest.raises(Denied):
            attempt()
    assert not files_holding(site.folder, ANN, token)


def test_a_token_follows_its_parent(site):
    key = site.key("trusted", name="backend", expires_at="2026-07-01T12:30:00Z")
    short, long = mint(site, key), mint(site, key, seconds=3600)
    with pytest.raises(Invalid, match="3600"):
        mint(site, key, seconds=3601)
    other = site.key("agent", name="backend", replace=True)
    assert [whoami(site, long)[name] for name in ("roles", "expires_at")] == [
        ["agent"],
        "2026-07-01T12:30:00Z",
    ]
    site.clock.advance(minutes=15)
    assert [works(site, short), works(site, long)] == [False, True]
    site.clock.advance(minutes=15)
    assert not works(site, long)
    assert works(site, token := mint(site, other))
    site.admin.call("DELETE /v1/keys/{id}", id=id_of(other))
    assert not works(site, token)


def test_a_token_dies_with_its_subject_even_if_the_id_comes_back(site):
    token = mint(site, key := site.key("agent"))
    using(site, token).remember("Prefers the window seat.", subjects=[ANN])
    assert site.officer.call("POST /v1/erasures", subject=ANN)["status"] == "erased"
    assert not works(site, token)
    assert works(site, mint(site, key)) and not works(site, token)


def test_a_changed_or_foreign_token_is_refused(site, tmp_path):
    token, other = mint(site, site.key("agent")), Site(tmp_path / "other")
    assert not works(other, token)
    other.close()
    changed = [
        token[:at] + ("A" if token[at] != "A" else "B") + token[at + 1 :]
        for at in range(len(token))
    ]
    assert not any(
        works(site, one) for one in (*changed, token[:-1], token + "!", "mwt1_", "mwt1_é", "a.b.c")
    )


def test_the_rate_limit_is_per_principal_and_says_when_to_retry(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(limits, "monotonic", lambda: now[0])
    site = Site(tmp_path / "data", rate_limit_per_second=0.25, rate_limit_burst=2)
    keys = [
        site.key("agent"),
        site.key("agent"),
        site.key("agent"),
        site.key("support"),
    ]  # the operator is exempt
    with serving_in_background(site.pipeline) as url:
        answers = [
            httpx.get(f"{url}/v1/whoami", headers={"Authorization": f"Bearer {key}"})
            for key in keys
        ]
    assert [answer.status_code for answer in answers] == [200, 200, 429, 200]
    assert answers[2].headers["Retry-After"] == "4"
    now[0] = 4
    assert works(site, keys[0])
    monkeypatch.setattr(limits, "MAX_BUCKETS", 3)
    for number in range(
        10
    ):  # a crowd neither grows the table nor frees a principal who keeps calling
        site.client("agent", name=f"bot-{number}").call("GET /v1/whoami")
        with pytest.raises(RateLimited):
            whoami(site, keys[0])
    assert len(site.pipeline.authenticator._limit._buckets) == 3
    site.close()


def test_replicas_share_a_limit_through_redis_and_keep_their_own_without_it(tmp_path):
    port = free_port()
    settings = {
        "redis_url": f"redis://127.0.0.1:{port}",
        "rate_limit_per_second": 0.001,
        "rate_limit_burst": 2,
    }
    server = [
        program("valkey-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        port,
        "--save",
        "",
        "--dir",
        tmp_path,
    ]
    with (
        running(server, port) as process,
        closing(Site(tmp_path / "data", **settings)) as one,
        closing(Site(tmp_path / "data", **settings)) as two,
    ):
        key = one.key("agent")
        assert works(one, key) and works(two, key)
        with pytest.raises(RateLimited) as refusal:
            whoami(one, key)
        assert 900 < refusal.value.retry_after <= 1000
        process.terminate()
        process.wait()
        assert works(one, key) and works(one, key)
        with pytest.raises(RateLimited):
            whoami(one, key)
