"""AWS KMS, as moto imitates it on loopback."""

import uuid
from contextlib import closing

import boto3
import pytest
from moto.kms.models import kms_backends
from moto.server import ThreadedMotoServer

from memwarden.errors import Conflict, Invalid, Unavailable
from memwarden.keyvault import epochs
from tests.custody import support as s
from tests.support.gateway import Site
from tests.support.kms import REGION, use_kms_at
from tests.support.servers import free_port


@pytest.fixture(scope="module")
def endpoint():
    port = free_port()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{port}"
    server.stop()


@pytest.fixture
def kms(endpoint, monkeypatch, tmp_path):
    use_kms_at(endpoint, monkeypatch, tmp_path)
    return boto3.session.Session().client("kms")


@pytest.fixture
def alias():
    return uuid.uuid4().hex


def key_of(kms, alias, epoch):
    return kms.describe_key(KeyId=f"alias/{alias}/epoch-{epoch}")["KeyMetadata"]


def let_the_week_pass(kms, alias, epoch):
    key_id = key_of(kms, alias, epoch)["KeyId"]
    kms.delete_alias(AliasName=f"alias/{alias}/epoch-{epoch}")
    del kms_backends["123456789012"][REGION].keys[key_id]


def test_an_erasure_is_final_only_once_kms_has_deleted_the_old_key(kms, alias, tmp_path):
    with closing(Site(tmp_path / "data", kms_alias=alias)) as site:
        ids = s.populate(site)
        erasure = s.erase_and_delete(site, ids)
        with pytest.raises(Conflict, match="no erasure is final yet"):
            s.retire(site)
        assert key_of(kms, alias, 1)["KeyState"] == "PendingDeletion"
        assert key_of(kms, alias, 2)["KeyState"] == "Enabled"
        assert s.receipt(site, erasure)["status"] == "erased"
        site.restart()
        with pytest.raises(Conflict, match="no erasure is final yet"):
            site.admin.call("POST /v1/vault/retire")

        let_the_week_pass(kms, alias, 1)
        assert site.admin.call("POST /v1/vault/retire")["custody"] == "kms"
        assert s.receipt(site, erasure)["status"] == "final"
        assert s.texts(site, ids) == s.SURVIVORS
    assert not list(tmp_path.rglob("*.key"))


def test_a_rotation_takes_an_installation_from_files_to_kms(kms, alias, tmp_path):
    with closing(Site(tmp_path / "data")) as site:
        memory = site.agent.remember("Prefers tea", subjects=["u1"])
        verifier_key = site.services.signer.verifier_key
        site.settings = {"kms_alias": alias}
        site.restart()
        s.retire(site)
        (site.folder / "keys" / "signing.key").unlink()
        site.restart()
        assert site.agent.get(memory.id).text == "Prefers tea"
        assert site.services.signer.verifier_key == verifier_key
    with pytest.raises(Unavailable, match="MEMWARDEN_KMS_ALIAS"):
        Site(tmp_path / "data")


def test_two_installations_cannot_share_a_name(kms, alias, tmp_path):
    Site(tmp_path / "one", kms_alias=alias).close()
    with pytest.raises(Unavailable, match="Choose another `kms_alias`"):
        Site(tmp_path / "two", kms_alias=alias)
    with pytest.raises(Invalid, match="not in both"):
        transit = {"transit_url": "http://127.0.0.1:1", "transit_token": "t", "transit_key": "k"}
        Site(tmp_path / "two", kms_alias=alias, **transit)


def test_readiness_fails_while_a_restart_would(kms, alias, tmp_path, monkeypatch):
    monkeypatch.setattr(epochs, "CHECK_SECONDS", 0)
    with closing(Site(tmp_path / "data", kms_alias=alias)) as site:
        site.pipeline.check_ready()
        let_the_week_pass(kms, alias, 1)
        with pytest.raises(Unavailable, match="AWS KMS did not unwrap"):
            site.pipeline.check_ready()
        assert site.agent.remember("Still served", subjects=[]).text == "Still served"
    with pytest.raises(Unavailable, match="AWS KMS did not unwrap"):
        Site(tmp_path / "data", kms_alias=alias)
