"""What a later release wrote is refused as that, and not taken for damage."""

import base64
import json
from contextlib import closing, contextmanager

import pytest

from memwarden.audit import bundles, verify_export
from memwarden.errors import Unavailable, VerificationFailed
from memwarden.gateway.actions.admin import tenant_erasure
from memwarden.gateway.actions.compliance import erasure_state, receipts, webhooks
from memwarden.gateway.actions.memories import sessions
from memwarden.gateway.core import choices
from memwarden.gateway.integrations import _serialized
from memwarden.gateway.offline import verify_receipt
from memwarden.gateway.pipeline import Pipeline
from memwarden.keyvault.custody import FileCustody
from memwarden.keyvault.kms import KmsCustody
from memwarden.stores import record
from tests.audit.support import entry
from tests.support.endpoint import answering
from tests.support.gateway import Site


def test_a_record_is_not_left_out_of_a_search(site, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(record, "_FORMAT", b"\x02")
        site.trusted.remember("Likes tea", subjects=["u1"])
    site.restart()
    with pytest.raises(Unavailable, match="later release"):
        site.trusted.recall("tea", subject="u1")


def test_a_key_file(tmp_path):
    Pipeline(tmp_path, create=True).close()
    key = tmp_path / "keys" / "root-1.key"
    key.write_bytes(key.read_bytes().replace(b"-v1 ", b"-v2 "))
    with pytest.raises(Unavailable, match="later release"):
        Pipeline(tmp_path)


def test_an_audit_entry():
    with pytest.raises(VerificationFailed, match="later release"):
        verify_export([b'{"v":2,"index":0}\n'])


@contextmanager
def next_format_of(module):
    with pytest.MonkeyPatch.context() as later:
        later.setattr(module, "FORMAT", module.FORMAT + 1)
        yield later


def test_a_session(site):
    talk = site.trusted.conversation(subject="u1", session="chat")
    with next_format_of(sessions):
        redacted = talk.redact("ann@example.org")
    with pytest.raises(Unavailable, match="later release"):
        talk.reveal(redacted)


def test_a_choice_is_not_taken_for_none(site):
    with next_format_of(choices):
        site.officer.call("POST /v1/consents", subject="u1", purpose="memory", allowed=False)
    site.restart()
    with pytest.raises(Unavailable, match="later release"):
        site.trusted.remember("Likes tea", subjects=["u1"])


def test_a_waiting_webhook(tmp_path):
    secret = "whsec_" + base64.b64encode(bytes(32)).decode()
    with answering(lambda *_: (500, {})) as url:
        receivers = {"crm": {"url": url, "secret": secret}}
        with closing(Site(tmp_path, webhooks=receivers)) as site:
            with next_format_of(webhooks):
                site.officer.call(
                    "POST /v1/consents", subject="u1", purpose="memory", allowed=False
                )
            with pytest.raises(Unavailable, match="later release"):
                site.officer.call("POST /v1/webhooks/deliver")


def test_an_erasure_and_its_receipt(site):
    site.trusted.remember("Likes tea", subjects=["u1"])
    key = site.officer.call("GET /v1/audit/key")["key"]
    with next_format_of(erasure_state), next_format_of(receipts):
        receipt = site.officer.erase("u1")
    with pytest.raises(VerificationFailed, match="later format"):
        verify_receipt(json.dumps(receipt), key)
    with pytest.raises(Unavailable, match="later release"):
        site.officer.call("GET /v1/erasures/{id}", id=receipt["id"])


def test_an_unfinished_erasure_of_a_tenant_is_not_signed(site):
    site.key("agent", tenant="acme")
    with next_format_of(tenant_erasure) as later:
        later.setattr(tenant_erasure, "_finish", lambda *_: {})  # as if it crashed there
        site.operator.call("POST /v1/tenants/erase", tenant="acme")
    with pytest.raises(Unavailable, match="later release"):
        site.operator.call("POST /v1/tenants/erase", tenant="acme")


def test_a_packed_log_is_not_read_as_without_matches(site):
    log = site.services.log
    with next_format_of(bundles):
        entries = [entry(number) for number in range(300)]
        site.services.database.write(lambda tx: [log.append(tx, one) for one in entries])
        assert site.entries(agent_id="support-bot")
    with pytest.raises(VerificationFailed, match="later release"):
        site.entries(agent_id="nobody")


def test_a_frameworks_checkpoint(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(_serialized, "_VERSION", b"2")
        saved = _serialized.to_entry(("bytes", b"state"))
    with pytest.raises(Unavailable, match="later release"):
        _serialized.from_entry(saved)


def test_a_root_key_under_kms(tmp_path):
    with pytest.raises(Unavailable, match="later release"):
        KmsCustody(FileCustody(tmp_path), "name").load(1, "kms:v2:AAAA")
