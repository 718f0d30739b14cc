"""The record of processing and the alerts, on the clinic's policy."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from memwarden.errors import Denied, Invalid, NotFound
from memwarden.gateway.doors.http.observing import Metrics
from tests.support.gateway import Site
from tests.tenants.support import Tenant

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    settings = {"controller_name": "<b>Clinic</b>", "chat_model": "m"}
    with closing(Site(folder, chat_url="http://127.0.0.1:9/secret-path", **settings)) as site:
        site.apply_policy((ROOT / "examples/policies/clinic.yaml").read_text())
        site.clinician = site.client("clinician")
        about = {"subjects": ["patient-4711"], "scope": "team"}
        site.note = site.clinician.remember("Takes metformin for her diabetes", **about)
        site.wish = site.clinician.remember("Send letters to ann@example.com", **about)
        for subject, allowed in (("patient-4711", True), ("newcomer", False)):
            choice = {"subject": subject, "purpose": "newsletter", "allowed": allowed}
            site.client("privacy-officer").call("POST /v1/consents", justification="form", **choice)
        yield site


def test_the_clinic_keeps_a_diagnosis_from_outreach_and_the_front_desk(clinic):
    seen = clinic.client("outreach").call("POST /v1/memories/list", subject="patient-4711")[
        "memories"
    ]
    assert [memory["id"] for memory in seen] == [clinic.wish.id]
    with pytest.raises(Denied, match="makes this memory restricted"):
        clinic.client("front-desk").remember("Has asthma", subjects=["patient-4711"])
    with pytest.raises(Invalid, match="topic union"):
        clinic.clinician.remember("Is a member of the trade union", subjects=["patient-4711"])


def test_the_record_has_the_policy_and_the_counts(clinic):
    record = clinic.admin.call("GET /v1/report")
    assert (record["people"], record["memories"]) == (2, 2)
    counted = {
        one["purpose"]: (one["agreed"], one["refused"], one["open_for"])
        for one in record["purposes"]
    }
    assert counted == {"memory": (0, 0, 2), "care": (0, 0, 2), "newsletter": (1, 1, 1)}
    assert [one["category"] for one in record["categories"] if one["memories"]] == ["health"]
    assert [one["type"] for one in record["token_types"] if one["memories"]] == ["EMAIL"]
    (outreach,) = [one for one in record["access"] if one["roles"] == ["outreach"]]
    assert (outreach["operations"], outreach["purposes"]) == (["read", "search"], ["newsletter"])
    assert outreach["cells"][0]["classifications"] == ["public", "internal"]
    assert {"rule": "scribe-drafts", "days": 30}.items() <= record["retention"]["rules"][0].items()
    assert [(one["name"], one["host"]) for one in record["recipients"]] == [
        ("chat_url", "127.0.0.1")
    ]
    assert "controller_contact" in record["notices"][0]
    assert not re.search("patient-4711|metformin|ann@|secret-path", str(record))
    with pytest.raises(Denied):
        clinic.clinician.call("GET /v1/report")


def test_the_command_prints_a_page_or_json(clinic, cli):
    page = str(clinic.admin.call("GET /v1/report", format="html"))
    assert "&lt;b&gt;Clinic" in page and "News and offers" in page
    assert "<h1>Record of processing</h1>" in cli("report", "--data", clinic.folder)[1]
    assert json.loads(cli("report", "--json", "--data", clinic.folder)[1])["memories"] == 2


def test_the_alerts_read_counters_that_follow_reveals_and_hidden_denials(clinic):
    registry = Metrics(clinic.pipeline).registry
    names = sorted(set(re.findall(r"memwarden_\w+", (ROOT / "deploy/alerts.yaml").read_text())))
    before = [registry.get_sample_value(name) for name in names]
    clinic.clinician.get(clinic.wish.id, reveal=True)
    for memory_id in (clinic.note.id, clinic.note.id, "0" * 32):
        with pytest.raises(NotFound):
            clinic.client("front-desk").get(memory_id)
    grown = [registry.get_sample_value(name) - was for name, was in zip(names, before, strict=True)]
    assert dict(zip(names, grown, strict=True)) == {
        "memwarden_denials_total": 2,
        "memwarden_revealed_memories_total": 1,
    }


def test_only_a_tenants_own_languages_are_in_its_record(site):
    acme, globex = Tenant(site, "acme"), Tenant(site, "globex")
    acme.trusted.remember("Likes green tea", subjects=["1001"])
    german = "Sie trinkt gern grünen Tee und möchte, dass wir sie nicht am Abend anrufen."
    globex.trusted.remember(german, subjects=["1001"])

    def notices(tenant):
        return " ".join(tenant.officer.call("GET /v1/report")["notices"])

    assert "other languages (de)" in notices(globex)
    assert "other languages" not in notices(acme) + notices(site)
