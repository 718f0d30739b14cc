import base64
import json

import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden.audit import Signer
from memwarden.errors import VerificationFailed
from memwarden.gateway.core.tables.retirements import RETIREMENTS
from memwarden.gateway.offline import verify_receipt
from tests.compliance.helpers import NAME, erase, hold, receipt, write
from tests.support.gateway import Site

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(exclude_categories=())),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(["signature", "log", "id", "\ud800", "x"]), inner)
    ),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("receipts"))
    write(site, "Share a flat", "oren", "petra")
    site.client("trusted").recall("flat", subject="oren")
    hold(site, "petra")
    receipts = erase(site, "oren", NAME), erase(site, "nobody")
    site.close()
    return receipts[0], site.services.signer.verifier_key, site.services.signer, receipts[1]


def edits(value):
    """Every copy of a JSON value with one thing changed, added or taken away."""
    if isinstance(value, dict):
        yield value | {"more": 1}
        for name, inner in value.items():
            yield {other: item for other, item in value.items() if other != name}
            yield from (value | {name: edited} for edited in edits(inner))
    elif isinstance(value, list):
        yield [*value, ""]
        for at, inner in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], edited, *value[at + 1 :]] for edited in edits(inner))
    else:
        yield value + " " if isinstance(value, str) else 1 + (value or 0)


def test_the_signature_verifies_with_standard_libraries_alone(signed):
    body, public = dict(signed[0]), base64.b64decode(signed[1].split("+", 2)[2])[1:]
    signature = base64.b64decode(body.pop("signature"))
    Ed25519PublicKey.from_public_bytes(public).verify(signature, rfc8785.dumps(body))
    assert verify_receipt(json.dumps(signed[0]), signed[1]) == signed[0]
    assert "oren" not in json.dumps(signed[0]).lower()


def test_any_change_fails(signed):
    good, key = signed[:2]
    spare_bits = good["signature"][:-3] + chr(ord(good["signature"][-3]) + 1) + "=="
    changed = [json.dumps(edited) for edited in (*edits(good), good | {"signature": spare_bits})]
    assert len(changed) > 100
    for document in (*changed, '{"status": "final", ' + json.dumps(good)[1:]):
        with pytest.raises(VerificationFailed):
            verify_receipt(document, key)
    with pytest.raises(VerificationFailed):
        verify_receipt(json.dumps(good), Signer("other", bytes(32)).verifier_key)


def test_even_the_signer_cannot_claim_what_the_log_does_not_say(signed):
    good, key, signer, other = signed
    stores = good["stores"] | {"episodic": {"count": 9, "method": "shredded"}}
    for change in (
        {"log": other["log"]},
        {"status": "erased"},
        {"stores": stores},
        {"log": []},
        {"format": 2},
    ):
        body = {name: value for name, value in (good | change).items() if name != "signature"}
        body["signature"] = base64.b64encode(signer.sign(rfc8785.dumps(body))).decode()
        with pytest.raises(VerificationFailed):
            verify_receipt(json.dumps(body), key)


@settings(max_examples=300)
@given(data=st.data())
def test_fuzzed_input_is_refused_or_is_the_same_receipt(signed, data):
    good, key = signed[:2]
    text = json.dumps(good).encode()
    at, junk = data.draw(st.integers(0, len(text))), data.draw(st.binary(max_size=4))
    value, name = data.draw(JSON), data.draw(st.sampled_from(sorted(good)))
    whole = [json.dumps(value), json.dumps(good | {name: value}), b"[" * at * 9, b"9" * at * 2]
    for document in (junk, text[:at], text[:at] + junk + text[at + 1 :], *whole):
        try:
            assert verify_receipt(document, key) == good
        except VerificationFailed as failure:
            assert len(str(failure)) < 400


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_needs_no_data_folder(signed, cli, tmp_path, encoding):
    file = tmp_path / "receipt.json"
    for document, code in ((signed[0], 0), (signed[0] | {"status": "final"}, 1)):
        file.write_text(json.dumps(document, indent=1, sort_keys=True), encoding, newline="\r\n")
        assert (
            cli("receipt", "verify", file, "--key", signed[1], "--data", tmp_path / "none")[0]
            == code
        )


def test_a_receipt_becomes_final_and_then_leaves_the_list(site):
    def listed(**fields):
        return site.officer.call("GET /v1/erasures", **fields)

    write(site, "Likes tea", "oren")
    running = erase(site, "oren", wait=0)
    done, typo = receipt(site, running, wait=30), erase(site, "oran")
    assert [(one["id"], one["memories"]) for one in listed()["erasures"]] == [(done["id"], 1)]
    first = listed(all=True, limit=1)
    second = listed(all=True, limit=1, cursor=first["next_cursor"])
    assert [page["erasures"][0]["id"] for page in (first, second)] == [typo["id"], done["id"]]
    assert second["next_cursor"] is None
    retired = RETIREMENTS.insert().values(oldest_kept=done["root_epoch"] + 1, retired_at=0)
    site.services.database.write(lambda tx: tx.run(retired))
    receipts = [running, done, receipt(site, done), typo]
    statuses = [
        verify_receipt(json.dumps(one), site.services.signer.verifier_key)["status"]
        for one in receipts
    ]
    assert statuses == ["running", "erased", "final", "not_found"]
    assert listed()["erasures"] == []


def test_the_page_has_the_receipt_and_no_markup_from_users(site):
    write(site, "Likes tea", "oren", scope="team")
    site.client("agent", name="<img src=x>").recall("tea", subject="oren")
    done = erase(site, "oren")
    page = receipt(site, done, format="html")
    assert all(
        part in page
        for part in (done["id"], done["signature"], "&lt;img src=x&gt;", "Audit entries stay")
    )
    assert "<img" not in page
