"""A LangGraph store. An item is a pinned semantic memory, with its value in `metadata`.

Its namespace and key are the memory's `task` and `key`, which are sealed but not redacted. A prefix does not say
whether other subjects lie below it, so a put leaves a signpost at each prefix that maps to another subject. A search
that meets one crosses subjects, or is denied: it never answers with a part.

A signpost is never about the prefix's subject: an erasure of that id would find it, and pass for a success. Nor is it
about nobody, or every recall would see it. All lie under one reserved id, and name their prefix by its digest.
"""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain, islice
from typing import Any

from memwarden.client.calls import Calls
from memwarden.client.memory import Memory
from memwarden.errors import Conflict, Denied, Invalid, NotFound
from memwarden.gateway.integrations._filters import ValueFilter
from memwarden.gateway.integrations._support import (
    Caller,
    about,
    all_of,
    as_name,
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
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        TTLConfig,
        get_text_at_path,
    )

__all__ = ["MemwardenStore"]

Namespace = tuple[str, ...]

_FORMAT = {"langgraph": 1}
_SESSION = (
    "langgraph"  # one numbering of tokens for each subject, so that what was read can be put back
)
_MOST_RANKED = 100
_REFRESH_STEP = (
    0.01  # of the time to live: each refresh is a new version, so a burst of reads makes only one
)


def _last_part(namespace: Namespace) -> str:
    return namespace[-1]


def _warn_if_misfiled(namespace: Namespace) -> None:
    """Warn about ("u42", "memories"), which files everybody's items under one subject."""
    if is_label(namespace[-1]) and not all(map(is_label, namespace)):
        warnings.warn(
            "MemwardenStore takes the last part of a namespace for the person's id, but here that is "
            "an ordinary word. Exports, holds and restrictions will miss these items. Say which "
            "part is the id, as in MemwardenStore(memory, subject=lambda ns: ns[0]).",
            stacklevel=2,
        )


class MemwardenStore(BaseStore):
    """`subject` maps a namespace to the person it is about, or to None for nobody.

    It is also given prefixes, and may raise IndexError for one that is too short to tell. With `reveal`, values come
    back as far as the policy allows. `ttl` is LangGraph's `TTLConfig`, in minutes.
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
        self._memory, self._subject_of, self._team = Caller(memory, justification), subject, team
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
        self._memory.blocking()
        return self._batch(list(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await in_thread(self._batch, list(ops))

    def _batch(self, ops: list[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads see the state before the batch, and the last put of a key wins."""
        results = [self._read(op) for op in ops]
        changes = {
            (tuple(op.namespace), op.key): op for op in ops if isinstance(op, PutOp)
        }.values()
        if puts := [op for op in changes if op.value is not None]:
            writes = [self._write(op) for op in puts]
            self._memory.remember_batch([*writes, *self._missing_signposts(puts)])
        for op in changes:
            for memory in self._find(op.namespace, op.key) if op.value is None else ():
                with suppress(NotFound):  # someone else was faster
                    self._memory.forget(memory.id)
        return results

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            found = self._find(op.namespace, op.key, **self._shown)[:1]
            self._refresh(found if op.refresh_ttl else [])
            return Item(**_item(found[0])) if found else None
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        if not isinstance(op, PutOp):
            raise Invalid(
                "A batch holds GetOp, SearchOp, ListNamespacesOp and PutOp, and nothing else."
            )
        return None

    def _subject(self, namespace: Namespace) -> str | None:
        try:
            return self._subject_of(tuple(namespace))
        except IndexError:
            raise Invalid(
                "This namespace is too short for the store's `subject` mapping."
            ) from None

    def _list(self, **filters: Any) -> Iterator[Memory]:
        return (
            one
            for one in self._memory.every(**self._ours, **filters)
            if self._team in (None, one.team)
        )

    def _find(self, namespace: Namespace, key: str, **shown: Any) -> list[Memory]:
        return list(
            self._list(**about(self._subject(namespace)), key=as_name([*namespace, key]), **shown)
        )

    def _write(self, op: PutOp) -> Json:
        if not isinstance(op.value, Mapping):
            raise Invalid("An item's value is a dict.")
        if self._subject_of is _last_part:
            _warn_if_misfiled(op.namespace)
        subject, value = self._subject(op.namespace), dict(op.value)
        paths = op.index or ()
        lines = [f"{path}: {text}" for path in paths for text in get_text_at_path(value, path)]
        text = "\n".join(_lines(value) if op.index is None else lines)
        metadata: Json = {**_FORMAT, "value": value, "indexed": bool(text)}
        write = self._keyed(subject, as_name([*op.namespace, op.key]), text or "LangGraph item")
        write |= {"task": as_name(op.namespace), "metadata": metadata}
        if op.ttl is not None:
            metadata |= {"ttl": float(op.ttl), "put_at": system_clock().timestamp()}
            write["expires_at"] = system_clock() + timedelta(minutes=op.ttl)
        return (
            write | {"session": _SESSION, "resolve_tokens": True} if holds_tokens(value) else write
        )

    def _keyed(self, subject: str | None, key: str, text: str) -> Json:
        subjects = [] if subject is None else [subject]
        return self._label | {"subjects": subjects, "key": key, "text": text, "pinned": True}

    def _missing_signposts(self, puts: list[PutOp]) -> Iterator[Json]:
        places: set[Namespace] = set()
        for op in puts:
            for prefix in (tuple(op.namespace[:length]) for length in range(1, len(op.namespace))):
                with suppress(IndexError):
                    if self._subject_of(prefix) != self._subject(op.namespace):
                        places.add(prefix)
        for prefix in sorted(places):
            with suppress(Denied):  # a principal that only writes cannot look
                if not self._bound and not self._has_signpost(prefix):
                    yield self._keyed(SIGNPOSTS, _digest(prefix), "LangGraph namespace")

    @cached_property
    def _bound(self) -> bool:
        """A bound credential reaches no other subject, and so no signpost."""
        return bool(self._memory.call("GET /v1/whoami")["bound"])

    def _has_signpost(self, prefix: Namespace) -> bool:
        return not self._bound and any(self._list(**about(SIGNPOSTS), key=_digest(prefix)))

    @contextmanager
    def _below(self, prefix: Namespace) -> Iterator[Json]:
        """The filters that reach every item under a prefix."""
        if (where := self._one_subject(prefix)) is not None:
            yield where
        else:
            with crossing(
                "This namespace prefix", "Give a whole namespace, or have the policy grant it."
            ):
                yield {"all_subjects": True}

    def _one_subject(self, prefix: Namespace) -> Json | None:
        try:
            subject = self._subject_of(prefix)
        except IndexError:
            return None
        if not prefix or self._has_signpost(prefix):
            return None
        # Bound credentials leave no signposts, so where nothing is known of a subject, whoever may look further does.
        known = self._memory.list_memories(
            **self._ours, **about(subject), metadata=_FORMAT, limit=1
        ).memories
        if not known and "search_all" in self._memory.call("GET /v1/whoami")["operations"]:
            return None
        return about(subject)

    def _search(self, op: SearchOp) -> list[SearchItem]:
        if op.limit < 0 or op.offset < 0:
            raise Invalid("`limit` and `offset` cannot be negative.")
        prefix, wanted, end = (
            tuple(op.namespace_prefix),
            ValueFilter(op.filter),
            op.offset + op.limit,
        )

        def passes(memory: Memory) -> bool:
            inside = _namespace(memory)[: len(prefix)] == prefix and self._team in (
                None,
                memory.team,
            )
            return inside and wanted.passes(memory.metadata["value"])

        with self._below(prefix) as where:
            filters = where | self._shown | {"metadata": all_of([_FORMAT, *wanted.for_gateway])}
            matches = _by_namespace(filter(passes, self._list(**filters)))
            if op.query:
                matches = self._ranked(op.query, filters, passes, matches, end)
            page = list(islice(matches, op.offset, end))
        self._refresh(page if op.refresh_ttl else [])
        own = self._renumbered if "all_subjects" in where else lambda memory: memory
        return [SearchItem(**_item(own(memory)), score=memory.score) for memory in page]

    def _ranked(
        self,
        query: str,
        filters: Json,
        passes: Callable[[Memory], bool],
        matches: Iterator[Memory],
        needed: int,
    ) -> Iterator[Memory]:
        """The matches that the gateway ranks, and after them the others, without a score."""
        fields = (
            self._ours | filters | {"metadata": all_of([filters["metadata"], {"indexed": True}])}
        )
        fields |= {"limit": _MOST_RANKED, "min_relevance": -1}
        best = self._memory.recall(query, **fields)
        ranked = list(filter(passes, best))
        if len(ranked) >= needed:
            return iter(ranked)
        everything = list(matches)
        if len(best) == _MOST_RANKED and len(tasks := {one.task for one in everything}) == 1:
            ranked = list(
                filter(passes, self._memory.recall(query, **fields, task=tasks.pop()))
            )  # crowded out
        ids = {memory.id for memory in ranked}
        return chain(ranked, (memory for memory in everything if memory.id not in ids))

    def _renumbered(self, memory: Memory) -> Memory:
        """With the tokens of its own subject, which are those that a put understands."""
        return (
            self._memory.get(memory.id, **self._shown) if holds_tokens(memory.metadata) else memory
        )

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        paths = {condition.match_type: tuple(condition.path) for condition in conditions}
        prefix, last = (*paths.get("prefix", ()), "*"), (paths.get("suffix") or ("*",))[-1]
        if self._subject_of is _last_part and last != "*":
            found = set(map(_namespace, self._list(**about(last), metadata=_FORMAT)))
        else:
            with self._below(prefix[: prefix.index("*")]) as where:
                found = set(map(_namespace, self._list(**where, metadata=_FORMAT)))
        matching = {
            one[: op.max_depth]
            for one in found
            if all(_matches(one, condition) for condition in conditions)
        }
        return sorted(matching)[op.offset : op.offset + op.limit]

    def _refresh(self, memories: list[Memory]) -> None:
        for memory in memories:
            if "ttl" in memory.metadata and memory.expires_at is not None:
                ttl = timedelta(minutes=memory.metadata["ttl"])
                if (until := system_clock() + ttl) - memory.expires_at > ttl * _REFRESH_STEP:
                    with suppress(
                        Conflict, NotFound, Denied
                    ):  # changed since, or this principal only reads
                        self._memory.update(memory.id, expires_at=until, if_version=memory.version)


def _digest(prefix: Namespace) -> str:
    return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()


def _namespace(memory: Memory) -> Namespace:
    return tuple(json.loads(memory.key or "")[:-1])


def _item(memory: Memory) -> Json:
    *namespace, key = json.loads(memory.key or "")
    put_at = memory.metadata.get(
        "put_at"
    )  # a refresh is an update of the memory, but not of the item
    times = {
        "created_at": memory.created_at,
        "updated_at": memory.updated_at if put_at is None else datetime.fromtimestamp(put_at, UTC),
    }
    return {"namespace": tuple(namespace), "key": key, "value": memory.metadata["value"], **times}


def _by_namespace(memories: Iterable[Memory]) -> Iterator[Memory]:
    """Namespace by namespace, in the order of their first items. The first needs no waiting for the rest."""
    groups: dict[str | None, list[Memory]] = {}
    for memory in memories:
        if groups.setdefault(memory.task, []) is next(iter(groups.values())):
            yield memory
        else:
            groups[memory.task].append(memory)
    yield from chain.from_iterable(groups.values())


def _lines(value: Any, label: object = "") -> Iterator[str]:
    """A value as the text that is searched. Each part keeps its key, by which the detector knows a password."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _lines(inner, key)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _lines(inner, label)
    elif value is not None:
        yield f"{label}: {value}"


def _matches(namespace: Namespace, condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(
        wanted in ("*", part) for part, wanted in pairs
    )
