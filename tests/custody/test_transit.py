import os
import uuid
from contextlib import closing

import hvac
import pytest
from hvac.exceptions import InvalidRequest

from memwarden.errors import Invalid, Unavailable
from tests.custody import support as s
from tests.support.gateway import Site
from tests.support.servers import free_port, program, running, wait_until

# The policy in docs/keys.md.
POLICY = """
path "transit/keys/KEY" { capabilities = ["read", "create", "update"] }
path "transit/keys/KEY/+" { capabilities = ["update"] }
path "transit/datakey/plaintext/KEY" { capabilities = ["update"] }
path "transit/decrypt/KEY" { capabilities = ["update"] }
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    port, home = free_port(), str(tmp_path_factory.mktemp("vault-home"))
    command = [
        program("vault"),
        "server",
        "-dev",
        "-dev-no-store-token",
        "-dev-root-token-id=test-root",
    ]
    with running(
        [*command, f"-dev-listen-address=127.0.0.1:{port}"],
        port,
        env={"HOME": home, "PATH": os.defpath},
    ):
        client = hvac.Client(f"http://127.0.0.1:{port}", "test-root")
        with closing(client.adapter):
            wait_until(lambda: not client.sys.is_sealed() and client.is_authenticated())
            client.sys.enable_secrets_engine("transit")
            yield client


@pytest.fixture
def transit(server):
    key = f"key-{uuid.uuid4().hex}"
    server.sys.create_or_update_policy(key, POLICY.replace("KEY", key))
    token = server.auth.token.create(policies=[key])["auth"]["client_token"]
    return {"transit_url": server.url, "transit_token": token, "transit_key": key}


def test_replicas_need_no_key_file_and_a_retirement_cannot_be_undone(
    server, transit, urls, tmp_path
):
    engine, key = server.secrets.transit, transit["transit_key"]
    with closing(Site(tmp_path / "one", **urls, **transit)) as site:
        ids, old_ticket = s.populate(site), site.services.vault.epochs.describe()[0]["ticket"]
        erasure = s.erase_and_delete(site, ids)
        assert engine.decrypt_data(key, old_ticket)["data"]["plaintext"]
        with closing(Site(tmp_path / "two", **urls, **transit)) as replica:
            newest = s.retire(site)
            assert (s.texts(replica, ids), s.receipt(replica, erasure)["status"]) == (
                s.SURVIVORS,
                "final",
            )
            assert replica.services.signer.verifier_key == site.services.signer.verifier_key
        with pytest.raises(InvalidRequest):
            engine.update_key_configuration(key, min_decryption_version=1)
        with pytest.raises(InvalidRequest):
            engine.decrypt_data(key, old_ticket)
        assert site.admin.call("POST /v1/vault/retire")["custody"] == "transit"  # safe to repeat
        s.restore_site(site, newest)
        assert (s.texts(site, ids), s.receipt(site, erasure)["status"]) == (s.SURVIVORS, "final")
    assert not list(tmp_path.rglob("*.key"))


def test_a_rotation_takes_an_installation_from_files_to_transit(site, transit):
    ids, verifier_key = s.populate(site), site.services.signer.verifier_key
    s.erase_and_delete(site, ids)
    site.settings = transit
    site.restart()
    s.retire(site)
    assert [path.name for path in (site.folder / "keys").glob("*.key")] == ["signing.key"]
    (site.folder / "keys" / "signing.key").unlink()
    site.restart()
    assert (s.texts(site, ids), site.services.signer.verifier_key) == (s.SURVIVORS, verifier_key)
    with pytest.raises(Unavailable, match="MEMWARDEN_TRANSIT_URL"):
        Site(site.folder)


def test_a_wrong_token_address_or_key_stops_the_start_and_makes_no_new_key(
    server, transit, tmp_path
):
    engine, key = server.secrets.transit, transit["transit_key"]
    Site(tmp_path, **transit).close()
    for wrong, message in [
        ({"transit_token": "not-the-token"}, "MEMWARDEN_TRANSIT_TOKEN"),
        ({"transit_url": f"http://127.0.0.1:{free_port()}"}, "the server is up"),
        ({"transit_token": "test-root", "transit_mount": "elsewhere"}, "MEMWARDEN_TRANSIT_MOUNT"),
    ]:
        with pytest.raises(Unavailable, match=message) as failure:
            Site(tmp_path, **transit | wrong)
        assert (transit | wrong)["transit_token"] not in str(failure.value)
    with pytest.raises(Invalid, match="go together"):
        Site(tmp_path, transit_url=server.url)
    engine.update_key_configuration(key, deletion_allowed=True)
    engine.delete_key(key)
    with pytest.raises(Unavailable, match="not the one"):
        Site(tmp_path, **transit)
    assert server.read(f"transit/keys/{key}") is None


def test_a_key_that_can_be_exported_is_refused(server, transit, tmp_path):
    server.secrets.transit.create_key(transit["transit_key"], exportable=True)
    with pytest.raises(Unavailable, match="can be exported"):
        Site(tmp_path, **transit)
