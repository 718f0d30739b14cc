"""Which memories a search or a list may see. Policy, scope, subject, source and freshness come before ranking."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import orjson

from memwarden.gateway.actions.memories.candidates import Everything, Wanted, pushed_down
from memwarden.gateway.actions.memories.marking import identity_of
from memwarden.gateway.actions.memories.read import readable_versions
from memwarden.gateway.actions.memories.requests import Selection
from memwarden.gateway.actions.memories.showing import View, view_for
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import DAY, Json, Label, Operation
from memwarden.redaction import tokens
from memwarden.stores import partitions, reading
from memwarden.stores.record import shared_partition
from memwarden.stores.search import Filter, Index, Item, MetadataFilter, eligible

_ITEMS_AT_ONCE = 50_000  # how many memories a search across subjects holds open together
_PAGED_AT_ONCE = 10_000  # and of large partitions, which the cache does not count


class Selected:
    """A decided selection. Making one raises `Denied` if the caller may not search like this at all."""

    def __init__(self, access: Access, request: Selection) -> None:
        self._access, self._request = access, request
        self.operation: Operation = "search_all" if request.all_subjects else "search"
        self.subject = access.people.find(request.subject) if request.subject is not None else None
        access.entry.kind = request.kinds[0] if request.kinds and len(request.kinds) == 1 else None
        access.require(self.operation, about=request.subject)
        if (
            request.subject is None
        ):  # nothing else need touch the vault, and the cache must not answer in its place
            access.vault.database.ping()
        self.view: View = view_for(access, request.session, request.subject, reveal=request.reveal)
        self.damaged: set[str] = set()
        self._closed: set[str] = set()
        self._states = {"conflict", "active"} if request.state == "conflict" else {request.state}
        moment = access.now if request.as_of is None else min(request.as_of, access.now)
        self.filter = Filter(
            admits=cache(self._admits),
            now=access.now,
            oldest=None
            if request.max_age_days is None
            else moment - round(request.max_age_days * DAY),
            task=request.task,
            session=request.session,
            test=_item_test(access, request),
        )

    def groups(self, wanted: Wanted | None = None) -> Iterator[list[Index]]:
        """The partitions to look in: one group, or as many as bounded memory needs.

        `wanted` says what is sought, so that not all of a large partition has to be read.
        """
        group: list[Index] = []
        size = 0
        for index, is_part in self._indexes(wanted or Everything()):
            if len(index):
                group.append(index)
                size += len(index) * (
                    _ITEMS_AT_ONCE // _PAGED_AT_ONCE if is_part else self._request.all_subjects
                )
            if size >= _ITEMS_AT_ONCE:
                yield group
                group, size = [], 0
        yield group

    def _indexes(self, wanted: Wanted) -> Iterator[tuple[Index, bool]]:
        """Each with whether it is only a part of its partition."""
        for partition in self._partitions():
            opened = self._access.records.cache.get(partition)
            if opened.large is None:
                yield self._prepared(opened.index, partition.id), False
            else:
                where = pushed_down(
                    self._access, self._request, self.operation, self.filter, opened.large
                )
                prepare = partial(self._prepared, partition=partition.id)
                yield from (
                    (index, True)
                    for index in wanted.within(opened.large, where, prepare, self.filter)
                )
            self.damaged |= opened.damaged

    def _prepared(self, index: Index, partition: str) -> Index:
        self._closed |= self._access.people.closed(index.subjects - {partition})
        return index if self._request.as_of is None else self._as_of(index)

    def show(self, memories: list[Opened]) -> list[Json]:
        access = self._access
        for label in dict.fromkeys(opened.record.label for opened in memories):
            access.require_on(self.operation, label)
        if (
            memories
        ):  # name the rule that gave the best result, not just any rule that allows a search
            access.entry.decision = access.decide(self.operation, memories[0].record.label)
        access.records.confirm_working(memories)
        access.relies_on |= {opened.key_id for opened in memories}
        return self.view.show(memories)

    def _partitions(self) -> Iterator[partitions.Partition]:
        access, principal = self._access, self._access.caller.principal
        if self._request.all_subjects:
            after = ""
            while page := partitions.page(access.database, after):
                yield from page
                after = page[-1].id
            return
        ids = [shared_partition("private", principal.name), shared_partition("organization", None)]
        ids += [shared_partition("team", team) for team in sorted(principal.teams)]
        ids += [self.subject.handle] if self.subject else []
        yield from (
            one for one in access.people.partitions(ids) if one.state == "open" and one.generation
        )

    def _admits(self, label: Label, subjects: tuple[str, ...], state: str) -> bool:
        request = self._request
        return (
            self._may_see(label, subjects, state)
            and (request.kinds is None or label.kind in request.kinds)
            and (request.scopes is None or label.scope in request.scopes)
            and (request.sources is None or label.source in request.sources)
            and request.owner in (None, label.owner)
            and not (request.only_subject and not subjects)
        )

    def _may_see(self, label: Label, subjects: tuple[str, ...], state: str) -> bool:
        about = (
            self._request.all_subjects
            or not subjects
            or (self.subject and self.subject.handle in subjects)
        )
        visible = state in self._states and self._closed.isdisjoint(subjects)
        return bool(visible and about and self._access.may(self.operation, label, subjects))

    def _as_of(self, index: Index) -> Index:
        """The versions that held at `as_of`, of the memories that the caller may see today."""
        access, at, then = self._access, self._request.as_of or 0, Index()
        today = eligible([index], Filter(self._may_see, access.now))
        then.put(item for item in today if item.payload.record.valid_from <= at)
        changed = {item.id: item for item in today if item.payload.record.valid_from > at}
        self.view.newest |= {key: item.label for key, item in changed.items()}
        rows = (
            reading.as_of(access.database, key, at)
            for key, i in changed.items()
            if i.payload.record.version > 1
        )
        earlier = map(
            access.records.item, readable_versions(access, self.operation, list(filter(None, rows)))
        )
        then.put(replace(item, expires_at=changed[item.id].expires_at) for item in earlier)
        return then


def _item_test(access: Access, request: Selection) -> Callable[[Item], bool] | None:
    """The filters that look inside a memory, the cheapest first."""
    tests: list[Callable[[Item], bool]] = []
    if request.only_session:
        tests.append(lambda item: item.session == request.session)
    if request.key is not None:
        encoded = orjson.dumps(request.key)
        tests.append(lambda item: encoded in item.payload.record.body)
        tests.append(lambda item: item.payload.record.content.get("key") == request.key)
    if request.state == "conflict":
        tests.append(lambda item: "conflicts_with" in item.payload.record.content)
    if request.metadata:
        tests.append(_metadata_test(access, request.metadata))
    return (lambda item: all(test(item) for test in tests)) if tests else None


@dataclass(frozen=True, slots=True, repr=False)
class _Tokenised:
    """A stored string that holds values. It can be equal to something, but has no order to probe it by."""

    opened: Opened
    marked: str


def _metadata_test(access: Access, raw: Json) -> Callable[[Item], bool]:
    wanted = MetadataFilter.parse(raw)

    def equal(stored: object, asked: str) -> bool:
        if not isinstance(stored, _Tokenised):
            return stored == asked
        if (whole := tokens.MARK.fullmatch(stored.marked)) and whole[1] not in (
            None,
            tokens.ERASED,
        ):
            value = stored.opened.values[int(whole[2])]
            return value.identity == identity_of(access, value.type, asked)
        return stored.opened.spelled(stored.marked) == asked

    def comparable(opened: Opened, value: object) -> object:
        if isinstance(value, dict):
            return {key: comparable(opened, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [comparable(opened, inner) for inner in value]
        return (
            _Tokenised(opened, value) if isinstance(value, str) and tokens.OPEN in value else value
        )

    def test(item: Item) -> bool:
        metadata = item.payload.record.content.get("metadata", {})
        return wanted.matches(
            {key: comparable(item.payload, value) for key, value in metadata.items()}, equal
        )

    return test
