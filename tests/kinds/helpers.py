from concurrent.futures import ThreadPoolExecutor


def fact(client, who, entity, relation, value, **fields):
    return client.remember(
        subjects=[who], kind="semantic", entity=entity, relation=relation, value=value, **fields
    )


def listed(client, who, *kinds, **fields):
    return client.list_memories(
        subject=who, only_subject=True, kinds=list(kinds) or None, **fields
    ).memories


def values(site, who, client=None, **fields):
    return sorted(
        one.raw["value"]
        for one in listed(client or site.support, who, "semantic", reveal=True, **fields)
    )


def texts(memories):
    return [one.text for one in memories]


def turn(client, who, text, **fields):
    return client.remember(
        text, **{"subjects": [who], "kind": "working", "session": "chat", "role": "user", **fields}
    )


def at_once(work, arguments):
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(work, arguments))
