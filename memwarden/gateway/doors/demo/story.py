"""Remember, recall, reveal, find, erase. Each claim is checked, and a false one stops the demo."""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
import textwrap
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

from memwarden.client.http import Client
from memwarden.errors import Conflict, Denied, NotFound, VerificationFailed
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.offline import verify_receipt
from memwarden.gateway.pipeline import OPERATOR, Pipeline, vouched_for
from memwarden.model import Json, system_clock

CALL = "John Smith called from 555-123-4567 about account #12345"
QUESTION = "Who phoned us regarding their account?"
NAME = "John Smith"
EMAIL = "john.smith@example.com"
_FULFIL = "POST /v1/requests/{id}/fulfil"
_ROLES = {
    "support-bot": "agent",
    "billing-bot": "agent",
    "support-desk": "support",
    "privacy-officer": "compliance",
}


def tell() -> None:
    """Run the story against a gateway in a temporary folder, and print each step."""
    with tempfile.TemporaryDirectory(prefix="memwarden-demo-") as temporary:
        folder = Path(temporary)
        with ExitStack() as stack:
            pipeline = stack.enter_context(Pipeline(folder / "live", create=True, isolated=True))
            pipeline.warm()
            url = stack.enter_context(serving_in_background(pipeline))
            print(f"memwarden is serving on {url}, from a temporary folder.")
            clients = {}
            for name, role in _ROLES.items():
                fields = {"name": name, "roles": [role], "teams": ["support"]}
                key = pipeline.call(OPERATOR, "POST /v1/keys", fields)["key"]
                clients[name] = stack.enter_context(Client(url, key, trust_env=False))
            officer = clients["privacy-officer"]
            memory_id, namesake_memory_id = _remember(clients["support-bot"])
            _recall(clients["billing-bot"], memory_id)
            _reveal(clients["billing-bot"], clients["support-desk"], memory_id)
            _copy_database(folder / "live" / "memory.db", folder / "before.db")
            request_id, subject = _find(officer)
            _erase(officer, request_id, subject, memory_id)
            log = officer.call("POST /v1/audit/verify")
        _try_old_copy(folder, memory_id, namesake_memory_id, log)
    print("\nNext: `memwarden serve` starts a gateway of your own, and prints a curl line to try.")


def _remember(agent: Client) -> tuple[str, str]:
    _heading("1. A support agent remembers a call from customer-42")
    agent.call("POST /v1/subjects", subject="customer-42", identifiers=[NAME, EMAIL])
    agent.call("POST /v1/subjects", subject="customer-77", identifiers=[NAME, "js@example.org"])
    memory = agent.remember(CALL, subjects=["customer-42"], scope="team")
    _line("told", CALL)
    _line("stored", memory.text)
    _claim(
        "555" not in memory.text and "Smith" not in memory.text,
        "The values lie in the vault, under this customer's key.",
    )
    old = system_clock() - timedelta(days=200)
    agent.remember(
        "Called about an account on the old plan",
        subjects=["customer-42"],
        scope="team",
        occurred_at=old,
    )
    agent.remember(
        "Probably phoned to close the account",
        subjects=["customer-42"],
        scope="team",
        source="model_summary",
    )
    other = agent.remember("Prefers invoices on paper", subjects=["customer-77"], scope="team")
    return memory.id, other.id


def _recall(teammate: Client, memory_id: str) -> None:
    _heading("2. A teammate asks, in other words")
    _line("asks", QUESTION)
    found = teammate.recall(
        QUESTION,
        subject="customer-42",
        justification="Preparing a call back",
        sources=["user", "verified_tool"],
        max_age_days=30,
    )
    found_ids = [memory.id for memory in found]
    for memory in found:
        _line("gets", f"{memory.text}  (source {memory.source}, score {memory.score:.2f})")
    for memory in teammate.list_memories(subject="customer-42").memories:
        if memory.id in found_ids:
            continue
        why = f"{memory.age_days:.0f} days old"
        if memory.source == "model_summary":
            why = "a model's guess"
        _line("not", f"{memory.text}  ({why})")
    _claim(found_ids == [memory_id], "The stale note and the guess were filtered before ranking.")
    elsewhere = [memory.id for memory in teammate.recall(QUESTION, subject="customer-77")]
    _claim(memory_id not in elsewhere, "The same question for customer-77 does not find it.")


def _reveal(agent: Client, desk: Client, memory_id: str) -> None:
    _heading("3. Who may see the real values?")
    try:
        agent.get(memory_id, reveal=True)
    except Denied as refusal:
        _line("agent", f"403  {refusal}")
    else:
        _claim(False, "The agent is refused.")
    original = desk.get(memory_id, reveal=True, justification="Returning the customer's call").text
    _line("support", original)
    _claim(original == CALL, "The support role gets the original, exactly.")


def _find(officer: Client) -> tuple[str, str]:
    _heading("4. An e-mail asks for a copy and an erasure. It gives no customer id")
    sender = f"{NAME} <{EMAIL}>"
    _line("from", sender)
    access = officer.call("POST /v1/requests", type="access", identifiers=[sender])
    erasure = officer.call("POST /v1/requests", type="erasure", identifiers=[sender])
    try:
        officer.call(_FULFIL, id=erasure["id"])
    except Conflict:
        _claim(True, "The request cannot be closed until the officer says who is meant.")
    else:
        _claim(False, "The request stays open until its person is chosen.")
    people = officer.call("POST /v1/subjects/find", identifiers=[sender])["subjects"]
    for person in people:
        matched = " and ".join(person["matched"])
        _line("found", f"{person['subject']}: matches {matched} (memories: {person['memories']})")
    subject = people[0]["subject"]
    _claim(subject == "customer-42", "The address tells him from his namesake.")
    export = officer.call(_FULFIL, id=access["id"], subject=subject, others="mask")["result"]
    _claim(len(export["memories"]) == 3, "His copy has all 3 memories about him.")
    return erasure["id"], subject


def _erase(officer: Client, request_id: str, subject: str, memory_id: str) -> None:
    _heading("5. The privacy officer sees who read it and why, then erases the customer")
    for entry in reversed(officer.call("GET /v1/audit", memory_id=memory_id)["entries"]):
        _print_entry(entry)
    receipt = officer.call(_FULFIL, id=request_id, subject=subject)["result"]
    print()
    _line("receipt", f"{receipt['headline']} Shredded: {receipt['stores']['episodic']['count']}.")
    _line("to tell", ", ".join(reader["principal"] for reader in receipt["readers"]))
    public_key = officer.call("GET /v1/audit/key")["key"]
    checked = verify_receipt(json.dumps(receipt), public_key)
    _claim(
        checked["status"] == "erased",
        "The receipt is signed, and verifies with the public key alone.",
    )


def _print_entry(entry: Json) -> None:
    time_of_day = entry["timestamp"][11:19]
    verdict = "allowed" if entry["policy_evaluation"]["allowed"] else "DENIED"
    why = entry["access_justification"] or ""
    line = f"   {time_of_day}  {entry['agent_id']:15} {entry['operation']:7} {verdict:8} {why}"
    print(line.rstrip())


def _try_old_copy(folder: Path, erased_id: str, other_id: str, log: Json) -> None:
    _heading("6. Someone kept a copy of the memory database from before the erasure")
    shutil.copytree(folder / "live", folder / "copy", ignore=shutil.ignore_patterns("memory.db*"))
    shutil.copy(folder / "before.db", folder / "copy" / "memory.db")
    with Pipeline(folder / "copy", isolated=True) as pipeline:
        reader = EmbeddedClient(pipeline, vouched_for("insider", ["trusted"], ["support"], None))
        try:
            reader.get(erased_id, reveal=True)
        except NotFound:
            _claim(True, "customer-42's row is in the copy, but no longer opens: its key is gone.")
        else:
            _claim(False, "customer-42's record no longer opens.")
        other = reader.get(other_id).text
        _claim(bool(other), f'His namesake\'s record still opens: "{other}"')
    _claim(log["ok"], f"The audit log still verifies: {log.get('entries')} entries.")


def _copy_database(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)


def _styled(code: str, text: str) -> str:
    if not sys.stdout.isatty() or "NO_COLOR" in os.environ:
        return text
    return f"\x1b[{code}m{text}\x1b[0m"


def _heading(text: str) -> None:
    print(f"\n{_styled('1', text)}")


def _line(label: str, text: str) -> None:
    print(f"   {_styled('2', label.ljust(8))} " + "\n            ".join(textwrap.wrap(text, 104)))


def _claim(holds: bool, text: str) -> None:
    if not holds:
        raise VerificationFailed(f"The demo stopped, because this did not hold: {text}")
    print(f"   {_styled('32', '✓')} {text}")
