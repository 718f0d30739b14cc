import base64
import hashlib
import json
import time
from contextlib import ExitStack, closing

import httpx
import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.errors import Denied, Invalid, NotFound, RateLimited, Unauthenticated, Unavailable
from memwarden.gateway.actions.identity import issuer as fetching
from memwarden.gateway.actions.identity.oidc import Oidc
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.settings import Settings
from memwarden.model import Principal, system_clock
from memwarden.policies import STARTER_POLICY, Policy
from tests.support.gateway import Site, files_holding
from tests.support.issuer import AUDIENCE, CLIENT_ID, Issuer

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def open_site(issuer, tmp_path):
    with ExitStack() as stack:
        yield lambda **more: stack.enter_context(
            closing(Site(tmp_path, system_clock, **issuer.settings | more))
        )


@pytest.fixture
def wait(monkeypatch):
    waited = []
    monkeypatch.setattr(fetching, "monotonic", lambda: sum(waited))
    return waited.append


def checker(issuer, **settings):
    return checker_with(issuer, Settings(**issuer.settings | settings))


def checker_with(issuer, settings):
    return Oidc(issuer.url, settings, lambda: Policy.parse(STARTER_POLICY)).from_bearer_token


def test_bad_tokens_are_refused_with_the_cause(issuer, open_site):
    site, now = open_site(), int(time.time())
    assert (
        site.pipeline.identify(issuer.token(aud=["other", AUDIENCE], nbf=now + 5)).principal.name
        == "oidc:alice"
    )
    claims = jwt.decode(issuer.token(), options={"verify_signature": False})
    with Issuer() as stranger:
        stranger.rotate(kid=issuer.kid)
        forged = stranger.token(iss=issuer.url)
    for token, cause in (
        (issuer.token(exp=now - 1), "expired"),
        (issuer.token(exp=now - 100), "expired"),
        (issuer.token(nbf=now + 100), "not valid yet"),
        (issuer.token(iss=f"{issuer.url}/"), "another issuer"),
        (issuer.token(aud=CLIENT_ID), "another audience"),
        *((issuer.token(**{name: None}), "lacks") for name in ("iss", "aud", "sub", "exp")),
        (issuer.token(roles={"admin": True}), "claim `roles`"),
        (issuer.token(sub="a\nb"), "claim `sub`"),
        (jwt.encode(claims, None, "none"), "algorithm"),
        (jwt.encode(claims, "s" * 32, "HS256", {"kid": issuer.kid}), "algorithm"),
        (forged, "not signed by"),
        ("a.b.c", "malformed"),
        ("é.\udc80.c", "malformed"),
    ):
        with pytest.raises(Unauthenticated, match=cause):
            site.pipeline.identify(token)


def test_no_claim_or_header_breaks_the_check(issuer):
    check = checker(issuer, oidc_teams_claim="teams")
    _, payload, signature = issuer.token().split(".")

    @given(
        st.sampled_from(
            ["iss", "aud", "sub", "exp", "nbf", "iat", "roles", "teams", "alg", "kid", "crit"]
        ),
        JSON,
    )
    def holds(name, value):
        header = (
            base64.urlsafe_b64encode(json.dumps({"alg": "ES256", name: value}).encode())
            .decode()
            .rstrip("=")
        )
        with pytest.raises(Unauthenticated):
            check(f"{header}.{payload}.{signature}")
        try:
            caller = check(issuer.token(**{name: value}))
        except Unauthenticated:
            return
        assert caller.principal.name.startswith("oidc:") and name not in ("iss", "aud")

    holds()


def test_only_listed_algorithms_and_strong_keys_count(issuer):
    issuer.rotate("PS256")
    with pytest.raises(Unauthenticated, match="algorithm"):
        checker(issuer)(issuer.token())
    assert checker(issuer, oidc_algorithms="RS256, PS256")(issuer.token())
    issuer.rotate("RS256", bits=1024)
    with pytest.warns(jwt.warnings.InsecureKeyLengthWarning):
        weak = issuer.token()
    with pytest.raises(Unauthenticated, match="too weak"):
        checker(issuer)(weak)


def test_keys_rotate_with_few_fetches(issuer, wait):
    check, old = checker(issuer, oidc_jwks_url=f"{issuer.url}/keys"), issuer.token()
    assert check(old) and check(old)
    issuer.rotate("RS256")
    for _ in range(20):
        with pytest.raises(Unauthenticated):
            check(issuer.token())
    assert issuer.requests == ["/keys"]
    wait(fetching.REFETCH_SECONDS)
    assert check(issuer.token()) and check(old)
    issuer.rotate(
        keep_old=False, kid=issuer.kid
    )  # a new key under a known id, and the first one is withdrawn
    wait(fetching.FRESH_SECONDS + 1)
    with pytest.raises(Unauthenticated):
        check(old)
    assert check(issuer.token()) and len(issuer.requests) == 3


def test_known_keys_outlast_a_short_outage_only(issuer, wait):
    check, token = checker(issuer), issuer.token()
    check(token)
    issuer.broken = (500, {})
    wait(fetching.FRESH_SECONDS + 1)
    assert check(token)
    wait(fetching.USABLE_SECONDS)
    with pytest.raises(Unavailable, match="HTTP 500"):
        check(token)
    issuer.broken = None
    wait(fetching.REFETCH_SECONDS)
    assert check(token)


def test_a_broken_issuer_is_503_and_api_keys_still_work(issuer, open_site):
    for issuer.broken in (
        (302, {}),
        (200, b"<html>"),
        (200, []),
        (200, {"issuer": "x"}),
        (200, b" " * 2**21 + b"{}"),
    ):
        with pytest.raises(Unavailable):
            checker(issuer)(issuer.token())
    for keys in (
        None,
        [],
        [7, {"kty": "oct", "k": "c2VjcmV0"}, {"kty": "RSA", "n": 1, "e": []}, {"kty": "EC"}],
    ):
        issuer.broken = (200, {"keys": keys})
        with pytest.raises(Unavailable, match="no signing key"):
            checker(issuer, oidc_jwks_url=f"{issuer.url}/keys")(issuer.token())
    issuer.stop()
    site = open_site()
    with pytest.raises(Unavailable):
        site.pipeline.identify(issuer.token())
    assert site.pipeline.identify(site.key("agent"))


def test_claims_map_by_settings(issuer, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "MEMWARDEN_OIDC_ROLE_MAP", '{"helpdesk": ["support", "agent"], "dpo": "compliance"}'
    )
    paths = {"oidc_roles_claim": "realm.roles", "oidc_teams_claim": "https://example.org/team"}
    settings = Settings.load(tmp_path, **issuer.settings, **paths, oidc_name_claim="email")
    check = checker_with(issuer, settings)
    claims = {
        "realm": {"roles": ["helpdesk", "admin"]},
        "https://example.org/team": "desk",
        "email": "a@example.org",
    }
    expected = Principal("oidc:a@example.org", frozenset({"support", "agent"}), frozenset({"desk"}))
    assert check(issuer.token(email_verified=True, **claims)).principal == expected
    with pytest.raises(Unauthenticated, match="not verified"):
        check(issuer.token(**claims))


@pytest.mark.parametrize(
    "wrong",
    [
        {"oidc_issuer": "http://issuer.invalid"},
        {"oidc_jwks_url": "keys.json"},
        {"oidc_issuer": None},
        {"oidc_audience": None},
        {"oidc_algorithms": "HS256"},
        {"oidc_role_map": "{"},
    ],
)
def test_unsafe_settings_are_refused(wrong, tmp_path):
    with pytest.raises(Invalid, match="oidc_"):
        Settings.load(
            tmp_path, **{"oidc_issuer": "https://issuer.invalid", "oidc_audience": "a"} | wrong
        )


def test_a_claim_cannot_take_over_an_api_keys_principal(issuer, open_site):
    site = open_site()
    policy = site.operator.call("GET /v1/policy")["text"]
    own_rule = "rules:\n  - {id: own, agents: [billing], operations: [manage]}\n"
    site.operator.call("POST /v1/policy", text=policy.replace("rules:\n", own_rule))
    real = EmbeddedClient(site.pipeline, site.key("agent", name="billing"))
    namesake = EmbeddedClient(site.pipeline, issuer.token(sub="billing", roles=["agent"]))
    memory = real.remember("Invoices go out on the first.", subjects=[])
    assert real.call("GET /v1/keys")
    with pytest.raises(NotFound):
        namesake.get(memory.id)
    with pytest.raises(Denied):
        namesake.call("GET /v1/keys")


def test_end_users_are_bound_and_stay_out_of_the_log(issuer, open_site):
    site = open_site(oidc_subject_claim="sub", oidc_unbound_roles="compliance")
    ann, bob = (
        EmbeddedClient(site.pipeline, issuer.token(sub=who, roles=["agent"]))
        for who in ("ann-4711", "bob-0815")
    )
    memory = ann.remember("Prefers the window seat.", subjects=["ann-4711"])
    assert ann.recall("window seat", subject="ann-4711")[0].id == memory.id
    with pytest.raises(NotFound):
        bob.get(memory.id)
    with pytest.raises(Denied):
        bob.recall("window seat", subject="ann-4711")
    assert len(site.entries(agent_id="oidc-end-user")) == 4
    assert not files_holding(site.folder, "ann-4711", "bob-0815")
    kinds = (["compliance"], ["compliance", "agent"], [])
    assert [site.pipeline.identify(issuer.token(roles=roles)).subject for roles in kinds] == [
        None,
        "alice",
        "alice",
    ]
    with pytest.raises(Unauthenticated, match="customer"):
        checker(issuer, oidc_subject_claim="customer")(issuer.token(roles=["agent"]))


def test_end_users_do_not_share_a_rate_limit(issuer, open_site):
    site = open_site(oidc_subject_claim="sub", rate_limit_per_second=0.001)
    for who in ("ann", "bob"):
        site.pipeline.call(issuer.token(sub=who), "GET /v1/whoami", {})
    with pytest.raises(RateLimited):
        site.pipeline.call(issuer.token(sub="ann"), "GET /v1/whoami", {})


def test_a_minted_token_ends_with_its_oidc_parent(issuer, open_site):
    site = open_site()
    parent = issuer.token(roles=["agent"], exp=int(time.time()) + 60)
    child = site.pipeline.identify(
        site.pipeline.call(parent, "POST /v1/tokens", {"subject": "u1"})["token"]
    )
    caller = site.pipeline.identify(parent)
    assert (child.principal, child.expires_at, child.subject) == (
        caller.principal,
        caller.expires_at,
        "u1",
    )


def test_signing_in_with_a_code(issuer, open_site):
    authenticator = open_site().pipeline.authenticator
    authorize, exchange = authenticator.sign_in_endpoints()
    challenge = base64.urlsafe_b64encode(hashlib.sha256(b"verifier").digest()).decode().rstrip("=")
    client = {"client_id": CLIENT_ID, "redirect_uri": f"{issuer.url}/back"}
    query = {
        "response_type": "code",
        "scope": "openid",
        "state": "s",
        "nonce": "n",
        "code_challenge_method": "S256",
    }
    back = httpx.get(authorize, params=client | query | {"code_challenge": challenge}).headers[
        "location"
    ]
    form = {
        "grant_type": "authorization_code",
        "code": httpx.URL(back).params["code"],
        "code_verifier": "verifier",
    }
    token = httpx.post(exchange, data=client | form).json()["id_token"]
    assert authenticator.from_id_token(token, "n").principal == Principal(
        "oidc:olivia", frozenset({"compliance"})
    )
    for wrong in (
        (token, "other"),
        (issuer.token(), None),
        (issuer.token(aud=[CLIENT_ID, "x"], azp="x"), None),
    ):
        with pytest.raises(Unauthenticated):
            authenticator.from_id_token(*wrong)
