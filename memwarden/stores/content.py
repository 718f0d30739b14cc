"""What a memory of any kind says, and how that is stored.

Each kind has a subclass in its own module, which adds its fields and overrides the rules that
differ for it. `kinds` lists them.

Invariants:
- A field is declared once, with the key that it is stored under. Keys that start with an
  underscore are the gateway's own, and are never shown.
- An absent field reads as its default and stays absent. Assigning None removes a field.
- Content that is opened and stored again gives the same bytes, with keys that are unknown here.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Generic, Literal, Self, TypedDict, TypeVar

import orjson

from memwarden.errors import Invalid
from memwarden.model import CATEGORIES, Category, Json, Kind

T = TypeVar("T")
C = TypeVar("C", bound="Content")

State = Literal["active", "review", "conflict", "archived", "evicted", "conversation", "saved"]
# Why the gateway wrote a version: to correct words, or to show an earlier version again.
WrittenFor = Literal["rectification", "quarantine"]
# Names a place that holds one live memory, such as a key.
Slot = tuple[str | None, ...]
# Gives a stored string as it is compared, or None if a value in it was erased or dropped.
Comparable = Callable[[str], str | None]

# The fields that are redacted, of all kinds. The order is part of the stored format: values are
# numbered in it, and erasures address their cuts by it. Add new ones at the end.
FREE_TEXT = (
    "text",
    "metadata",
    "authority",
    "tags",
    "purpose",
    "participants",
    "entity",
    "relation",
    "value",
    "name",
    "preconditions",
    "steps",
    "postconditions",
    "parameters",
    "role",
    "tool",
    "error",
    "counters",
)
# The fields for which the last writer wins in a convergent edit.
CONVERGENT = ("text", "metadata", "importance", "purpose", "pinned")
# Opens the mark that stands in a stored string where a detected value stood.
MARK_OPEN = "\ufdd0"

_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Archival(TypedDict):
    """What archived a memory, and the id of the memory that stands for it, if any."""

    by: str
    into: str | None


class Field(Generic[T]):
    """One field of a content type. It is stored under its own name, unless `key` is given."""

    def __init__(self, key: str = "", *, default: T | None = None) -> None:
        self.key = key
        self._default: Any = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = self.key or name

    def __get__(self, content: "Content", owner: type) -> T:
        value: T = content._stored.get(self.key, self._default)
        return value

    def __set__(self, content: "Content", value: T | None) -> None:
        if value is None:
            content._stored.pop(self.key, None)
        else:
            content._stored[self.key] = value


class Content:
    """The fields and rules that all kinds share. Strings hold marks, never detected values.

    Copies share their lists and mappings, so assign a new one instead of changing one in place.
    """

    __slots__ = ("_stored",)

    kind: ClassVar[Kind]
    # The fields of a request that only this kind takes.
    own_fields: ClassVar[tuple[str, ...]] = ()
    # The fields that `compose_text` reads.
    composed_from: ClassVar[tuple[str, ...]] = ()
    # A temporary kind gets a time to live by default, and ending it sooner needs no `delete`.
    is_temporary: ClassVar[bool] = False

    # Every stored version has these.
    text = Field[str](default="")
    subjects = Field[list[str]]()
    state = Field[State]()
    importance = Field[float]()
    occurred_at = Field[int]()
    created_at = Field[int]()
    updated_at = Field[int](default=0)  # 0 until it is first stored

    # What a writer may give.
    key = Field[str | None]()
    session = Field[str | None]()
    task = Field[str | None]()
    role = Field[str | None]()
    purpose = Field[str | None]()
    pinned = Field[bool | None]()
    tags = Field[Sequence[str]](default=())
    metadata = Field[Mapping[str, Any]](default=_EMPTY)
    authority = Field[Json | list[Json] | None]()
    derived_from = Field[Sequence[str]](default=())
    feedback = Field[float | None]()
    categories = Field[Sequence[Category]](default=())  # sensitive topics, besides those detected

    # What the gateway notes when it stores a memory.
    position = Field[int | None]()  # in its session; a turn keeps it when it becomes an episode
    detected_categories = Field[Sequence[Category]]("_topics", default=())
    utc_offset = Field[int]("_utc_offset", default=0)  # of `occurred_at`, as its writer gave it
    text_is_composed = Field[bool]("_composed", default=False)
    has_default_ttl = Field[bool]("_lapses", default=False)
    retain_until = Field[int | None]("_retain_until")  # a limit that no update can extend

    # Provenance. Each version has its own; those that release 0.1.0 stored have none.
    author = Field[str | None]("_by")
    # The version whose words it builds on, or 0 for none. Absent, it is the version before.
    basis = Field[int | None]("_basis")
    written_for = Field[WrittenFor | None]("_for")

    # A framework's state, which has the state `saved`: what is not text, in base64.
    saved_data = Field[str]("_data", default="")

    # Convergent edits. `tag_versions` runs parallel to `tags`, and `counter_totals` to
    # `counters`, so that neither holds a word that an erasure must reach.
    counters = Field[Mapping[str, int]](default=_EMPTY)
    counter_totals = Field[Sequence[Mapping[str, int]]]("_counts", default=())
    tag_versions = Field[Sequence[Sequence[str]]]("_dots", default=())
    removed_tag_versions = Field[Sequence[str]]("_removed", default=())
    edit_stamps = Field[Mapping[str, Sequence[int | str]]]("_stamps", default=_EMPTY)

    # Generalisations and patterns. Both mappings are by the id of a source.
    source_subjects = Field[Mapping[str, Sequence[str]] | None]("_people")  # their handles
    tally = Field[Mapping[str, Sequence[int]] | None]("_tally")  # case number, and its success
    seen_in = Field[int | None]()

    # Upkeep.
    archival = Field[Archival | None]("_archived")
    made_by_upkeep = Field[bool]("_by_upkeep", default=False)
    was_restored = Field[bool]("_restored", default=False)
    fresh_at = Field[int | None]("_fresh_at")  # it ages from here, if this is after `occurred_at`
    merged_uses = Field[int]("_merged_uses", default=0)  # of the duplicates merged into it

    # What a rollback leaves as it is today: where the memory stands, and what has been counted.
    _kept_by_rollback: ClassVar[tuple[Field[Any], ...]] = (
        state,
        pinned,
        position,
        has_default_ttl,
        counters,
        counter_totals,
        removed_tag_versions,
        archival,
        fresh_at,
        was_restored,
        merged_uses,
        feedback,
        tally,
    )

    def __init__(self, stored: Json) -> None:
        """Take over a mapping by stored keys. See `kinds` for the usual ways to get content."""
        self._stored = stored

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Content):
            return NotImplemented
        return self.kind == other.kind and self._stored == other._stored

    __hash__ = None  # type: ignore[assignment]  # its fields can change

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    # As a whole

    def of_type(self, content_type: type[C]) -> C:
        """This same content, for a caller that knows its kind."""
        if not isinstance(self, content_type):
            raise TypeError(f"Expected {content_type.kind} content, and got {self.kind}.")
        return self

    def to_bytes(self) -> bytes:
        """The body of a record."""
        return orjson.dumps(self._stored)

    def copy(self) -> Self:
        """A copy whose fields can be assigned without changing this one."""
        return type(self)(dict(self._stored))

    def public_fields(self) -> Json:
        """The fields that are present and may be shown, named as in requests and answers."""
        return {key: value for key, value in self._stored.items() if key[0] != "_"}

    def with_fields(self, fields: Mapping[str, Any]) -> Self:
        """A copy with these public fields replaced. None removes one."""
        stored = dict(self._stored)
        for name, value in fields.items():
            if value is None:
                stored.pop(name, None)
            else:
                stored[name] = value
        return type(self)(stored)

    def overlaid_with(self, newer: "Content") -> Self:
        """A copy that takes every field that `newer` has, and keeps the others."""
        return self.with_fields(newer._stored)

    def replaced_by(self, newer: "Content") -> "Content":
        """The next version, saying what `newer` says. It keeps its age, pin and hard limit."""
        successor = type(newer)({})
        successor.pinned = self.pinned
        successor = successor.overlaid_with(newer)
        successor.created_at = self.created_at
        successor.keep_at_most_until(self.retain_until)
        return successor

    def rolled_back_to(self, earlier: "Content") -> Self:
        """The next version, saying what `earlier` said, about the subjects of both."""
        content = type(self)(dict(earlier._stored))
        for field in self._kept_by_rollback:
            content._stored.pop(field.key, None)
            if field.key in self._stored:
                content._stored[field.key] = self._stored[field.key]
        content.subjects = list(dict.fromkeys([*self.subjects, *earlier.subjects]))
        content.keep_at_most_until(self.retain_until)
        return content

    # Rules that are the same for all kinds

    @property
    def is_generalisation(self) -> bool:
        """Whether it was made from memories about different people, and so is about nobody."""
        return self.source_subjects is not None

    @property
    def all_categories(self) -> list[Category]:
        """Its sensitive topics: those that were detected, given or inherited."""
        present = (*self.categories, *self.detected_categories)
        if not present:
            return []
        return [category for category in CATEGORIES if category in present]

    def keep_at_most_until(self, moment: int | None) -> None:
        """Set a hard limit, which no later update can extend."""
        if moment is None:
            return
        if self.retain_until is None or moment < self.retain_until:
            self.retain_until = moment

    def archive(self, by: str, into: str | None = None) -> None:
        """Put it in the archive. `into` is the id of the memory that stands for it."""
        self.state = "archived"
        self.archival = {"by": by, "into": into}

    def stamp_plain_change(self, names: Collection[str], now: int, version: int) -> None:
        """Note a change that was no convergent edit, so that earlier edits do not undo it."""
        stamps = dict(self.edit_stamps)
        for name in CONVERGENT:
            if name in names:
                stamps[name] = [now, "", ""]
        self.edit_stamps = stamps or None
        if "tags" in names:
            self.tag_versions = [[f"v{version}"] for _ in self.tags] or None

    # Rules that a kind may override

    @property
    def is_turn(self) -> bool:
        """In a session: whether it is something said, and not a value that stands."""
        return not (self.key or self.authority)

    @property
    def is_plain(self) -> bool:
        """Whether upkeep may merge or fade it, because no key, graph or dispute depends on it."""
        return self.key is None and not self.is_generalisation

    @property
    def can_be_archived(self) -> bool:
        """Whether a caller may archive it. What holds a slot is updated or deleted instead."""
        return self.key is None

    @property
    def protects_its_source(self) -> bool:
        """Whether only someone who may claim its source can replace it with a less trusted one."""
        return bool(self.authority)

    def slot(self, comparable: Comparable) -> Slot | None:
        """The slot that it holds, among the memories of its kind, scope and subjects."""
        if self.key is None:
            return None
        return ("key", self.key)

    def check_shape(self) -> None:
        """Raise `Invalid` unless its fields go together."""

    def compose_text(self) -> str:
        """The text that its other fields give, with or without marks in them."""
        return self.text

    def use_composed_text(self) -> None:
        """Compose the text, and let it follow the other fields from now on."""
        self.text = self.compose_text()
        self.text_is_composed = True

    def follow_update(self, changes: Mapping[str, Any], now: int) -> None:
        """Bring up to date what depends on the fields that an update has just changed."""
        if "text" in changes:
            self.text_is_composed = None
        elif self._text_follows_fields and not changes.keys().isdisjoint(self.composed_from):
            self.use_composed_text()

    def recount_tally(self) -> None:
        """Set the figures of a pattern that the gateway found, from its `tally`.

        Every source holds the pattern's words, so only these figures depend on any one source.
        """
        self.seen_in = len(self._tallied_cases())

    # For subclasses

    @property
    def _text_follows_fields(self) -> bool:
        return self.text_is_composed

    def _tallied_cases(self) -> dict[int, int]:
        """Whether each case succeeded. A case is a task or a person."""
        cases = {}
        for case, succeeded in (self.tally or {}).values():
            cases[case] = succeeded
        return cases

    def _check_needs(self, name: str, *needed: str) -> None:
        if name not in self._stored:
            return
        missing = [f"`{other}`" for other in needed if other not in self._stored]
        if missing:
            raise Invalid(f"`{name}` needs {' and '.join(missing)} too.")

    def _check_not_both(self, name: str, other: str) -> None:
        if name in self._stored and other in self._stored:
            raise Invalid(f"A memory may have `{name}` or `{other}`, but not both.")
