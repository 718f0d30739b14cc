"""Tokens as Keycloak and Entra ID document them, and settings as Helm writes them."""

import uuid
from contextlib import ExitStack, closing

import httpx
import pytest

from memwarden.errors import Unauthenticated
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.settings import Settings
from memwarden.model import system_clock
from tests.support.gateway import Site
from tests.support.issuer import Issuer

KEYCLOAK_DEFAULTS = ["offline_access", "uma_authorization", "default-roles-staff"]


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def open_pipeline(issuer, tmp_path):
    with ExitStack() as stack:

        def opened(**more):
            site = Site(tmp_path, system_clock, **issuer.settings | more)
            return stack.enter_context(closing(site)).pipeline

        yield opened


@pytest.mark.parametrize(
    ("roles", "bound"), [(["compliance"], False), (["compliance", "agent"], True), ([], True)]
)
def test_an_issuers_default_roles_do_not_make_staff_end_users(issuer, open_pipeline, roles, bound):
    pipeline = open_pipeline(
        oidc_roles_claim="realm_access.roles",
        oidc_subject_claim="sub",
        oidc_unbound_roles="compliance",
    )
    token = issuer.token(realm_access={"roles": KEYCLOAK_DEFAULTS + roles})
    assert (pipeline.identify(token).subject is not None) == bound


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_groups_that_were_left_out_are_not_taken_for_none(issuer, open_pipeline, overage):
    pipeline = open_pipeline(oidc_teams_claim="groups")
    with pytest.raises(Unauthenticated, match="too many"):
        pipeline.identify(issuer.token(**overage))


def test_entra_vouches_for_an_address_with_its_own_claim(issuer, open_pipeline):
    pipeline = open_pipeline(oidc_name_claim="email")
    token = issuer.token(email="ada@example.org", xms_edov=True)
    assert pipeline.identify(token).principal.name == "oidc:ada@example.org"
    with pytest.raises(Unauthenticated, match="xms_edov"):
        pipeline.identify(issuer.token(email="ada@example.org"))


def test_someone_in_200_groups_signs_in_and_out(issuer, open_pipeline):
    issuer.user["groups"] = [str(uuid.uuid4()) for _ in range(200)]
    with (
        serving_in_background(open_pipeline(oidc_teams_claim="groups")) as url,
        httpx.Client(base_url=url, trust_env=False, follow_redirects=True) as browser,
    ):
        browser.get("/console/oidc/start")
        assert max(len(value) for value in browser.cookies.values()) <= 4000
        browser.headers["X-CSRF-Token"] = browser.get("/console/session").json()["csrf"]
        assert len(browser.get("/console/api/v1/whoami").json()["teams"]) == 200
        browser.delete("/console/session", headers={"Origin": url})
        assert not browser.cookies


@pytest.mark.parametrize("written", ['["compliance","admin"]', "compliance, admin"])
def test_a_list_is_json_or_has_commas(written, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_OIDC_UNBOUND_ROLES", written)
    assert Settings.load(tmp_path).oidc_unbound_roles == ("compliance", "admin")


def test_a_misspelt_variable_is_logged_without_its_value(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("MEMWARDEN_DATABSE_URL", "postgresql://user:hunter2@127.0.0.1/x")
    Site(tmp_path).close()
    assert "Did you mean MEMWARDEN_DATABASE_URL?" in caplog.text
    assert "hunter2" not in caplog.text
