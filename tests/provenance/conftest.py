"""One gateway serves most of these tests. Each test has a subject and a suspect of its own."""

import uuid

import pytest

from tests.support.gateway import Site


class Case:
    """An honest agent and a suspect, who share a team and write about one person."""

    def __init__(self, site):
        self.site, self.officer = site, site.officer
        self.subject = f"cust-{uuid.uuid4().hex}"
        self.name = f"bot-{uuid.uuid4().hex}"
        self.honest, self.suspect = site.trusted, site.client("trusted", name=self.name)

    def write(self, client, text=None, **fields):
        self.site.clock.advance(minutes=1)
        fields = {"subjects": [self.subject], "scope": "team", **fields}
        return client.remember(text, **fields)

    def edit(self, client, memory, **fields):
        self.site.clock.advance(minutes=1)
        return client.update(memory.id, **fields)

    def quarantine(self, **fields):
        self.site.clock.advance(minutes=1)
        return self.officer.call("POST /v1/quarantines", **{"principal": self.name, **fields})

    def lift(self, quarantine):
        self.officer.call("DELETE /v1/quarantines/{id}", id=quarantine["id"])

    def shred(self, quarantine):
        return self.officer.call("POST /v1/quarantines/{id}/shred", id=quarantine["id"])

    def texts(self):
        return sorted(one.text for one in self.honest.list_memories(subject=self.subject).memories)

    def history(self, memory):
        versions = self.honest.call("GET /v1/memories/{id}/versions", id=memory.id)["memories"]
        return [one["text"] for one in reversed(versions)]


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("provenance") / "data")
    yield site
    site.close()


@pytest.fixture
def case(shared):
    return Case(shared)
