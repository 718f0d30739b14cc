import json
import re
import signal
import ssl
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256

from memwarden import Client
from memwarden.errors import Invalid, Unavailable
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.settings import Settings
from tests.support.gateway import CALL, STORED, Site, files_holding, server_process
from tests.support.servers import wait_until

PRIVATE = ("cust-zq81", "why-zq84", "Smith", "xylocarp")


def private_requests(url, key):
    with Client(url, key) as client:
        memory = client.remember(
            f"{CALL}, and a xylocarp", subjects=["cust-zq81"], justification="why-zq84"
        )
        client.get(memory.id, subject="cust-zq81", justification="why-zq84")
    headers = {
        "X-Request-Id": "cust-zq81",
        "tracestate": "who=cust-zq81",
        "traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01",
    }
    return httpx.get(f"{url}/v1/cust-zq81?why=why-zq84", headers=headers)


def test_a_first_start_to_a_graceful_end(tmp_path):
    folder, log = tmp_path / "my data", tmp_path / "server.log"
    with (
        log.open("w") as stderr,
        server_process(folder, stderr=stderr, env={"MEMWARDEN_DRAIN_SECONDS": "5"}) as (
            process,
            url,
        ),
    ):
        curl = wait_until(lambda: re.search("^curl .*", log.read_text(), re.MULTILINE))[0]
        assert (
            json.loads(subprocess.run(curl, shell=True, capture_output=True, check=True).stdout)[
                "text"
            ]
            == STORED
        )
        keys = folder / "starter-keys.env"
        assert {
            stat.S_IMODE(path.stat().st_mode)
            for path in (keys, *folder.glob("**/*.key"), *folder.glob("*.db"))
        } == {0o600}
        key = keys.read_text().split()[0].partition("=")[2]
        missed = private_requests(url, key)
        metrics = httpx.get(f"{url}/metrics").text
        assert 'memwarden_requests_total{action="remember",status="201"} 2.0' in metrics
        with Client(url, key) as client, ThreadPoolExecutor(1) as pool:
            in_flight = pool.submit(
                client.remember, "Nadia Ferris rang about a lamp. " * 500, subjects=["u1"]
            )
            wait_until(
                lambda: in_flight.done() or "in_flight 2.0" in httpx.get(f"{url}/metrics").text
            )
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: httpx.get(f"{url}/readyz").status_code == 503)
            assert in_flight.result().version == 1
        assert process.wait(60) == 0
    lines = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
    assert [
        (line["action"], line["status"])
        for line in lines
        if line["request_id"] == missed.headers["x-request-id"]
    ] == [("other", 404)]
    assert key not in log.read_text()
    assert (
        [word for word in PRIVATE if word in metrics + str(lines)]
        == files_holding(folder, *PRIVATE)
        == []
    )


def test_traces_reach_the_named_collector_and_hold_nothing_personal(tmp_path):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        site = Site(tmp_path, otlp_url=f"http://127.0.0.1:{collector.server_port}/v1/traces")
        with serving_in_background(site.pipeline) as url:
            private_requests(url, site.key("agent"))
        site.close()
        collector.shutdown()
    spans = b"".join(received)
    assert b"remember" in spans and b"\xab" * 16 in spans
    assert [word for word in PRIVATE if word.encode() in spans] == []


def test_tls(tmp_path):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1)
    )
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    certificate = tmp_path / "both.pem"
    certificate.write_bytes(
        builder.sign(key, SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    site = Site(tmp_path / "data", tls_cert_file=str(certificate), tls_key_file=str(certificate))
    with serving_in_background(site.pipeline) as url:
        with Client(
            url, site.key("agent"), verify=ssl.create_default_context(cafile=certificate)
        ) as client:
            assert url.startswith("https://") and client.remember(CALL, subjects=[]).text == STORED
        with (
            Client(url, site.key("agent")) as doubtful,
            pytest.raises(Unavailable, match="certificate"),
        ):
            doubtful.recall("x", subject=None)
    site.close()


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("max_result = 5", "Did you mean `max_results`"),
        ("port = 'eighty'", "MEMWARDEN_PORT"),
        ("host = ''", "MEMWARDEN_HOST"),
        ("port =", "not valid TOML"),
        ("trusted_proxies = '*'", "networks"),
        ("tls_cert_file = 'a.pem'", "go together"),
        (
            "[oidc_role_map]\nhost = ['agent']\noidc_subject_claim = 'sub'",
            "`oidc_subject_claim` stands below",
        ),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, toml, cause):
    (tmp_path / "memwarden.toml").write_text(toml)
    with pytest.raises(Invalid, match=cause):
        Settings.load(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_variables_override_a_file_that_was_saved_on_windows(tmp_path, monkeypatch, encoding):
    (tmp_path / "memwarden.toml").write_bytes("port = 1\r\nmax_results = 7\r\n".encode(encoding))
    monkeypatch.setenv("MEMWARDEN_PORT", "2")
    assert (Settings.load(tmp_path).port, Settings.load(tmp_path).max_results) == (2, 7)


def test_doctor_says_what_to_fix(site, cli, monkeypatch):
    def findings():
        code, out, _ = cli("doctor", "--data", site.folder, "--json")
        return code, " ".join(one["advice"] for one in json.loads(out)["findings"])

    assert findings()[0] == 0
    monkeypatch.setenv("MEMWARDEN_OPA_ULR", "x")
    monkeypatch.setenv("MEMWARDEN_NAME_MODEL", "/no/such/model")
    (site.folder / "keys" / "root-1.key").chmod(0o644)
    code, advice = findings()
    assert code == 1 and all(
        cause in advice for cause in ("MEMWARDEN_OPA_ULR", "/no/such/model", "chmod 600")
    )
    (site.folder / "keys" / "root-1.key").unlink()
    assert "root-1.key" in findings()[1]
