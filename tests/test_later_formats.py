"""What a later release wrote is refused as that, and not taken for damage."""

import pytest

from memwarden.audit import verify_export
from memwarden.errors import Unavailable, VerificationFailed
from memwarden.gateway.pipeline import Pipeline
from memwarden.stores import record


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
