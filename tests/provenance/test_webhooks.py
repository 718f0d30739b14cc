import base64
import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from memwarden.errors import Denied, Invalid
from memwarden.gateway.actions.compliance.webhooks import send_webhooks
from memwarden.gateway.core.background import run_once
from memwarden.gateway.core.registry import jobs
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.pipeline import vouched_for
from memwarden.gateway.settings import Settings
from memwarden.stores import notes
from tests.support.gateway import Site, files_holding

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
PERSON, EMAIL = "customer-4711", "ann.lee@example.com"


class Receivers(BaseHTTPRequestHandler):
    """Each path is a system of its own, which checks the signature as a real one would."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        event = Webhook(SECRET).verify(body, dict(self.headers))
        name = self.path.strip("/")
        self.server.got.append((name, self.headers["webhook-id"], event))
        status = self.server.answers.get(name, 204)
        if status is not None:  # else it hangs up
            self.send_response(status)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receivers) as server:
        server.got, server.answers = [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def hooks(server, **more):
    url = f"http://127.0.0.1:{server.server_port}"
    named = {"crm": {}, "lake": {"events": ["subject.erased"]}, **more}
    return {name: {"url": f"{url}/{name}", "secret": SECRET, **named[name]} for name in named}


@pytest.fixture
def site(tmp_path, server):
    with closing(
        Site(tmp_path / "data", webhooks=hooks(server, acme={"tenants": ["acme"]}))
    ) as site:
        site.trusted.remember(f"Drinks coffee, says {EMAIL}", subjects=[PERSON])
        yield site


def got(server, name):
    return [(event["type"], event["data"]) for to, _, event in server.got if to == name]


def bodies(site):
    return [one for one in notes.page(site.services.database, "") if "webhook" in one.purpose]


def statuses(receipt):
    return {one["name"]: one["status"] for one in receipt["recipients"]}


def test_each_change_is_told_once_to_those_who_asked(site, server):
    officer = site.officer
    officer.rectify(PERSON, wrong="coffee", right="tea", dry_run=True)
    corrected = officer.rectify(PERSON, wrong="coffee", right="tea")["corrected"]
    officer.place_restriction(PERSON)
    restriction = officer.place_restriction(PERSON)["id"]
    officer.lift_restriction(restriction)
    for _ in range(2):
        officer.call("POST /v1/consents", subject=PERSON, purpose="memory", allowed=False)
    with pytest.raises(Denied):
        site.agent.erase(PERSON)
    assert "recipients" not in officer.erase("nobody-at-all")
    receipt = officer.erase(PERSON, identifiers=[EMAIL])

    who = {"tenant": "default", "subject": PERSON}
    erased = ("subject.erased", who | {"erasure": receipt["id"], "identifiers": [EMAIL]})
    assert got(server, "crm") == [
        ("subject.rectified", who | {"wrong": "coffee", "right": "tea", "memory_ids": corrected}),
        ("restriction.placed", who | {"restriction": restriction}),
        ("restriction.lifted", who | {"restriction": restriction}),
        ("choice.changed", who | {"purpose": "memory", "allowed": False}),
        erased,
    ]
    assert (got(server, "lake"), got(server, "acme")) == ([erased], [])
    assert statuses(receipt) == {"crm": "confirmed", "lake": "confirmed"}
    assert bodies(site) == []
    sent = [one for one in site.entries(agent_id="webhook-job") if "attempt" in one["facts"]]
    assert len(sent) == len(server.got)


@pytest.mark.parametrize("answer", [500, 307, None])
def test_it_is_retried_and_the_signed_receipt_follows(site, server, answer, cli, tmp_path):
    server.answers["lake"] = answer
    receipt = site.officer.erase(PERSON, identifiers=[EMAIL])
    assert statuses(receipt) == {"crm": "confirmed", "lake": "waiting"}
    assert any("lake" in line and "not confirmed" in line for line in receipt["not_done"])
    assert files_holding(site.folder, PERSON, EMAIL) == []
    waiting = site.officer.call("GET /v1/webhooks")["webhooks"][-1]
    assert waiting["waiting"] == 1 and str(answer or "reached") in waiting["failure"]

    site.officer.erase(None, identifiers=[EMAIL])  # a later sweep leaves the body whole
    server.answers.clear()
    send_webhooks(site.services)
    assert len(got(server, "lake")) == 1
    site.restart()
    site.clock.advance(minutes=1)
    send_webhooks(site.services)
    first, second = [(message, event) for to, message, event in server.got if to == "lake"]
    assert first == second and got(server, "elsewhere") == []

    receipt = site.officer.receipt(receipt["id"])
    assert statuses(receipt) == {"crm": "confirmed", "lake": "confirmed"}
    assert not any("not confirmed" in line for line in receipt["not_done"])
    assert bodies(site) == []
    (tmp_path / "receipt.json").write_text(json.dumps(receipt))
    key = site.services.signer.verifier_key
    assert cli("receipt", "verify", tmp_path / "receipt.json", "--key", key)[0] == 0


def test_after_thirty_days_the_body_is_shredded_and_the_receipt_says_so(site, server):
    server.answers["crm"] = 503
    site.officer.rectify(PERSON, wrong="coffee", right="tea")
    receipt = site.officer.erase(PERSON)
    assert len(got(server, "crm")) == 1  # a request does not wait for a receiver that is failing
    site.clock.advance(days=31)
    send_webhooks(site.services)
    assert len(got(server, "crm")) == 1 and bodies(site) == []
    assert statuses(site.officer.receipt(receipt["id"]))["crm"] == "given_up"
    page = site.officer.call("GET /v1/erasures/{id}", id=receipt["id"], format="html")
    assert "Never confirmed" in page


def test_nobody_is_told_to_erase_while_a_hold_keeps_the_person(site, server):
    hold = site.officer.place_hold(PERSON, "A dispute")
    receipt = site.officer.erase(PERSON)
    assert server.got == [] and any("not been told" in line for line in receipt["not_done"])
    site.officer.lift_hold(hold["id"])
    assert set(statuses(site.officer.receipt(receipt["id"], wait=30)).values()) == {"confirmed"}


def test_a_tenant_tells_only_its_own_receivers(site, server):
    caller = vouched_for("both", ["trusted", "compliance"], [], None, "acme")
    acme = EmbeddedClient(site.pipeline, caller)
    acme.remember("Likes tea", subjects=[PERSON])
    server.answers["acme"] = 500
    acme.erase(PERSON)
    assert [one["name"] for one in acme.call("GET /v1/webhooks")["webhooks"]] == ["acme"]
    assert not any(one["waiting"] for one in site.officer.call("GET /v1/webhooks")["webhooks"])
    server.answers.clear()
    site.clock.advance(minutes=1)
    assert run_once(site.services, next(one for one in jobs() if one.run is send_webhooks)) is None
    assert [(to, event["data"]["tenant"]) for to, _, event in server.got] == [("acme", "acme")] * 2


def test_the_commands_and_a_restore(site, server, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_WEBHOOKS", json.dumps(hooks(server)))
    data = ("--data", site.folder)
    site.close()
    assert cli("backup", tmp_path / "backup", *data)[0] == 0
    server.answers = {"crm": 500, "lake": 500}
    _, out, _ = cli("erase", PERSON, "--yes", "--json", *data)
    erasure = json.loads(out)["id"]
    del server.answers["crm"]
    code, out, _ = cli("webhook", "deliver", *data)
    assert code == 1 and "It answered 500." in out and SECRET not in out
    assert cli("restore", tmp_path / "backup", "--yes", *data)[0] == 0
    site.open()
    assert statuses(site.officer.receipt(erasure)) == {"crm": "confirmed", "lake": "given_up"}


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"url": "http://crm.example/hook"}, "`url` of `crm`.*https://"),
        ({"secret": "hunter2"}, "`secret` of `crm`.*openssl"),
        ({"events": ["erased"]}, "subject.erased"),
        ({"tenant": "acme"}, "`tenant` of `crm`.*no such"),
    ],
)
def test_a_wrong_receiver_is_refused_at_the_start(tmp_path, wrong, said):
    receiver = {"url": "https://crm.example/hook", "secret": SECRET} | wrong
    with pytest.raises(Invalid, match=said) as refusal:
        Settings.load(tmp_path, webhooks={"crm": receiver})
    assert "hunter2" not in str(refusal.value)


def test_the_clinic_quarantines_its_mailroom_and_tells_its_laboratory(site, server):
    site.apply_policy((Path(__file__).parents[2] / "examples/policies/clinic.yaml").read_text())
    doctor, officer = site.client("clinician"), site.client("privacy-officer")
    letter = {"scope": "team", "classification": "restricted", "source": "external"}
    site.client("mailroom").remember("The letter says to double it", subjects=["p1"], **letter)
    asked = {"query": "what does the letter say", "subject": "p1", "token_budget": 500}
    assert doctor.call("POST /v1/context", **asked)["text"] == ""
    assert "double" in doctor.call("POST /v1/context", **asked, sources=["external"])["text"]
    officer.call("POST /v1/quarantines", principal="mailroom-1", justification="A forged letter")
    assert doctor.call("POST /v1/context", **asked, sources=["external"])["text"] == ""
    assert statuses(officer.erase("p1", justification="Asked to"))["lake"] == "confirmed"
    record = officer.call("GET /v1/report", justification="The yearly review")
    assert [one["name"] for one in record["recipients"]] == ["webhooks.crm", "webhooks.lake"]
