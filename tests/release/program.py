"""Run by the release: use every method of its clients, and print the names of those not used.

Arguments: the server's URL, an agent's key and an officer's key.
"""

import asyncio
import inspect
import json
import sys

from memwarden import AsyncClient, Client, errors


class Driver:
    """Calls either client as if it blocked, and notes the methods that were used."""

    def __init__(self, client, runner, used):
        self._client = client
        self._runner = runner
        self._used = used

    def __getattr__(self, name):
        self._used.add(name)

        def call(*arguments, **fields):
            result = getattr(self._client, name)(*arguments, **fields)
            if inspect.iscoroutine(result):
                return self._runner.run(result)
            return result

        return call


def expect(found, wanted):
    assert found == wanted, f"expected {wanted!r}, and got {found!r}"


def refused(kind, method, *arguments, **fields):
    try:
        method(*arguments, **fields)
    except kind:
        return
    raise AssertionError(f"expected {kind.__name__}, and got an answer")


def use(memory, officer, subject):
    chat = {"subject": subject, "session": "chat"}
    note = memory.remember("send the invoice to kim@example.org", subjects=[subject])
    expect(note.text, "send the invoice to {{EMAIL_1}}")
    expect(memory.get(note.id, reveal=True).text, "send the invoice to kim@example.org")
    expect(memory.recall("where does the invoice go?", **chat)[0].id, note.id)
    expect(memory.reveal("{{EMAIL_1}}", **chat), "kim@example.org")
    expect(memory.update(note.id, text="send no invoice", if_version=1).version, 2)
    refused(errors.VersionMismatch, memory.update, note.id, text="late", if_version=1)
    expect(memory.rollback(note.id, 1).text, note.text)
    expect([one.version for one in memory.history(note.id).memories], [3, 2, 1])
    memory.feedback(note.id, 1.0)
    texts = ["likes tea", "owns a bicycle"]
    batch = memory.remember_batch([{"text": text, "subjects": [subject]} for text in texts])
    expect([one.text for one in batch], texts)
    first = memory.list_memories(subject=subject, only_subject=True, limit=2)
    rest = memory.list_memories(subject=subject, only_subject=True, cursor=first.next_cursor)
    expect((len(first.memories), len(rest.memories), rest.next_cursor), (2, 1, None))
    turn = {"kind": "working", "session": "chat", "role": "user", "keep_as_episode": True}
    said = memory.remember("any news?", subjects=[subject], **turn)
    context = memory.context("where does the invoice go?", token_budget=2000, **chat)
    expect([one.id for one in context.turns], [said.id])
    expect(note.text in context.text, True)
    expect(memory.end_task(**chat)["episodes"], [said.id])
    expect(memory.forget(batch[0].id), None)
    refused(errors.NotFound, memory.get, batch[0].id)
    refused(errors.Invalid, memory.remember, "about whom?")
    refused(errors.Denied, memory.erase, subject)
    receipt = officer.erase(subject)
    expect(receipt["status"], "erased")
    expect(officer.call("GET /v1/erasures/{id}", id=receipt["id"])["status"], "erased")
    refused(errors.NotFound, memory.get, note.id)
    memory.close()
    officer.close()


def main(url, agent_key, officer_key):
    unused = []
    for kind in (Client, AsyncClient):
        used = set()
        with asyncio.Runner() as runner:
            memory = Driver(kind(url, agent_key), runner, used)
            officer = Driver(kind(url, officer_key), runner, used)
            use(memory, officer, f"user-of-{kind.__name__}")
        unused += [name for name in dir(kind) if not name.startswith("_") and name not in used]
    print(json.dumps(unused))


if __name__ == "__main__":
    main(*sys.argv[1:])
