"""The cookie, the CSRF token and the headers, over plain HTTP."""

import socket
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.pipeline import actions
from tests.support.gateway import Site
from tests.support.issuer import Issuer

WRITE = {"text": "Prefers paper invoices", "subjects": ["u1"]}


@contextmanager
def signed_in(url, key):
    with httpx.Client(base_url=url, headers={"Origin": url}, trust_env=False) as client:
        assert client.post("/console/session", json={"key": key}).status_code == 204
        client.headers["X-CSRF-Token"] = client.get("/console/session").json()["csrf"]
        yield client


def flags(response):
    return {part.strip().lower() for part in response.headers["set-cookie"].split(";")[1:]}


def test_the_cookie_is_sealed_and_only_the_console_takes_it(site, url):
    key = site.key("agent")
    answer = httpx.post(
        f"{url}/console/session", json={"key": key}, headers={"Origin": url}, trust_env=False
    )
    assert flags(answer) == {"httponly", "samesite=strict", "path=/console", "max-age=28800"}
    assert key[3:19] not in answer.headers["set-cookie"]
    with signed_in(url, key) as client:
        cookie = {"Cookie": f"memwarden_session={client.cookies['memwarden_session']}"}
        assert client.get("/console/api/v1/whoami", headers=cookie).json()["name"] == "agent-1"
        assert client.get("/v1/whoami", headers=cookie).status_code == 401
        assert client.get("/console/api/v1/audit").status_code == 403
        altered = {"Cookie": cookie["Cookie"][:40] + cookie["Cookie"][40:].swapcase()}
        for headers in (
            altered,
            {"Cookie": "memwarden_session=%ff"},
            {"Cookie": "", "Authorization": f"Bearer {key}"},
        ):
            assert client.get("/console/api/v1/whoami", headers=headers).status_code == 401


def test_behind_https_the_cookie_is_secure_and_any_replica_opens_it(site, url):
    replica, key = (
        Site(site.folder, site.clock, public_url="https://Memory.example:443/"),
        site.key("agent"),
    )
    with (
        replica.pipeline,
        serving_in_background(replica.pipeline) as other,
        httpx.Client(trust_env=False) as client,
    ):
        assert (
            client.post(
                f"{other}/console/session", json={"key": key}, headers={"Origin": other}
            ).status_code
            == 403
        )
        answer = client.post(
            f"{other}/console/session",
            json={"key": key},
            headers={"Origin": "https://memory.example"},
        )
        assert "secure" in flags(answer)
        cookie = {"Cookie": answer.headers["set-cookie"].split(";")[0]}
        assert client.get(f"{url}/console/session", headers=cookie).json()["csrf"]


def test_every_action_needs_the_token_and_a_change_needs_the_origin(site, url):
    with signed_in(url, site.key("trusted")) as client, signed_in(url, site.key("agent")) as other:
        for route in actions():
            verb, path = route.split(" ")
            answer = client.request(verb, f"/console/api{path}", headers={"X-CSRF-Token": ""})
            assert (answer.status_code, "another sign-in" in answer.text) == (403, True), route
        wrong = [{"X-CSRF-Token": other.headers["X-CSRF-Token"]}, {"X-CSRF-Token": b"\xe9"}]
        for headers in (*wrong, {"Origin": "null"}, {"Origin": f"{url}0"}, {"Origin": ""}):
            assert (
                client.post("/console/api/v1/memories", json=WRITE, headers=headers).status_code
                == 403
            )
            assert client.delete("/console/session", headers=headers).status_code == 403
        del other.headers["Origin"]
        assert other.post("/console/api/v1/memories", json=WRITE).status_code == 403
        assert other.post("/console/session", json={"key": site.key("agent")}).status_code == 403
        assert not site.entries(operation="write")
        assert client.post("/console/api/v1/memories", json=WRITE).status_code == 201
    assert [entry["agent_id"] for entry in site.entries(operation="write")] == ["trusted-1"]


def test_a_session_ends_by_sign_out_revocation_or_time(site, url):
    key = site.key("agent")
    with (
        signed_in(url, key) as left,
        signed_in(url, key) as revoked,
        signed_in(url, site.key("admin")) as idle,
    ):
        assert left.delete("/console/session").status_code == 204
        site.clock.advance(hours=7, minutes=59)
        assert [one.get("/console/api/v1/whoami").status_code for one in (left, revoked, idle)] == [
            401,
            200,
            200,
        ]
        site.operator.call("DELETE /v1/keys/{id}", id=key.split("_")[1])
        assert revoked.get("/console/api/v1/whoami").status_code == 401
        site.clock.advance(minutes=1)
        assert idle.get("/console/api/v1/whoami").status_code == 401
        assert "expired" in idle.get("/console/session").json()["message"]
        assert not idle.cookies


def test_bad_input_gets_a_clear_error_and_no_cookie(url):
    bodies = {
        b'{"key": "mw_1"}': 401,
        b'{"key": "\\ud800"}': 401,
        b'{"key": 1}': 422,
        b"[": 422,
        b" " * 9000: 413,
    }
    with httpx.Client(base_url=url, headers={"Origin": url}, trust_env=False) as client:
        assert {
            body: client.post("/console/session", content=body).status_code for body in bodies
        } == bodies
        assert not client.cookies
        for path in ("/console/static/%2e%2e/routes.py", "/console/static/", "/console/oidc/start"):
            assert client.get(path).status_code == 404
        page = client.get("/console")
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
        assert "unsafe" not in page.headers["content-security-policy"]
        assert (
            client.get("/console", headers={"If-None-Match": page.headers["etag"]}).status_code
            == 304
        )


@pytest.fixture(scope="module")
def sso(tmp_path_factory):
    with Issuer(client_secret="a secret: with+signs") as issuer:
        site = Site(tmp_path_factory.mktemp("sso") / "data", **issuer.settings)
        with site.pipeline, serving_in_background(site.pipeline) as url:
            yield issuer, url


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (None, None),
        ("state", "another sign-in"),
        ("nonce", "another sign-in"),
        ("code_challenge", "gave no ID token"),
        ("other browser", "missing or has expired"),
        ("refused", "did not sign you in"),
        ("huge token", "too large for a cookie"),
    ],
)
def test_single_sign_on_accepts_only_its_own_answer(sso, monkeypatch, fault, message):
    issuer, url = sso
    if fault == "huge token":
        monkeypatch.setitem(issuer.user, "groups", ["a group"] * 1200)
    with httpx.Client(base_url=url, trust_env=False) as client:
        started = client.get("/console/oidc/start")
        assert {"httponly", "samesite=lax"} <= flags(started)
        asked = {
            name: value
            for name, [value] in parse_qs(urlsplit(started.headers["location"]).query).items()
        }
        callback = httpx.URL(
            issuer.authorize(asked | ({fault: "another"} if fault in asked else {}))
        )
        if fault == "other browser":
            client.cookies.clear()
        assert client.get(
            callback.copy_remove_param("code") if fault == "refused" else callback
        ).is_redirect
        state = client.get("/console/session").json()
        assert "memwarden_sign_in" not in client.cookies
    assert bool(state["csrf"]) == (fault is None)
    assert message in state["message"] if fault else state["message"] is None


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, b"<html>", "did not answer as expected"),
        (200, {"error": "a word of the issuer"}, "gave no ID token (HTTP 200)"),
        (200, {"access_token": "a", "id_token": 7}, "gave no ID token (HTTP 200)"),
        (400, {"id_token": "a.b.c"}, "gave no ID token (HTTP 400)"),
        (503, b"", "gave no ID token (HTTP 503)"),
    ],
)
def test_a_failing_token_endpoint_signs_nobody_in(sso, monkeypatch, status, body, message):
    issuer, url = sso
    with httpx.Client(base_url=url, trust_env=False) as client:
        callback = client.get(client.get("/console/oidc/start").headers["location"])
        monkeypatch.setattr(issuer, "broken", (status, body))
        client.get(callback.headers["location"])
        state = client.get("/console/session").json()
    assert state["csrf"] is None
    assert message in state["message"]


def test_an_issuer_on_loopback_is_not_reached_through_a_proxy_variable(tmp_path, monkeypatch):
    with Issuer() as issuer, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        site = Site(tmp_path, **issuer.settings)
        with (
            site.pipeline,
            serving_in_background(site.pipeline) as url,
            httpx.Client(trust_env=False) as client,
        ):
            client.get(f"{url}/console/oidc/start", follow_redirects=True)
            assert client.get(f"{url}/console/session").json()["csrf"]
