import os
import time
import uuid
from contextlib import closing

import hvac
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from hvac.exceptions import InvalidRequest

from memwarden.errors import Invalid, Unavailable
from memwarden.keyvault import epochs, transit_login
from tests.custody import support as s
from tests.support.endpoint import answering
from tests.support.gateway import Site
from tests.support.servers import free_port, program, running, wait_until

# The policy in docs/operating.md.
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


@pytest.fixture
def always_check(monkeypatch):
    monkeypatch.setattr(epochs, "CHECK_SECONDS", 0)


def without_token(transit):
    return {"transit_url": transit["transit_url"], "transit_key": transit["transit_key"]}


def token_of(site):
    return site.services.vault.epochs._custody._login._token


def test_a_token_is_renewed_and_its_end_fails_readiness(server, transit, tmp_path, always_check):
    made = server.auth.token.create(policies=[transit["transit_key"]], ttl="1h")
    token = made["auth"]["client_token"]
    with closing(Site(tmp_path, **transit | {"transit_token": token})) as site:
        ends = server.auth.token.lookup(token)["data"]["expire_time"]
        site.pipeline.check_ready()
        assert server.auth.token.lookup(token)["data"]["expire_time"] == ends
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(transit_login, "monotonic", lambda: time.monotonic() + 1801)
            site.pipeline.check_ready()
        assert server.auth.token.lookup(token)["data"]["expire_time"] > ends

        server.auth.token.revoke(token)
        with pytest.raises(Unavailable, match="Forbidden"):
            site.pipeline.check_ready()


def test_a_token_file_is_read_again_when_its_token_ends(server, transit, tmp_path, always_check):
    file = tmp_path / "token"
    file.write_text(transit["transit_token"] + "\n")
    settings = without_token(transit) | {"transit_token_file": str(file)}
    with closing(Site(tmp_path / "data", **settings)) as site:
        server.auth.token.revoke(transit["transit_token"])
        with pytest.raises(Unavailable, match="Forbidden"):
            site.pipeline.check_ready()
        made = server.auth.token.create(policies=[transit["transit_key"]])
        file.write_text(made["auth"]["client_token"])
        site.pipeline.check_ready()
    file.unlink()
    with pytest.raises(Unavailable, match="Cannot read the token file"):
        Site(tmp_path / "data", **settings)


def test_an_approle_logs_in_again_when_its_token_ends(server, transit, tmp_path, always_check):
    key = transit["transit_key"]
    server.sys.enable_auth_method("approle")
    server.auth.approle.create_or_update_approle(key, token_policies=[key], token_ttl="1h")
    settings = without_token(transit) | {
        "transit_role_id": server.auth.approle.read_role_id(key)["data"]["role_id"],
        "transit_secret_id": server.auth.approle.generate_secret_id(key)["data"]["secret_id"],
    }
    with closing(Site(tmp_path, **settings)) as site:
        first = token_of(site)
        server.auth.token.revoke(first)
        site.pipeline.check_ready()
        assert token_of(site) != first
    with pytest.raises(Unavailable, match="did not accept the login"):
        Site(tmp_path, **settings | {"transit_secret_id": "wrong"})
    with pytest.raises(Invalid, match="only one way"):
        Site(tmp_path, **transit | settings)


def test_a_pod_logs_in_with_its_service_account(server, transit, tmp_path):
    key = transit["transit_key"]
    account = {"namespace": "memory", "serviceaccount": {"name": "gateway", "uid": "1"}}
    signing_key = rsa.generate_private_key(65537, 2048)
    file = tmp_path / "jwt"
    file.write_text(jwt.encode({"kubernetes.io": account}, signing_key, "RS256"))

    def token_review(method, path, body):
        user = {"username": "system:serviceaccount:memory:gateway", "uid": "1"}
        is_ours = body["spec"]["token"] == file.read_text()
        return 201, {"status": {"authenticated": is_ours, "user": user}}

    with answering(token_review) as api_server:
        server.sys.enable_auth_method("kubernetes", path="cluster")
        config = {"kubernetes_host": api_server, "disable_local_ca_jwt": True}
        server.write_data("auth/cluster/config", data=config)
        server.auth.kubernetes.create_role(
            "gateway", ["gateway"], ["memory"], policies=[key], mount_point="cluster"
        )
        settings = without_token(transit) | {
            "transit_kubernetes_role": "gateway",
            "transit_kubernetes_token_file": str(file),
            "transit_auth_mount": "cluster",
        }
        with closing(Site(tmp_path / "data", **settings)) as site:
            assert site.admin.call("GET /v1/vault")["custody"] == "transit"
        with pytest.raises(Unavailable, match="did not accept the login"):
            Site(tmp_path / "data", **settings | {"transit_kubernetes_role": "other"})
