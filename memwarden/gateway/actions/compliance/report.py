"""The record of processing (GDPR article 30), made from the policy and the data as they are.

It holds counts, and no content or subject id. It covers the caller's tenant.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

from pydantic import SecretStr

from memwarden.gateway.actions.compliance.handover import controller
from memwarden.gateway.actions.compliance.pages import HTML, page
from memwarden.gateway.actions.memories import topics
from memwarden.gateway.core.access import Access, again_if_stale
from memwarden.gateway.core.choices import latest
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.language_advice import advice_on, unserved_in
from memwarden.gateway.core.registry import Document, action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import (
    CATEGORIES,
    CLASSIFICATIONS,
    KINDS,
    SCOPES,
    SOURCES,
    Json,
    rfc3339,
    tenant_name,
)
from memwarden.policies import retention_rules, rules_by_purpose, who_may_see
from memwarden.stores import partitions, reading

FORMAT = 1
# The settings that name another system which gets data, and what it gets.
_RECIPIENTS = {
    "proxy_url": "Conversations and recalled memories, with tokens in place of detected values",
    "embedding_url": "The text of memories and queries, with types in place of detected values",
    "chat_url": "The episodes that upkeep summarises, with tokens in place of detected values",
    "redis_url": "Sealed working memory",
    "pgvector_url": "The vectors of memories in large partitions",
    "qdrant_url": "The vectors of memories in large partitions",
}


class Report(Request):
    """How the record is wanted."""

    format: Literal["json", "html"] = "json"


@action("GET /v1/report", documents=(HTML,), slow=True)
def record_of_processing(access: Access, request: Report) -> Json | Document:
    """Purposes, categories of data with counts, who may see what, retention and recipients.

    It opens every memory, so it takes as long as the tenant is large.
    """
    access.require("audit")
    access.entry.result_count = 0
    tenant = tenant_name(access.database.tenant)
    census = _Census(access)
    by_purpose = rules_by_purpose(access.policy, tenant)
    record = {
        "format": FORMAT,
        "made_at": rfc3339(access.now),
        "tenant": tenant,
        "policy_version": access.policy_version,
        "controller": controller(access),
        "people": census.people,
        "memories": census.memories,
        "kinds": {kind: census.kinds[kind] for kind in KINDS},
        "classifications": {level: census.levels[level] for level in CLASSIFICATIONS},
        "sources": {source: census.sources[source] for source in SOURCES},
        "purposes": _purposes(access, census, by_purpose),
        "rules_without_purpose": by_purpose.get(None, []),
        "categories": _categories(access, census),
        "token_types": _token_types(access, census),
        "access": who_may_see(access.policy, tenant),
        "retention": {
            "rules": retention_rules(access.policy, tenant),
            "working_seconds": access.settings.working_ttl_seconds,
            "with_expiry": census.with_expiry,
            "without_expiry": census.memories - census.with_expiry,
            "expired": census.expired,
            "people_on_hold": census.on_hold,
        },
        "recipients": _recipients(access),
        "notices": _notices(access, census),
    }
    if request.format == "html":
        document = page("report.html", record=record, narrowed=_narrowed)
        return document._replace(file_name=f"record-of-processing-{rfc3339(access.now)[:10]}")
    return record


class _Census:
    """Counts the newest version of every stored memory, and the choices of their people."""

    def __init__(self, access: Access) -> None:
        self.memories = 0
        self.with_expiry = 0
        self.expired = 0
        self.people = 0
        self.on_hold = 0
        self.damaged: set[str] = set()
        self.unserved_languages: set[str] = set()
        self.kinds: Counter[str] = Counter()
        self.levels: Counter[str] = Counter()
        self.sources: Counter[str] = Counter()
        self.categories: Counter[str] = Counter()
        self.token_types: Counter[str] = Counter()
        self.choices: Counter[tuple[str, bool]] = Counter()
        self.closed: Counter[str] = Counter()

        handles: set[str] = set()
        for opened in _every_memory(access, self.damaged):
            self._count_memory(opened, access.now)
            self.unserved_languages |= unserved_in(access.models, [opened.record.content.text])
            handles.update(opened.record.subjects)
        for partition in _every_partition(access):
            chosen = latest(access.records.choices.of(partition).history)
            self.on_hold += partition.holds > 0
            if chosen or partition.id in handles:
                self.people += 1
                self.choices.update(chosen.items())
                self.closed.update(access.policy.closed_for([chosen]))

    def _count_memory(self, opened: Opened, now: int) -> None:
        record = opened.record
        self.memories += 1
        self.with_expiry += record.expires_at is not None
        self.expired += record.has_expired(now)
        self.kinds[record.label.kind] += 1
        self.levels[record.label.classification] += 1
        self.sources[record.label.source] += 1
        self.categories.update(record.content.all_categories)
        self.token_types.update({one.type for one in opened.values if one.spelling is not None})


def _every_memory(access: Access, damaged: set[str]) -> Iterator[Opened]:
    ids = reading.ids_after(access.database, "", reading.PAGE)
    while ids:
        yield from again_if_stale(partial(access.records.current, ids, damaged)).values()
        ids = reading.ids_after(access.database, ids[-1], reading.PAGE)


def _every_partition(access: Access) -> Iterator[partitions.Partition]:
    for state in ("open", "restricted", "erasing"):
        found = partitions.page(access.database, "", state)
        while found:
            yield from found
            found = partitions.page(access.database, found[-1].id, state)


def _purposes(access: Access, census: _Census, rules: dict[str | None, list[str]]) -> list[Json]:
    entries = []
    for name, purpose in access.policy.purposes.items():
        entries.append(
            {
                "purpose": name,
                **purpose._asdict(),
                "rules": rules.get(name, []),
                "agreed": census.choices[name, True],
                "refused": census.choices[name, False],
                "open_for": census.people - census.closed[name],
            }
        )
    return entries


def _categories(access: Access, census: _Census) -> list[Json]:
    entries = []
    for name in CATEGORIES:
        entry: Json = {"category": name, "memories": census.categories[name]}
        entry |= {"classification": None, "action": "label"}
        if name in access.policy.sensitive:
            entry |= access.policy.sensitive[name]._asdict()
        entries.append(entry)
    return entries


def _token_types(access: Access, census: _Census) -> list[Json]:
    """Those of the policy, and those that are stored although the policy has dropped them since."""
    entries = []
    for name in dict.fromkeys([*access.policy.pii, *sorted(census.token_types)]):
        entry: Json = {"type": name, "memories": census.token_types[name]}
        entry |= {"classification": "restricted", "action": None}
        rule = access.policy.pii.get(name)
        if rule is not None:
            entry |= {"classification": rule.classification, "action": rule.action}
        entries.append(entry)
    return entries


def _recipients(access: Access) -> list[Json]:
    """Only the host of each: the rest of a URL can hold a password."""
    entries = []
    for setting, gets in _RECIPIENTS.items():
        url = getattr(access.settings, setting)
        if isinstance(url, SecretStr):
            url = url.get_secret_value()
        if url is not None:
            entries.append({"name": setting, "host": urlsplit(url).hostname, "gets": gets})
    for name, receiver in access.settings.webhooks_of(tenant_name(access.database.tenant)).items():
        gets = f"A person's id and the details of these events: {', '.join(receiver.events)}"
        host = urlsplit(receiver.url).hostname
        entries.append({"name": f"webhooks.{name}", "host": host, "gets": gets})
    return entries


def _notices(access: Access, census: _Census) -> list[str]:
    """Where the record says less than a reader would take it to."""
    notices = []
    details = controller(access)
    missing = [name for name in ("name", "contact", "transfers") if details[name] is None]
    if missing:
        settings = ", ".join(f"controller_{name}" for name in missing)
        notices.append(f"Article 30 also asks for what these settings say. Set: {settings}.")
    if not topics.are_detected(access):
        notices.append(
            "With this embedder, sensitive topics are detected only if the policy has a "
            "`sensitive` section. Their counts cover only what writers have labelled."
        )
    if census.unserved_languages:
        advice = advice_on(access.settings, sorted(census.unserved_languages))
        notices.append(f"The counts of sensitive topics may be far too low. {advice}")
    if census.damaged:
        notices.append(f"Damaged memories, which are not counted: {len(census.damaged)}.")
    return notices


def _narrowed(cells: Json) -> str:
    """A set of memories in words. An attribute that it does not narrow is left out."""
    every = {"scopes": SCOPES, "classifications": CLASSIFICATIONS, "kinds": KINDS}
    parts = []
    for name, known in (every | {"sources": SOURCES}).items():
        if len(cells[name]) < len(known):
            parts.append(f"{name}: {', '.join(cells[name])}")
    return "; ".join(parts) or "All memories"
