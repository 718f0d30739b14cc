import os

import pytest

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"

POLICY = """
version: 1
roles: {agent: {}, support: {}, analyst: {}, compliance: {}, careful: {}}
rules:
  - {id: use, roles: [agent, support, analyst], operations: [read, search, write, update, delete]}
  - {id: reveal, roles: [support], operations: [reveal]}
  - {id: cross, roles: [analyst], operations: [search_all]}
  - {id: why, roles: [careful],
     operations: [read, search, write, update, delete], require_justification: true}
  - {id: officer, roles: [compliance], operations: [erase, audit, audit_detail]}
"""


@pytest.fixture
def analyst(site):
    """A principal that may cross subjects, which no starter role may."""
    site.apply_policy(POLICY)
    return site.client("analyst")
