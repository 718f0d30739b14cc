"""What must not outlive a deleted memory or an erased person."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden.gateway.actions.compliance import mentions
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Value
from memwarden.model import Label
from memwarden.redaction import tokens
from memwarden.stores.record import Record
from tests.compliance.helpers import (
    EMAIL,
    NAME,
    all_that_opens,
    counts,
    erase,
    hold,
    lift,
    read,
    receipt,
    sealed_rows,
    update,
    write,
)
from tests.support.gateway import Site, files_holding


def test_no_erased_word_reaches_a_model(tmp_path):
    sent = []

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            sent.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"choices": [{"message": {"content": "{}"}}]}')

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        site = Site(
            tmp_path, chat_url=f"http://127.0.0.1:{server.server_port}/v1", chat_model="recorder"
        )
        for topic in ("epilepsy", "gardening"):
            erase(site, "cust-1")
            sent.clear()
            for words in ("Asked about", "Wrote again about", "Wants a leaflet on"):
                write(site, f"{words} {topic}", "cust-1", session="s")
            site.clock.advance(days=8)
            site.trusted.call("POST /v1/upkeep", subject="cust-1")
            assert topic in "".join(sent)
        site.close()
        server.shutdown()
    assert "epilepsy" not in "".join(sent)


def test_facts_and_vectors_go_with_their_source(site):
    source = write(site, f"{NAME} is married to Petra Tavish", "oren")
    fact = {"kind": "semantic", "entity": NAME, "relation": "married to", "value": "Petra Tavish"}
    write(site, f"{NAME} has a spouse", derived_from=[source], **fact)
    site.restart()

    def graph():
        return json.dumps(site.trusted.call("POST /v1/graph", subject="oren", entity=NAME))

    assert "married" in graph()
    copy, vector = (
        sealed_rows(site),
        site.services.records.current([source])[source].record.vectors[-64:],
    )
    site.trusted.forget(source)
    assert "married" not in graph()
    assert "tavish" not in all_that_opens(site, copy)
    assert files_holding(site.folder, vector) == []
    assert site.services.vault.records.with_values("", 10) == []


def test_a_summary_goes_with_one_source_and_the_other_stays(site):
    ill, plan = write(site, "Has epilepsy", "oren"), write(site, "Uses the Pro plan", "oren")
    write(site, "Has epilepsy and uses the Pro plan", derived_from=[ill, plan])
    site.trusted.forget(ill)
    assert "epilepsy" not in all_that_opens(site)
    assert read(site, plan)["text"] == "Uses the Pro plan"


def test_an_archived_memory_is_exported_and_erased(site):
    memory = write(site, "Has epilepsy", "oren")
    site.trusted.call("POST /v1/memories/{id}/archive", id=memory)
    assert (
        site.officer.call("POST /v1/exports", subject="oren")["memories"][0]["state"] == "archived"
    )
    assert counts(erase(site, "oren"))["episodic"] == 1
    assert "epilepsy" not in all_that_opens(site)


def test_the_whole_story_on_postgresql(postgres, tmp_path):
    site = Site(tmp_path, database_url=postgres.new_database(), vault_url=postgres.new_database())
    own, mention = write(site, "Has the Basic plan", "oren"), write(site, f"Met {NAME}", "petra")
    update(site, own, text="Has epilepsy and the Basic plan")
    site.officer.call("POST /v1/restrictions", subject="oren")
    site.officer.call("POST /v1/rectifications", subject="oren", wrong="Basic", right="Pro")
    assert (
        len(site.officer.call("POST /v1/exports", subject="oren")["memories"][0]["versions"]) == 3
    )
    request = site.officer.call(
        "POST /v1/requests", type="erasure", subject="oren", identifiers=[NAME]
    )
    held = hold(site, "petra")
    begun = site.officer.call("POST /v1/requests/{id}/fulfil", id=request["id"])["result"]
    assert begun["status"] == "held"
    lift(site, held)
    assert (receipt(site, begun)["status"], read(site, mention)["text"]) == (
        "erased",
        "Met {{ERASED}}",
    )
    assert not [word for word in ("oren", "epilepsy") if word in all_that_opens(site)]
    site.close()


PIECES = [
    "Oren",
    "TAVISH",
    "Tàvish",
    "\\u004fren",
    "%4Fren",
    "%20",
    "&#79;ren",
    "415",
    "555",
    "0134",
    EMAIL,
    "{{",
    "C:",
]
PIECES += [
    " ",
    "\n",
    "\t",
    "\x01",
    '"',
    "\\",
    "\\n",
    "-",
    ", ",
    tokens.mark("PERSON", 0),
    tokens.ERASED_MARK,
]
PIECES += [NAME, "Oren\nTavish", "Oren\\nTavish", "415-555-0134"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@settings(max_examples=600)
@given(text=TEXT, tag=TEXT, value=st.sampled_from(["Oren", "Tavish", NAME, "x\\"]))
def test_the_sweeps_quick_check_hides_no_mention(text, tag, value):
    person = matcher([NAME, EMAIL, "+1 415 555 0134"], strict=True)
    label = Label("private", "internal", "episodic", "user", "agent", None)
    record = Record(
        "id", 1, 0, (), label, None, 0, orjson.dumps({"text": text, "tags": [tag]}), b""
    )
    opened = Opened(record, [Value("PERSON", value, "", ())], "key")
    slowly = any(mentions.ranges(one, opened.spelled, person.find) for one in (text, tag))
    assert bool(mentions.cuts_in(opened, person)) == slowly
