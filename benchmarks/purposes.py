"""What people's choices add to a search: python -m benchmarks.purposes

The same searches take turns with and without the look-up of choices, on a person who has made two.
"""

import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from unittest import mock

from benchmarks.timing import Timer
from memwarden.gateway.core.access import Access
from tests.support.gateway import Site

POLICY = """
version: 1
roles: {agent: {}, compliance: {}}
purposes: {support: {basis: contract}, marketing: {basis: consent}}
rules:
  - {id: helps, roles: [agent], operations: [search, write], purpose: support}
  - {id: sells, roles: [agent], operations: [search], purpose: marketing}
  - {id: oversees, roles: [compliance], operations: [hold]}
"""


def run(site, memories=40, searches=250):
    site.apply_policy(POLICY)
    for number in range(memories):
        site.agent.remember(f"parcel {number} came late", subjects=["u1"])
    for purpose, allowed in (("support", True), ("marketing", False)):
        site.officer.call("POST /v1/consents", subject="u1", purpose=purpose, allowed=allowed)
    with_choices = Timer()
    without = Timer()
    for _ in range(searches):
        with mock.patch.object(Access, "closed_purposes", Access.closed_purposes):
            with_choices(site.agent.recall, "which parcel was late?", subject="u1")
        with mock.patch.object(Access, "closed_purposes", lambda *_: frozenset()):
            without(site.agent.recall, "which parcel was late?", subject="u1")
    before = 1000 * median(without.cpu)
    after = 1000 * median(with_choices.cpu)
    print(f"median CPU: {before:.2f} ms without, {after:.2f} ms with: {after / before - 1:+.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Site(Path(folder))) as site:
        run(site)
