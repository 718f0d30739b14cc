import json


def test_a_date_in_until_includes_that_day(cli, tmp_path):
    def log(*filters):
        return cli("audit", "log", "--data", tmp_path / "data", "--json", *filters)

    assert cli("init", "--data", tmp_path / "data")[0] == 0
    assert cli("audit", "checkpoint", "--data", tmp_path / "data")[0] == 0
    oldest = json.loads(log()[1])["entries"][-1]
    day = oldest["timestamp"][:10]
    for until in (day, "9999-12-31"):
        assert oldest in json.loads(log("--since", day, "--until", until)[1])["entries"]
    assert json.loads(log("--until", f"{day}T00:00:00Z")[1])["entries"] == []
    assert log("--until", "2026-02-30")[0] != 0
