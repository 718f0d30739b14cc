import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from memwarden import Client
from memwarden.gateway.settings import Settings
from tests.support.gateway import CALL, STORED
from tests.support.servers import ROOT, free_port, listening, program, running, wait_until

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "memwarden"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_compose_file_is_valid_and_keeps_the_owner_from_the_replicas():
    names = set(re.findall(r"\$\{(\w+):\?}", (DEPLOY / "compose.yaml").read_text()))
    command = [program("docker-compose"), "-f", DEPLOY / "compose.yaml", "config"]
    services = yaml.safe_load(
        output(*command, env=os.environ | {name: f"the-{name}" for name in names})
    )["services"]
    for replica in (services["gateway-1"], services["gateway-2"]):
        assert "the-OWNER_PASSWORD" not in str(replica)
        assert [port["host_ip"] for port in replica["ports"]] == ["127.0.0.1"]
    assert (
        subprocess.run(command, capture_output=True, check=False).returncode != 0
    )  # no default password


@pytest.mark.parametrize(
    "values",
    ["replicas=2", "autoscaling.enabled=false,secrets.tls=tls,settings.cache_bytes=900000000"],
)
def test_the_chart_is_valid(tmp_path, values):
    output(program("helm"), "lint", "--strict", CHART, "--set", values)
    rendered = tmp_path / "rendered.yaml"
    rendered.write_text(output(program("helm"), "template", "memwarden", CHART, "--set", values))
    output(Path(sys.executable).with_name("kubernetes-validate"), "--strict", rendered)
    kinds = {
        document["kind"]: document
        for document in yaml.safe_load_all(rendered.read_text())
        if document
    }
    assert {"Deployment", "Job", "Service", "PodDisruptionBudget", "NetworkPolicy"} <= kinds.keys()
    assert "Secret" not in kinds and "memwarden-owner" not in str(kinds["Deployment"])
    assert ("HorizontalPodAutoscaler" in kinds) != ("replicas" in kinds["Deployment"]["spec"])


def test_every_variable_in_deploy_is_a_setting():
    text = "".join(
        path.read_text() for path in DEPLOY.rglob("*") if path.is_file() and path.suffix != ".pyc"
    )
    assert {name.lower() for name in re.findall(r"MEMWARDEN_(\w+)", text)} - {
        "data",
        "cache",
    } <= set(Settings.model_fields)


def test_the_local_stack_serves_from_two_replicas_stops_whole_and_restores():
    path = os.pathsep.join(
        [
            *{str(Path(program(name)).parent) for name in ("initdb", "valkey-server", "opa")},
            os.environ["PATH"],
        ]
    )
    folder, ports = (
        Path(tempfile.mkdtemp(prefix="memwarden-stack-")),
        [free_port() for _ in range(5)],
    )
    folder.chmod(0o755)
    command = [sys.executable, DEPLOY / "local_stack.py", folder, "--ports", *ports]
    with running(command, ports[1], env=os.environ | {"PATH": path}, stderr=None):
        keys = dict(
            line.split("=") for line in (folder / "data" / "starter-keys.env").read_text().split()
        )
        one, two, officer = (
            Client(f"http://127.0.0.1:{port}", keys[f"MEMWARDEN_{role}_KEY"])
            for port, role in ((ports[0], "AGENT"), (ports[1], "AGENT"), (ports[0], "COMPLIANCE"))
        )
        with one, two, officer:
            one.remember(CALL, subjects=["u1"], kind="working", session="s")
            assert two.recall("who called?", subject="u1")[0].text == STORED
            one.remember("Prefers paper invoices", subjects=["u2"])
            output(
                sys.executable,
                "-m",
                "memwarden",
                "backup",
                folder / "backup",
                "--data",
                folder / "data",
            )
            one.remember("Came after the backup", subjects=["u2"])
            assert officer.erase("u1")["status"] == "erased"
            assert two.recall("who called?", subject="u1") == []
            assert officer.call("POST /v1/audit/verify")["ok"]
    wait_until(lambda: not any(map(listening, ports)))
    (answer := folder / "answer").write_text("y\n")
    command += ["--restore", folder / "backup"]
    with (
        answer.open() as yes,
        running(command, ports[0], env=os.environ | {"PATH": path}, stdin=yes, stderr=None),
        Client(f"http://127.0.0.1:{ports[0]}", keys["MEMWARDEN_AGENT_KEY"]) as agent,
    ):
        assert [one.text for one in agent.list_memories(subject="u2").memories] == [
            "Prefers paper invoices"
        ]
        assert agent.recall("who called?", subject="u1") == []
    assert not (folder / "data" / "memory.db").exists()
    shutil.rmtree(folder)


def test_the_chart_gives_lists_volumes_and_a_service_account(tmp_path, monkeypatch):
    values = {
        "settings": {"oidc_unbound_roles": ["compliance", "admin"], "kms_alias": "production"},
        "serviceAccountName": "memory",
        "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
        "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
    }
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    rendered = output(program("helm"), "template", "m", CHART, "-f", tmp_path / "values.yaml")
    for document in yaml.safe_load_all(rendered):
        if document and document["kind"] == "Deployment":
            pod = document["spec"]["template"]["spec"]
    container = pod["containers"][0]
    assert pod["serviceAccountName"] == "memory"
    assert values["extraVolumes"][0] in pod["volumes"]
    assert values["extraVolumeMounts"][0] in container["volumeMounts"]
    assert "MEMWARDEN_TRANSIT_URL" not in str(container["env"])
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], variable.get("value", ""))
    assert Settings.load(tmp_path).oidc_unbound_roles == ("compliance", "admin")
