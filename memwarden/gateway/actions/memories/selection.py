"""Which memories a search or a list may see.

Policy, scope, subject, purpose, source and age apply before ranking: no score brings a memory back.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from memwarden.database import Reader, Stale
from memwarden.gateway.actions.memories.candidates import Everything, Wanted, pushed_down
from memwarden.gateway.actions.memories.content_filters import content_test
from memwarden.gateway.actions.memories.lapsing import keep_lapsed_turns
from memwarden.gateway.actions.memories.requests import Selection
from memwarden.gateway.actions.memories.showing import View, view_for
from memwarden.gateway.actions.memories.visibility import readable_versions, shared_partitions
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject
from memwarden.model import DAY, Json, Label, Operation
from memwarden.stores import partitions, reading
from memwarden.stores.search import Filter, Index, eligible

_ITEMS_AT_ONCE = 50_000  # how many memories a search across subjects holds open together
_PAGED_AT_ONCE = 10_000  # the same for large partitions, which the cache does not count


class Selected:
    """A decided selection. Making one raises `Denied` if the caller may not search like this."""

    def __init__(self, access: Access, request: Selection) -> None:
        self._access = access
        self._request = request
        self.operation: Operation = "search_all" if request.all_subjects else "search"
        self.subject: Subject | None = None
        if request.subject is not None:
            self.subject = access.people.find(request.subject)
        access.entry.kind = None
        if request.kinds and len(request.kinds) == 1:
            access.entry.kind = request.kinds[0]

        access.require(self.operation, about=request.subject)
        if request.subject is None:
            # Nothing else need touch the vault, and the cache must not answer while it is down.
            access.vault.database.ping()

        self.view: View = view_for(access, request.session, request.subject, reveal=request.reveal)
        self.damaged: set[str] = set()
        self._closed_subjects: set[str] = set()
        self._states = request.states
        self.filter = Filter(
            admits=cache(self._admits),
            now=access.now,
            oldest=self._oldest(),
            task=request.task,
            session=request.session,
            only_session=request.only_session,
            test=content_test(access, request),
        )

    def groups(self, wanted: Wanted | None = None) -> Iterator[list[Index]]:
        """The partitions to look in: one group, or as many as bounded memory needs.

        `wanted` says what is sought, so that not all of a large partition has to be read.
        """
        group: list[Index] = []
        size = 0
        for index, is_page in self._indexes(wanted or Everything()):
            if not len(index):
                continue
            group.append(index)
            if is_page:
                size += len(index) * (_ITEMS_AT_ONCE // _PAGED_AT_ONCE)
            elif self._request.all_subjects:
                size += len(index)
            if size >= _ITEMS_AT_ONCE:
                yield group
                group = []
                size = 0
        yield group

    def read_partitions(self) -> list[partitions.Partition]:
        """The subject's partition and the caller's shared ones, in one query for the access."""
        ids = shared_partitions(self._access)
        if self.subject is not None:
            ids.append(self.subject.handle)
        return self._access.people.partitions(ids)

    def show(self, memories: list[Opened]) -> list[Json]:
        """Record the decision on each result's label, and show the results."""
        access = self._access
        groups = dict.fromkeys((one.record.label, one.record.subjects) for one in memories)
        for label, subjects in groups:
            access.require_on(self.operation, label, subjects)
        if memories:  # name the rule that gave the best result, and not any that allows a search
            best = memories[0].record
            access.entry.decision = access.decide(self.operation, best.label, best.subjects)
        access.records.confirm_working(memories)
        access.relies_on.update(opened.key_id for opened in memories)
        return self.view.show(memories)

    def _may_see(self, label: Label, subjects: tuple[str, ...], state: str) -> bool:
        """State, restrictions, subject and policy."""
        if state not in self._states or not self._closed_subjects.isdisjoint(subjects):
            return False
        is_about_subject = self.subject is not None and self.subject.handle in subjects
        if subjects and not is_about_subject and not self._request.all_subjects:
            return False
        short_term = state == "saved"  # a framework's thread
        return self._access.decide(self.operation, label, subjects, short_term=short_term).allowed

    def _admits(self, label: Label, subjects: tuple[str, ...], state: str) -> bool:
        """`_may_see`, and then the request's own filters on the label."""
        request = self._request
        return (
            self._may_see(label, subjects, state)
            and (request.kinds is None or label.kind in request.kinds)
            and (request.scopes is None or label.scope in request.scopes)
            and (request.sources is None or label.source in request.sources)
            and (request.owner is None or label.owner == request.owner)
            and not (request.only_subject and not subjects)
        )

    def _oldest(self) -> int | None:
        request = self._request
        if request.max_age_days is None:
            return None
        moment = self._access.now
        if request.as_of is not None:
            moment = min(request.as_of, moment)
        return moment - round(request.max_age_days * DAY)

    def _partitions(self) -> Iterator[partitions.Partition]:
        access = self._access
        if self._request.all_subjects:
            for partition in all_partitions(access.database):
                access.people.saw(partition)
                yield partition
            return
        for partition in self.read_partitions():
            if partition.state == "open" and partition.generation:
                yield partition

    def _indexes(self, wanted: Wanted) -> Iterator[tuple[Index, bool]]:
        """Each index, and whether it is only a page of a large partition."""
        for partition in self._partitions():
            opened = self._access.records.cache.get(partition)
            prepare = partial(self._prepare, partition.id)
            if opened.large is None:
                self._restart_if_turns_lapsed(opened.index)
                yield prepare(opened.index), False
            else:
                where = pushed_down(
                    self._access, self._request, self.operation, self.filter, opened.large
                )
                for index in wanted.within(opened.large, where, prepare, self.filter):
                    yield index, True
            self.damaged |= opened.damaged

    def _restart_if_turns_lapsed(self, index: Index) -> None:
        access = self._access
        expired = [item.payload for item in index.expired(access.now)]
        if not expired or access.committed or self._request.all_subjects:
            return
        if keep_lapsed_turns(access.job_services(), access, expired):
            raise Stale

    def _prepare(self, partition_id: str, index: Index) -> Index:
        """Note which of an index's other subjects are closed, and apply `as_of`."""
        self._closed_subjects |= self._access.people.closed(index.subjects - {partition_id})
        if self._request.as_of is None:
            return index
        return self._as_of(index, self._request.as_of)

    def _as_of(self, index: Index, moment: int) -> Index:
        """The versions that held at a moment, of the memories that the caller may see today."""
        access = self._access
        items = []
        expiry_today = {}
        rows = []
        for item in eligible([index], Filter(self._may_see, access.now)):
            record = item.payload.record
            if record.valid_from <= moment:
                items.append(item)
                continue
            self.view.newest[item.id] = item.label
            expiry_today[item.id] = item.expires_at
            if record.version > 1:
                rows.append(reading.as_of(access.database, item.id, moment))

        for opened in readable_versions(access, self.operation, rows):
            item = access.records.item(opened)
            items.append(replace(item, expires_at=expiry_today[item.id]))
        then = Index()
        then.put(items)
        return then


def all_partitions(reader: Reader) -> Iterator[partitions.Partition]:
    """Every partition, read a page at a time."""
    page = partitions.page(reader, "")
    while page:
        yield from page
        page = partitions.page(reader, page[-1].id)
