"""Methods name their keywords, for a type checker too, and send only what they were given."""

import inspect
import re
import subprocess
import sys

import pytest

from memwarden import Client
from memwarden.client.calls import Blocking, Calls
from memwarden.errors import Invalid
from memwarden.gateway.pipeline import actions
from tests.support.servers import ROOT

METHODS = [
    name for name in dir(Calls) if not name.startswith("_") and name not in ("call", "conversation")
]
# A method returns JSON, so `format` is left to `call`.
NOT_OFFERED = {"format"}
PROGRAM = """
from memwarden import AsyncClient, Client

async def use(memory: Client, later: AsyncClient) -> None:
    note = memory.remember("Likes tea", subjects=["u1"], scope="team")
    memory.remember("Likes tea", subject="u1")  # error: Unexpected keyword argument "subject"
    await later.recall("tea", subjects=["u1"])  # error: Unexpected keyword argument "subjects"
    memory.remember("Likes tea")  # error: Missing named argument "subjects"
    memory.remember("Likes tea", subjects="u1")  # error: incompatible type "str"
    memory.remember("Likes tea", subjects=[], scope="all")  # error: incompatible type
    found = await later.recall("tea", subject=None, sources=["user"])
    if found[0].fact is not None and note.skill is not None:
        print(found[0].fact.value.upper(), note.skill.steps[0])
    receipt = memory.erase("u1", identifiers=["Ann Lee"])
    print(receipt["stores"]["episodic"]["count"] + 1)
    print(receipt["state"])  # error: "state"
    print(memory.find(["Ann Lee"])["subjects"][0]["memories"] + 1)
"""


class Unsent(Calls, Blocking):
    def _send(self, call):
        return call


@pytest.mark.parametrize("name", METHODS)
def test_a_method_names_the_fields_of_its_route(name):
    method = getattr(Unsent(), name)
    parameters = inspect.signature(method).parameters.values()
    positional = {one.name: "x" for one in parameters if one.kind == one.POSITIONAL_OR_KEYWORD}
    keywords = {one.name for one in parameters if one.kind == one.KEYWORD_ONLY}
    call = method(**positional)
    fields = set(actions()[call.route].request.model_fields) - NOT_OFFERED
    if name == "reveal":
        fields -= {"value"}  # it returns text; `conversation` takes JSON
    if name == "preview_erasure":
        fields -= {"dry_run", "wait"}
    assert positional.keys() | keywords == fields, "correct memwarden/client/arguments.py"
    assert keywords.isdisjoint(call.fields)


def test_a_type_checker_catches_wrong_keywords_and_keys(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Without the gateway, whose libraries take minutes to check.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = True\n[mypy-memwarden.gateway.*,httpx.*]\nfollow_imports = skip\n"
    )
    options = ["--config-file", tmp_path / "mypy.ini", "--cache-dir", tmp_path / "cache"]
    command = [sys.executable, "-m", "mypy", *options, tmp_path / "program.py"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    errors = re.findall(r"program\.py:(\d+): error: (.*)", output)
    for number, line in enumerate(PROGRAM.splitlines(), 1):
        found = " ".join(message for at, message in errors if int(at) == number)
        expected = line.partition("# error: ")[2]
        assert expected in found, output
        assert bool(expected) == bool(found), output


def test_an_unknown_keyword_gets_the_gateways_error(site, url):
    with Client(url, site.key("agent")) as client:
        for memory in (site.agent, client):
            with pytest.raises(Invalid, match="Did you mean `subjects`"):
                memory.remember("Likes tea", subject="u1")


def test_facts_and_skills_are_typed_and_keep_their_raw(site):
    stated = {"entity": "user", "relation": "drinks", "value": "tea"}
    site.agent.remember(subjects=["u1"], kind="semantic", **stated)
    [memory] = site.agent.graph(subject="u1").facts
    assert (memory.fact.value, memory.fact.evidence_count, memory.skill) == ("tea", 1, None)
    assert memory.raw.items() >= stated.items()
    assert "tea" not in repr(memory.fact)

    memory = site.agent.remember(subjects=[], kind="procedural", name="brew", steps=["boil"])
    assert (memory.skill.steps, memory.skill.success_rate, memory.fact) == (["boil"], None, None)
    assert site.agent.record_run(memory.id, success=True).skill.success_rate == 1


def test_a_preview_changes_nothing_and_a_receipt_is_a_plain_dict(site):
    memory = site.agent.remember("Likes tea", subjects=["u1"])
    assert site.officer.preview_erasure("u1")["stores"]["episodic"]["count"] == 1
    assert site.agent.get(memory.id).text == "Likes tea"
    receipt = site.officer.erase("u1")
    assert type(receipt) is dict
    assert site.officer.receipt(receipt["id"]) == receipt
