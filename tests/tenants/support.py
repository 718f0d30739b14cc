"""One tenant of a site, and what it has stored."""

from sqlalchemy import select

from memwarden.database import per_tenant_tables
from memwarden.gateway.core import tenants
from memwarden.gateway.core.background import run_once
from memwarden.gateway.core.registry import jobs
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.pipeline import operator_in, vouched_for


class Tenant:
    """Has the clients that a `Site` has, under the same names, in one tenant."""

    def __init__(self, site, name):
        self.pipeline, self.clock, self.name = site.pipeline, site.clock, name
        self.operator = EmbeddedClient(self.pipeline, operator_in(name))
        self.trusted = self.client("trusted")
        self.officer = self.client("compliance")
        self.admin = self.client("admin")
        self.services = site.services
        row = tenants.of_caller(site.services, self.caller("agent"))
        if row is not None:
            self.services = site.services.for_tenant(row.id)

    def caller(self, *roles, name=None, teams=("desk",), subject=None):
        return vouched_for(name or f"{roles[0]}-1", list(roles), list(teams), subject, self.name)

    def client(self, *roles, **who):
        return EmbeddedClient(self.pipeline, self.caller(*roles, **who))

    def rows(self):
        """All of its rows in the memory database and the vault, by table."""
        found = {}
        for database in (self.services.database, self.services.vault.database):
            for table in per_tenant_tables(database.schema):
                query = select(table).where(table.c.tenant == self.services.tenant)
                found[table.name] = database.all(query.order_by(*table.primary_key))
        return found


def run_every_job(site):
    """As a server does, in each tenant that has work."""
    for job in jobs():
        assert run_once(site.services, job) is None, job.name


def texts(client, subject="1001"):
    listed = client.call("POST /v1/memories/list", subject=subject, reveal=True)
    return sorted(memory["text"] for memory in listed["memories"])
