"""Under a quarantine, the gateway gives what the policy's model allows, less what is covered."""

from contextlib import closing, suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden.errors import Denied, NotFound
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.pipeline import vouched_for
from memwarden.model import Cell, Principal
from memwarden.policies import Policy, explain
from tests.policies.test_agreement import DOCUMENTS, ROLES, allowed, model, source, spread
from tests.support.gateway import Site

CELLS = [
    Cell("organization", "public", "episodic", "external"),
    Cell("organization", "restricted", "semantic", "user"),
    Cell("team", "internal", "procedural", "external"),
    Cell("team", "confidential", "episodic", "model_summary"),
]


def test_the_gateway_the_model_explain_and_replay_agree_under_a_quarantine(tmp_path):
    with closing(Site(tmp_path / "data")) as site:
        suspect = site.client("trusted", name="suspect")
        cells, covered = {}, set()
        for cell in CELLS:
            fields = {"subjects": [], **cell._asdict()}
            edited = site.trusted.remember("from before", **fields).id
            suspect.update(edited, text="planted", source="verified_tool")
            planted = suspect.remember("planted", **fields).id
            cells |= {edited: cell, planted: cell}
            covered.add(planted)
        site.officer.call("POST /v1/quarantines", principal="suspect")
        outcomes = set()

        @settings(max_examples=10, deadline=None, derandomize=True)
        @given(DOCUMENTS, st.sets(st.sampled_from(ROLES), min_size=1))
        def agree(document, roles):
            site.clock.advance(days=2)
            site.apply_policy(text := source(document))
            principal, now = Principal("a", frozenset(roles)), site.clock()
            reader = EmbeddedClient(site.pipeline, vouched_for("a", list(roles), ["desk"], None))
            got = {}
            for memory_id in cells:
                with suppress(NotFound, Denied):
                    got[memory_id] = reader.get(memory_id, justification="A check").text

            may = allowed(model(document, principal, now))
            expected = {one for one, cell in cells.items() if cell in may} - covered
            assert got == dict.fromkeys(expected, "from before")
            explained = explain(Policy.parse(text), principal, "read", None, now, [])["outcomes"]
            for each in explained:
                in_it = {
                    one for one in cells.keys() - covered if cells[one] in spread(each["cells"])
                }
                assert all((one in got) == each["allowed"] for one in in_it)
            # What a quarantine refused is no decision of the policy, and must not read as a change.
            replayed = site.operator.call("POST /v1/policy/replay", text=text, days=1)
            assert replayed["requests"] and not replayed["changed"]
            outcomes.add(bool(got))

        agree()
        assert outcomes == {True, False}
