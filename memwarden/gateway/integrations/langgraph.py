"""A LangGraph store and checkpointer.

An item of the store is a pinned semantic memory, with its value in `metadata`.
Its namespace and key are the memory's `task` and `key`, which are sealed but not redacted. A
prefix does not say whether other subjects lie below it, so a put leaves a signpost at each prefix
that maps to another subject. A search that meets one crosses subjects, or is denied: it never
answers with a part.

A signpost is never about the prefix's subject: an erasure of that id would find it, and pass for a
success. Nor is it about nobody, or every recall would see it. All lie under one reserved id, and
name their prefix by its digest.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from itertools import chain, islice
from typing import Any

from memwarden.client.calls import Calls
from memwarden.client.memory import Memory
from memwarden.errors import Conflict, Denied, Invalid, NotFound
from memwarden.gateway.integrations._filters import ValueFilter
from memwarden.gateway.integrations._moving import MoveReport, Record, begin_report, move
from memwarden.gateway.integrations._saver import MemwardenSaver
from memwarden.gateway.integrations._store_items import (
    Namespace,
    grouped_by_namespace,
    item_fields,
    matches,
    namespace_of,
    signpost_key,
    text_lines,
)
from memwarden.gateway.integrations._store_moving import items_of, with_times_of
from memwarden.gateway.integrations._support import (
    Caller,
    about,
    all_of,
    as_name,
    as_subjects,
    crossing,
    extra,
    holds_tokens,
    in_thread,
)
from memwarden.gateway.namespaces import SIGNPOSTS, is_label
from memwarden.model import Classification, Json, Scope, system_clock

with extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        TTLConfig,
        get_text_at_path,
    )

__all__ = ["MemwardenSaver", "MemwardenStore"]

_FORMAT = {"langgraph": 1}
# One numbering of tokens for each subject, so that what was read can be put back.
_SESSION = "langgraph"
_MOST_RANKED = 100
# A share of the time to live. Each refresh is a new version, so a burst of reads makes only one.
_REFRESH_STEP = 0.01


def _last_part(namespace: Namespace) -> str:
    return namespace[-1]


class MemwardenStore(BaseStore):
    """A `BaseStore` whose `subject` maps a namespace to a person's id, or to None for nobody.

    `subject` is also given prefixes, and may raise IndexError for one that is too short to tell.
    With `reveal`, values come back as far as the policy allows. `ttl` is LangGraph's `TTLConfig`,
    in minutes.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Calls,
        *,
        subject: Callable[[Namespace], str | None] = _last_part,
        reveal: bool = False,
        scope: Scope = "private",
        team: str | None = None,
        classification: Classification = "internal",
        ttl: TTLConfig | None = None,
        justification: str | None = None,
    ) -> None:
        self._memory = Caller(memory, justification)
        self._subject_of = subject
        self._team = team
        self._shown: Json = {"session": _SESSION, "reveal": reveal}
        self._ours: Json = {"kinds": ["semantic"], "scopes": [scope]}
        self._label: Json = {
            "kind": "semantic",
            "scope": scope,
            "team": team,
            "classification": classification,
        }
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the operations. Reads see the state before the batch, and a key's last put wins."""
        self._memory.require_blocking()
        return self._batch(list(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, to be awaited."""
        return await in_thread(self._batch, list(ops))

    def reveal(self, value: Any, namespace: Namespace) -> Any:
        """Put values in place of the tokens that items of a namespace's subject came with.

        `value` is text or any JSON. A token that cannot be revealed is an error.
        """
        self._memory.require_blocking()
        return self._reveal(value, namespace)

    async def areveal(self, value: Any, namespace: Namespace) -> Any:
        """`reveal`, to be awaited."""
        return await in_thread(self._reveal, value, namespace)

    def move_in(self, source: BaseStore) -> MoveReport:
        """Copy every item of another store, with its namespace, key and times.

        The source is only read. Running it again adds what is missing or has changed there.
        """
        self._memory.require_blocking()
        report = begin_report(self._memory, self._label["scope"])
        move(self._memory, self._records_of(source, report), report)
        return report

    def _records_of(self, source: BaseStore, report: MoveReport) -> Iterator[Record]:
        signposted = None
        for item in items_of(source):
            report.in_source += 1
            name = as_name([*item.namespace, item.key])
            put = PutOp(item.namespace, item.key, item.value)
            try:
                write = with_times_of(item, self._write(put))
            except Invalid as error:
                report.failed[name] = str(error)
                continue
            if item.namespace != signposted:
                signposted = item.namespace
                for signpost in self._missing_signposts([put]):
                    self._memory.remember(**signpost)
            yield Record(name, [write])

    def _reveal(self, value: Any, namespace: Namespace) -> Any:
        session = {"subject": self._subject(namespace), "session": _SESSION}
        return self._memory.call("POST /v1/reveal", value=value, strict=True, **session)["value"]

    def _batch(self, ops: list[Op]) -> list[Result]:
        results = [self._read(op) for op in ops]
        last_puts = {}
        for op in ops:
            if isinstance(op, PutOp):
                last_puts[tuple(op.namespace), op.key] = op
        puts = [op for op in last_puts.values() if op.value is not None]
        if puts:
            writes = [self._write(op) for op in puts]
            self._memory.remember_batch([*writes, *self._missing_signposts(puts)])
        for op in last_puts.values():
            if op.value is None:
                self._delete(op)
        return results

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        if not isinstance(op, PutOp):
            raise Invalid(
                "A batch holds GetOp, SearchOp, ListNamespacesOp and PutOp, and nothing else."
            )
        return None

    def _get(self, op: GetOp) -> Item | None:
        found = self._find(op.namespace, op.key, **self._shown)
        if not found:
            return None
        if op.refresh_ttl:
            self._refresh(found[0])
        return Item(**item_fields(found[0]))

    def _delete(self, op: PutOp) -> None:
        for memory in self._find(op.namespace, op.key):
            with suppress(NotFound):  # someone else was faster
                self._memory.forget(memory.id)

    def _subject(self, namespace: Namespace) -> str | None:
        try:
            return self._subject_of(tuple(namespace))
        except IndexError:
            raise Invalid(
                "This namespace is too short for the store's `subject` mapping."
            ) from None

    def _list(self, **filters: Any) -> Iterator[Memory]:
        return filter(self._is_of_our_team, self._memory.every(**self._ours, **filters))

    def _is_of_our_team(self, memory: Memory) -> bool:
        return self._team is None or self._team == memory.team

    def _find(self, namespace: Namespace, key: str, **shown: Any) -> list[Memory]:
        where = about(self._subject(namespace))
        return list(self._list(**where, key=as_name([*namespace, key]), **shown))

    def _write(self, op: PutOp) -> Json:
        if not isinstance(op.value, Mapping):
            raise Invalid("An item's value is a dict.")
        if self._subject_of is _last_part:
            _warn_if_misfiled(op.namespace)
        subject = self._subject(op.namespace)
        value = dict(op.value)
        text = _indexed_text(op, value)
        write = self._keyed(subject, as_name([*op.namespace, op.key]), text or "LangGraph item")
        write["task"] = as_name(op.namespace)
        write["metadata"] = {**_FORMAT, "value": value, "indexed": bool(text)}
        if op.ttl is not None:
            write["metadata"] |= {"ttl": float(op.ttl), "put_at": system_clock().timestamp()}
            write["expires_at"] = system_clock() + timedelta(minutes=op.ttl)
        if holds_tokens(value):
            write |= {"session": _SESSION, "resolve_tokens": True}
        return write

    def _keyed(self, subject: str | None, key: str, text: str) -> Json:
        fields = {"subjects": as_subjects(subject), "key": key, "text": text, "pinned": True}
        return self._label | fields

    def _missing_signposts(self, puts: list[PutOp]) -> Iterator[Json]:
        prefixes: set[Namespace] = set()
        for op in puts:
            for length in range(1, len(op.namespace)):
                prefix = tuple(op.namespace[:length])
                with suppress(IndexError):
                    if self._subject_of(prefix) != self._subject(op.namespace):
                        prefixes.add(prefix)
        for prefix in sorted(prefixes):
            with suppress(Denied):  # a principal that only writes cannot look
                if not self._is_bound and not self._has_signpost(prefix):
                    yield self._keyed(SIGNPOSTS, signpost_key(prefix), "LangGraph namespace")

    @cached_property
    def _is_bound(self) -> bool:
        """A bound credential reaches no other subject, and so no signpost."""
        return self._memory.whoami()["bound"]

    def _has_signpost(self, prefix: Namespace) -> bool:
        if self._is_bound:
            return False
        return any(self._list(**about(SIGNPOSTS), key=signpost_key(prefix)))

    @contextmanager
    def _filters_below(self, prefix: Namespace) -> Iterator[Json]:
        """The filters that reach every item under a prefix."""
        where = self._filters_for_one_subject(prefix)
        if where is not None:
            yield where
            return
        advice = "Give a whole namespace, or have the policy grant it."
        with crossing("This namespace prefix", advice):
            yield {"all_subjects": True}

    def _filters_for_one_subject(self, prefix: Namespace) -> Json | None:
        """None if other subjects may lie below the prefix."""
        try:
            subject = self._subject_of(prefix)
        except IndexError:
            return None
        if not prefix or self._has_signpost(prefix):
            return None
        where = about(subject)
        # Bound credentials leave no signposts. So if a subject has no items, look further.
        page = self._memory.list_memories(**self._ours, **where, metadata=_FORMAT, limit=1)
        if not page.memories and self._memory.may_cross_subjects():
            return None
        return where

    def _search(self, op: SearchOp) -> list[SearchItem]:
        if op.limit < 0 or op.offset < 0:
            raise Invalid("`limit` and `offset` cannot be negative.")
        prefix = tuple(op.namespace_prefix)
        wanted = ValueFilter(op.filter)
        end = op.offset + op.limit

        def passes(memory: Memory) -> bool:
            if namespace_of(memory)[: len(prefix)] != prefix:
                return False
            return self._is_of_our_team(memory) and wanted.passes(memory.metadata["value"])

        with self._filters_below(prefix) as where:
            filters = where | self._shown | {"metadata": all_of([_FORMAT, *wanted.for_gateway])}
            found = grouped_by_namespace(filter(passes, self._list(**filters)))
            if op.query:
                found = self._ranked(op.query, filters, passes, found, end)
            page = list(islice(found, op.offset, end))
        if op.refresh_ttl:
            for memory in page:
                self._refresh(memory)

        items = []
        for memory in page:
            shown = memory
            if "all_subjects" in where:
                shown = self._renumbered(memory)
            items.append(SearchItem(**item_fields(shown), score=memory.score))
        return items

    def _ranked(
        self,
        query: str,
        filters: Json,
        passes: Callable[[Memory], bool],
        found: Iterator[Memory],
        needed: int,
    ) -> Iterator[Memory]:
        """The matches that the gateway ranks, and after them the others, without a score."""
        fields: Json = self._ours | filters | {"limit": _MOST_RANKED, "min_relevance": -1}
        fields["metadata"] = all_of([filters["metadata"], {"indexed": True}])
        best = self._memory.recall(query, **fields)
        ranked = list(filter(passes, best))
        if len(ranked) >= needed:
            return iter(ranked)

        everything = list(found)
        tasks = {memory.task for memory in everything}
        if len(best) == _MOST_RANKED and len(tasks) == 1:  # other namespaces crowded this one out
            best = self._memory.recall(query, **fields, task=tasks.pop())
            ranked = list(filter(passes, best))
        ranked_ids = {memory.id for memory in ranked}
        unranked = [memory for memory in everything if memory.id not in ranked_ids]
        return chain(ranked, unranked)

    def _renumbered(self, memory: Memory) -> Memory:
        """With the tokens of its own subject, which are those that a put understands."""
        if holds_tokens(memory.metadata):
            return self._memory.get(memory.id, **self._shown)
        return memory

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        paths = {condition.match_type: tuple(condition.path) for condition in conditions}
        suffix = paths.get("suffix") or ("*",)
        prefix = paths.get("prefix", ())
        if "*" in prefix:
            prefix = prefix[: prefix.index("*")]

        if self._subject_of is _last_part and suffix[-1] != "*":
            found = self._stored_namespaces(about(suffix[-1]))
        else:
            with self._filters_below(prefix) as where:
                found = self._stored_namespaces(where)

        matching = set()
        for namespace in found:
            if all(matches(namespace, one.match_type, one.path) for one in conditions):
                matching.add(namespace[: op.max_depth])
        return sorted(matching)[op.offset : op.offset + op.limit]

    def _stored_namespaces(self, where: Json) -> set[Namespace]:
        return set(map(namespace_of, self._list(**where, metadata=_FORMAT)))

    def _refresh(self, memory: Memory) -> None:
        if "ttl" not in memory.metadata or memory.expires_at is None:
            return
        ttl = timedelta(minutes=memory.metadata["ttl"])
        until = system_clock() + ttl
        if until - memory.expires_at > ttl * _REFRESH_STEP:
            with suppress(
                Conflict, NotFound, Denied
            ):  # changed since, or this principal only reads
                self._memory.update(memory.id, expires_at=until, if_version=memory.version)


def _indexed_text(op: PutOp, value: Json) -> str:
    """The text that a search finds an item by. It is empty with `index=False`."""
    if op.index is None:
        return "\n".join(text_lines(value))
    lines = []
    for path in op.index or ():
        for text in get_text_at_path(value, path):
            lines.append(f"{path}: {text}")
    return "\n".join(lines)


def _warn_if_misfiled(namespace: Namespace) -> None:
    """Warn about ("u42", "memories"), which files everybody's items under one subject."""
    if is_label(namespace[-1]) and not all(map(is_label, namespace)):
        warnings.warn(
            "MemwardenStore takes the last part of a namespace for the person's id, but here that "
            "is an ordinary word. Exports, holds and restrictions will miss these items. Say which "
            "part is the id, as in MemwardenStore(memory, subject=lambda ns: ns[0]).",
            stacklevel=2,
        )
