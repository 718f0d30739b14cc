import json

import pytest

from memwarden.client.http import Client
from memwarden.errors import Conflict, Denied, Invalid
from tests.compliance.helpers import (
    EMAIL,
    NAME,
    POLICY,
    all_that_opens,
    assert_hidden,
    erase,
    hold,
    lift,
    read,
    sealed_rows,
    write,
)
from tests.support.gateway import files_holding


def add(site, type, subject=None, **fields):
    return site.officer.call("POST /v1/requests", type=type, subject=subject, **fields)


def do(site, verb, request, **fields):
    return site.officer.call(f"POST /v1/requests/{{id}}/{verb}", id=request["id"], **fields)


def now(site, request):
    return site.officer.call("GET /v1/requests/{id}", id=request["id"])


def listed(site, **fields):
    return [one["id"] for one in site.officer.call("GET /v1/requests", **fields)["requests"]]


def test_the_deadline_is_one_calendar_month(site):
    deadlines = {
        "2026-01-31": "2026-02-28",
        "2024-01-30": "2024-02-29",
        "2025-12-15": "2026-01-15",
        None: "2026-08-01",
    }
    assert {
        day: add(site, "access", f"u{day}", received=day)["deadline"] for day in deadlines
    } == deadlines
    for day in ("2026-02-30", "03/04/2026", "2026-07-03", "9999-12-31"):
        with pytest.raises(Invalid):
            add(site, "access", "u", received=day)


def test_due_late_extended_and_refused(site):
    later, today, late = (
        add(site, "access", "u", received=day) for day in ("2026-06-05", "2026-06-01", "2026-05-31")
    )
    assert listed(site) == [late["id"], today["id"], later["id"]]
    assert listed(site, due_within_days=0) == [late["id"], today["id"]]
    assert listed(site, due_within_days=-1) == [late["id"]]
    assert (late["late"], late["days_left"], today["late"]) == (True, -1, False)
    assert do(site, "extend", today, reason="Many systems", months=1)["deadline"] == "2026-08-01"
    for request in (late, today):
        with pytest.raises(Conflict):
            do(site, "extend", request, reason="Again")
    refused = do(site, "refuse", today, reason="Identity not shown")
    assert [one["reason"] for one in refused["reasons"]] == ["Many systems", "Identity not shown"]
    assert now(site, today) == refused
    assert (len(listed(site)), len(listed(site, all=True))) == (2, 3)
    with pytest.raises(Conflict):
        do(site, "fulfil", today)


def test_fulfilling_runs_each_kind_over_http(site, url):
    memory = write(site, "Has the Basic plan", "oren")
    requests = {
        kind: add(site, kind, "oren")
        for kind in ("access", "rectification", "restriction", "erasure")
    }
    with Client(url, site.key("compliance")) as officer:

        def fulfil(kind, **fields):
            answer = officer.call(
                "POST /v1/requests/{id}/fulfil", id=requests[kind]["id"], **fields
            )
            assert answer["request"]["status"] == "done"
            assert answer["request"]["audit_entry"] in [entry["id"] for entry in site.entries()]
            return answer

        assert fulfil("access")["result"]["memories"][0]["id"] == memory
        with pytest.raises(Invalid):
            fulfil("rectification")
        fulfil("rectification", correction={"wrong": "Basic", "right": "Pro"})
        assert read(site, memory)["text"] == "Has the Pro plan"
        fulfil("restriction")
        assert_hidden(site, memory)
        held = officer.call("POST /v1/holds", subject="oren", reason="Litigation")
        for name in ("holds", "restrictions"):
            assert [one["subject"] for one in officer.call(f"GET /v1/{name}")[name]] == ["oren"]
        officer.call("DELETE /v1/holds/{id}", id=held["id"])
        assert officer.call("POST /v1/exports", subject="oren", format="html").startswith(
            "<!doctype html>"
        )
        answer = fulfil("erasure")
        assert answer["request"]["erasure"] == {"id": answer["result"]["id"], "status": "erased"}
        assert officer.call("GET /v1/requests")["requests"] == []


def test_the_register_holds_nothing_personal_once_the_erasure_is_done(site):
    before_a_key = add(site, "access", "cust-77", reference="Letter about epilepsy")
    write(site, "Likes tea", "cust-77")
    refused = add(site, "restriction", "cust-77", reference="cust-77")
    do(site, "refuse", refused, reason="Their solicitor withdrew it")
    by_name = add(site, "access", identifiers=[EMAIL])
    other = add(site, "access", "petra", reference=f"Sent by {NAME}")
    request = add(site, "erasure", "cust-77", identifiers=[NAME, EMAIL], reference="DSR-2026-17")
    copy = sealed_rows(site)
    done = do(site, "fulfil", request, justification=f"{NAME} asked")["request"]
    assert (done["subject"], done["identifiers"], done["reference"]) == (None, [], "DSR-2026-17")
    assert [now(site, one)["status"] for one in (before_a_key, by_name, refused)] == [
        "superseded"
    ] * 2 + ["refused"]
    assert (now(site, other)["subject"], now(site, other)["reference"]) == (
        "petra",
        "Sent by {{ERASED}}",
    )
    words = ("cust-77", "tavish", "epilepsy", "solicitor")
    assert not [word for word in words if word in all_that_opens(site) + all_that_opens(site, copy)]
    assert files_holding(site.folder, *words) == []


def test_a_direct_erasure_closes_the_request_and_a_held_one_keeps_it_open(site):
    write(site, "Likes tea", "oren")
    request, held = add(site, "erasure", "oren"), hold(site, "oren")
    assert erase(site, "oren")["status"] == "held"
    assert (now(site, request)["status"], now(site, request)["subject"]) == ("open", "oren")
    lift(site, held)
    assert (now(site, request)["status"], now(site, request)["subject"]) == ("done", None)


def test_a_request_that_matches_nobody_stays_open_until_the_officer_says_so(site):
    write(site, "Likes tea", "oren")
    typo = add(site, "erasure", "oran", identifiers=[NAME])
    answer = do(site, "fulfil", typo)
    assert (answer["result"]["status"], answer["request"]["status"]) == ("not_found", "open")
    assert answer["request"]["identifiers"] == [NAME]
    assert do(site, "fulfil", typo, nothing_held=True)["request"]["status"] == "nothing_held"
    assert "oran" not in all_that_opens(site)
    with pytest.raises(Conflict):
        do(site, "fulfil", add(site, "erasure", "oren"), nothing_held=True)


def test_fulfilling_needs_the_right_to_do_the_thing(site):
    write(site, "Likes tea", "oren")
    site.apply_policy((POLICY % "").replace("export, hold, ", ""))
    for kind in ("access", "restriction"):
        with pytest.raises(Denied):
            do(site, "fulfil", add(site, kind, "oren"))


def test_a_file_goes_in_whole_once_and_can_be_fulfilled_in_one_go(site, cli, tmp_path):
    def run(*arguments, **options):
        return cli("request", *arguments, "--data", site.folder, **options)

    memory = write(site, "Likes tea", "oren")
    rows = (
        f"Type;Subject;Identifiers;Received;Ref\nerasure;oren;{NAME};25.03.2026;DSR-1\n"
        "access;oren;;2026-03-26;DSR-2\n"
    )
    file = tmp_path / "requests.csv"
    for bad in ("forget;petra;;;\n", "restriction;n/a;TBC;;\n"):
        file.write_text(rows + bad)
        code, _, errors = run("import", file)
        assert (code, "line 4" in errors, listed(site)) == (1, True, [])
    file.write_text(rows)
    assert "2 requests added" in run("import", file)[2]
    assert "0 requests added" in run("import", file)[2]
    assert "LATE" in run("list", "--late")[1]
    assert run("import", file, "--fulfil", stdin="n\n")[0] == 1
    assert read(site, memory)
    code, output, _ = run("import", file, "--fulfil", "--yes")
    exported, erased = (answer["result"] for answer in json.loads(output)["fulfilled"])
    assert (code, exported["memories"][0]["text"], erased["status"]) == (0, "Likes tea", "erased")
    assert "0 requests added" in run("import", file)[2]
    assert "oren" not in all_that_opens(site)


def test_the_other_commands(site, cli):
    def run(*arguments, code=0, **options):
        result = cli(*arguments, "--data", site.folder, **options)
        assert result[0] == code, result
        return result[1]

    memory = write(site, "Has the Basic plan", "oren")
    run("rectify", "oren", "--wrong", "Basic", "--right", "Pro", code=1)
    run("rectify", "oren", "--wrong", "Basic", "--right", "Pro", stdin="y\n")
    assert json.loads(run("export", "oren"))["memories"][0]["text"] == "Has the Pro plan"
    assert "Has the Pro plan" in run("export", "oren", "--html")
    run("export", "oran", code=1)
    run("export", code=2)
    for group, flags, yes in (
        ("hold", ["--reason", "Litigation"], ["--yes"]),
        ("restriction", [], []),
    ):
        placed = json.loads(run(group, "place", "oren", *flags, "--json"))
        assert placed["id"] in run(group, "list")
        run(group, "lift", placed["id"], *yes)
        assert placed["id"] not in run(group, "list")
    assert "Shredded 0" in run("retention", "sweep")
    assert "would shorten the life of 0" in run("retention", "apply")
    request = json.loads(run("request", "add", "erasure", "oren", "--json"))
    assert request["deadline"] not in run(
        "request", "extend", request["id"], "--reason", "Many systems"
    )
    run("request", "fulfil", request["id"], code=1)
    run("erase", "oren", code=1)
    assert read(site, memory)
    done = json.loads(run("request", "fulfil", request["id"], "--yes"))
    assert done["id"] in run("receipt", "list")
    assert json.loads(run("receipt", "show", done["id"], "--json")) == done
    assert done["id"] in run("receipt", "show", done["id"], "--html")
    run("request", "refuse", request["id"], "--reason", "Too late", code=1)
