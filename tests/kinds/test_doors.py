from memwarden import Client


def test_the_client_has_the_same_methods_over_http(site, url):
    with Client(url, site.key("agent")) as memory:
        about = {"subjects": ["ann"], "kind": "semantic", "entity": "customer", "relation": "plan"}
        stored = memory.remember(value="basic", **about)
        memory.remember(value="pro", **about)
        newest = memory.history(stored.id, limit=1)
        assert (
            memory.history(stored.id, cursor=newest.next_cursor).memories[0].raw["value"] == "basic"
        )
        assert memory.rollback(stored.id, 1, if_version=2).version == 3
        assert (
            "customer plan basic"
            in memory.context("customer plan", subject="ann", token_budget=500).text
        )
        assert memory.end_task(subject="ann", task="t1")["ended"] == 0
