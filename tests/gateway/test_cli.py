import json
import subprocess
import sys

import pytest

from memwarden.gateway.actions.memories.requests import Write
from memwarden.gateway.doors.cli.files.memories import _LAYOUT
from memwarden.gateway.integrations.mem0 import Memory as Mem0
from tests.support.gateway import CALL, STORED
from tests.support.servers import public_data


@pytest.fixture
def run(site, cli):
    site.key("trusted")
    return lambda *arguments, **options: cli(*arguments, "--data", site.folder, **options)


def everything(site, subject):
    return site.trusted.call("POST /v1/memories/list", subject=subject, reveal=True)["memories"]


def test_the_demo_tells_the_whole_story_and_touches_no_real_database(cli, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_DATABASE_URL", "not a database")
    code, out, _ = cli("demo")
    assert code == 0 and STORED in out and out.count("✓") == 11


def test_init_is_safe_to_repeat_and_nothing_else_makes_a_folder_by_mistake(cli, tmp_path):
    code, _, err = cli("erase", "u1", "--yes", "--data", tmp_path / "typo")
    assert (code, "memwarden init" in err, (tmp_path / "typo").exists()) == (1, True, False)
    assert "copy" in cli("init", "--data", tmp_path / "new")[2]
    key = (tmp_path / "new" / "keys" / "root-1.key").read_bytes()
    assert json.loads(cli("--data", tmp_path / "new", "init", "--json")[1])["created"] is False
    assert (tmp_path / "new" / "keys" / "root-1.key").read_bytes() == key


@pytest.mark.parametrize("arguments", [(), ("audit",), ("erase",), ("nonsense",), ("import", "x")])
def test_a_wrong_call_exits_with_2(cli, arguments):
    code, out, err = cli(*arguments)
    assert (code, out, bool(err)) == (2, "", True)


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from memwarden.gateway.doors.cli import build_parser; build_parser(); "
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {"numpy", "sqlalchemy", "pydantic", "httpx", "cryptography"}.isdisjoint(loaded)


def test_the_log_is_checked_against_a_checkpoint_with_and_without_the_database(
    site, run, cli, tmp_path
):
    site.agent.remember(CALL, subjects=["u1"], justification="=cmd() \x1b[2J")
    checkpoint, export = tmp_path / "checkpoint", tmp_path / "export"
    checkpoint.write_text(run("audit", "checkpoint")[1], encoding="utf-8")
    lines = run("audit", "export")[1].splitlines(keepends=True)
    assert run("audit", "verify", "--checkpoint", checkpoint)[0] == 0
    assert (
        "indexes" in run("audit", "verify")[1]
        and "indexes" not in run("audit", "verify", "--indexes")[1]
    )
    offline = (
        "audit",
        "verify",
        "--export",
        export,
        "--checkpoint",
        checkpoint,
        "--key",
        run("audit", "key")[1],
    )
    for content, code in ((lines, 0), (lines[:1], 1), ([lines[1], lines[0], *lines[2:]], 1)):
        export.write_text("".join(content))
        assert cli(*offline)[0] == code
    table = run("audit", "log", "--subject", "u1", "--operation", "write")[1]
    assert "agent-1" in table and "\x1b" not in table
    assert "'=cmd()" in run("audit", "export", "--format", "csv", "--principal", "agent-1")[1]
    assert json.loads(run("audit", "prove", "1")[1])["leaf"] == lines[1].strip()


def test_erase_asks_first_and_prints_a_receipt_that_verifies(site, run, cli, tmp_path):
    site.trusted.remember(CALL, subjects=["u1"])
    assert run("erase", "u1", stdin="")[0] == 1
    assert everything(site, "u1")
    code, out, err = run("erase", "u1", stdin="y\n")
    assert (code, json.loads(out)["status"], "episodic" in err) == (0, "erased", True)
    receipt, key = tmp_path / "receipt.json", run("audit", "key")[1]
    for text, code in ((out, 0), (out.replace('"erased"', '"final"'), 1)):
        receipt.write_text(text)
        assert cli("receipt", "verify", receipt, "--key", key)[0] == code
    assert run("erase", "u1", "--yes")[0] == 1


def test_redact_needs_no_data_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("redact", stdin=f"{CALL}\r\n".encode("utf-16"))[:2] == (0, f"{STORED}\r\n")
    code, out, err = cli(
        "redact", "--jsonl", stdin=f'{json.dumps({"text": CALL})}\nQuokka\n{{"text": ""}}\n'
    )
    first, bad, empty = map(json.loads, out.splitlines())
    assert (first["text"], first["spans"][0]) == (STORED, {"start": 0, "end": 10, "type": "PERSON"})
    assert (code, bad["line"], empty) == (1, 2, {"text": "", "spans": []})
    assert "line 2" in err and "Quokka" not in err + out and not list(tmp_path.iterdir())


def test_import_reports_bad_rows_and_adds_only_what_is_missing(site, run, tmp_path):
    file = tmp_path / "notes.csv"
    rows = [
        "Notes",
        "Text;Subject;Scope;Occurred At",
        "Zoë likes tea;u1;;25.03.2026",
        "Likes cake;u1;Quokka;",
    ]
    file.write_bytes("\r\n".join([*rows, ";;;", "Likes jam;u1;Team;03/04/2026"]).encode("cp1252"))

    def imported(*flags):
        code, out, err = run("import", file, "--as", "trusted-1", "--json", *flags)
        tally = json.loads(out)
        assert "Quokka" not in err + out and all(
            f"line {error['line']}:" in err for error in tally["errors"]
        )
        return (
            code,
            tally["imported"],
            tally["already_there"],
            sorted(error["line"] for error in tally["errors"]),
        )

    assert imported("--dry-run") == (1, 1, 0, [4, 6])
    assert everything(site, "u1") == []
    assert imported() == (1, 1, 0, [4, 6])
    assert imported("--date-order", "dmy") == (1, 1, 1, [4])
    assert [(one["text"], one["occurred_at"][:10]) for one in everything(site, "u1")] == [
        ("Zoë likes tea", "2026-03-25"),
        ("Likes jam", "2026-04-03"),
    ]
    assert run("import", file, "--as", "nobody")[0] == 1


def test_an_export_imported_twice_gives_exactly_the_same_memories(site, run, tmp_path):
    sources = ("user", "verified_tool", "model_summary")
    site.trusted.remember_batch(
        {
            "text": f"Nadia Ferris ordered part {n}",
            "subjects": ["u1"],
            "source": sources[n % 3],
            "metadata": {"n": n},
        }
        | {
            "occurred_at": f"2019-01-{n + 1:02}T08:00:00Z",
            "expires_at": "2099-01-01T00:00:00Z",
            "importance": n / 30,
        }
        for n in range(30)
    )
    before, file = everything(site, "u1"), tmp_path / "export.json"
    file.write_text(json.dumps(site.officer.call("POST /v1/exports", subject="u1")))
    site.officer.erase("u1")
    assert [
        json.loads(run("import", file, "--as", "trusted-1", "--json")[1])["imported"]
        for _ in range(2)
    ] == [30, 0]
    new = {"id", "created_at", "updated_at"}
    assert [{k: v for k, v in one.items() if k not in new} for one in everything(site, "u1")] == [
        {k: v for k, v in one.items() if k not in new} for one in before
    ]


def test_a_mem0_export_is_imported(site, run):
    assert run("import", public_data("mem0_export.json"), "--as", "trusted-1")[0] == 0
    assert len(site.trusted.list_memories(subject="cust-b").memories) == 3


def test_a_mem0_row_keeps_its_id_and_time_and_is_said_to_be_private(site, run):
    old_id, created_at = "0b9e2c1a-7f3d-4c58-9a61-2d4e8f0b7c35", "2025-01-05T05:13:26Z"

    def imported(text):
        row = {"id": old_id, "memory": text, "user_id": "u1", "created_at": created_at}
        return run("import", "-", "--as", "trusted-1", stdin=json.dumps({"results": [row]}))

    assert "Only trusted-1 can read" in imported("Likes tea")[2]
    assert "1 already there" in imported("Likes tea")[1]
    assert "Imported 1" in imported("Likes jam")[1]
    assert "1 already there" in imported("Likes jam")[1]
    (moved,) = Mem0(site.trusted).get_all(filters={"user_id": "u1"})["results"]
    assert (moved["id"], moved["created_at"]) == (old_id, created_at)
    assert [one["new_memory"] for one in Mem0(site.trusted).history(old_id)] == [
        "Likes tea",
        "Likes jam",
    ]


def test_every_stored_field_of_a_write_can_be_imported():
    about_the_request = {"resolve_tokens", "idempotency_key", "if_version", "token_budget"}
    assert set(Write.model_fields) - about_the_request <= set(_LAYOUT.fields)


def test_redact_as_json_reads_the_whole_text_or_refuses_it(cli):
    filler = "and so on.\n" * 7000
    assert json.loads(cli("redact", "--json", stdin=filler + CALL)[1])["text"] == filler + STORED
    assert cli("redact", "--json", stdin=filler * 4)[:2] == (1, "")


def test_a_row_that_was_saved_another_way_is_already_there(site, run):
    def imported(content):
        tally = json.loads(run("import", "-", "--as", "trusted-1", "--json", stdin=content)[1])
        return tally["imported"], tally["already_there"], tally["failed"]

    assert imported('{"text": "Likes café", "subjects": ["u1"], "metadata": {"cups": 2}}') == (
        1,
        0,
        0,
    )
    assert imported("text,subject,metadata.cups\nLikes\xa0cafe\u0301,u1,2\nLikes jam,u1,\n") == (
        1,
        1,
        0,
    )
    assert len(everything(site, "u1")) == 2


def test_proofs_are_checked_without_the_database(site, run, cli, tmp_path):
    def verify(proof, *flags):
        return cli(
            "audit",
            "verify",
            "--proof",
            "-",
            "--key",
            key,
            *flags,
            stdin=json.dumps(proof).encode("utf-16"),
        )

    site.agent.remember(CALL, subjects=["u1"])
    key, earlier, later = run("audit", "key")[1], tmp_path / "earlier", tmp_path / "later"
    for file in (earlier, later):
        file.write_text(run("audit", "checkpoint")[1], encoding="utf-8")
    size = int(earlier.read_text(encoding="utf-8").splitlines()[1])
    entry, growth = (
        json.loads(run("audit", "prove", *which)[1]) for which in (["1"], ["--from-size", size])
    )
    assert json.loads(verify(entry, "--json")[1])["entry"] == json.loads(entry["leaf"])
    code, out, _ = verify(growth, "--checkpoint", earlier)
    assert code == 0 and f"only grown from {size} " in out
    for proof, *flags in (
        [entry | {"leaf": entry["leaf"].replace("agent-1", "agent-2")}],
        [entry | {"index": 0}],
        [entry, "--checkpoint", earlier],
        [growth],
        [growth, "--checkpoint", later],
        [growth | {"proof": ["00" * 32 for _ in growth["proof"]]}, "--checkpoint", earlier],
        [growth | {"checkpoint": None}, "--checkpoint", earlier],
        [["proof"]],
    ):
        assert verify(proof, *flags)[0] == 1
    assert cli("audit", "verify", "--proof", earlier)[0] == 2


@pytest.mark.parametrize("call", ["audit verify --checkpoint", "redact --policy", "init --data"])
def test_an_unset_shell_variable_does_not_pass_for_a_flag_that_was_left_out(
    cli, call, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    code, _, err = cli(*call.split(), "")
    assert (code, "it is empty" in err) == (2, True)


def test_an_access_request_that_matches_nobody_is_no_success_as_a_page_either(site, run):
    site.trusted.remember("Likes tea", subjects=["u1"])
    for subject, expected in (("u1", 0), ("typo", 1)):
        request = json.loads(run("request", "add", "access", subject, "--json")[1])
        code, _, err = run("request", "fulfil", request["id"], "--html")
        assert (code, "stays open" in err) == (expected, bool(expected))


def test_requests_from_standard_input_are_not_registered_when_nothing_can_be_asked(site, run):
    assert run("request", "import", "-", "--fulfil", stdin="type,subject\nerasure,u1\n")[0] == 2
    assert site.officer.call("GET /v1/requests")["requests"] == []
