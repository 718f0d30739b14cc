"""Check mem0's arguments, and translate them to the gateway's fields. No I/O."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.integrations._support import all_of
from memwarden.model import Json

NO_USER = "mem0:"  # begins the subject of a run or an agent, and so no `user_id`
_IDS = ("user_id", "agent_id", "run_id")
_OPERATORS = ("eq", "ne", "gt", "gte", "lt", "lte", "in")
_UNFILTERABLE = ("OR", "NOT", "user_id", "created_at", "updated_at", "data", "hash")
_NO_MODEL = "No language model rewrites what is stored: messages are kept as they are, redacted"
ADVICE = {
    **dict.fromkeys(("infer", "prompt", "memory_type", "chat"), _NO_MODEL),
    **dict.fromkeys(_IDS, "Give it in `filters`"),
    "limit": "Use `top_k`",
    "show_expired": "An expired memory is shredded",
    "reset": "Use `delete_all` for one id, or an erasure for a person",
    "project": "Use the gateway's settings and policy",
    "AsyncMemory": "Call `Memory` through `asyncio.to_thread`, or use `memwarden.AsyncClient`",
    "MemoryClient": "Use `Memory(memwarden.Client(url, key))`",
    "AsyncMemoryClient": "Use `Memory(memwarden.Client(url, key))`",
}


class WrongArgument(Invalid, ValueError):
    """A ValueError too, which code that was written for mem0 catches."""


def unsupported_message(name: str) -> str:
    """Why a name of mem0 is not here, and what to do."""
    return f"`{name}` is not supported here. {ADVICE.get(name, 'Leave it out')}."


def refuse(given: Json, *unless_off: str) -> None:
    """Refuse these arguments. Those in `unless_off` ask for nothing if they are None or False."""
    for name, value in given.items():
        is_off = value is None or value is False
        if not (is_off and name in unless_off):
            raise WrongArgument(unsupported_message(name))


def checked_count(top_k: object) -> int:
    """`top_k` as a number of results."""
    if type(top_k) is not int or top_k < 0:
        raise WrongArgument("`top_k` must be an integer that is not negative.")
    return top_k


def checked_ids(**given: Any) -> Json:
    """The ids that are not None, as stripped strings. There must be one."""
    ids = {}
    for name, value in given.items():
        if value is None:
            continue
        text = str(value).strip()
        if isinstance(value, Mapping | list) or text in ("", "*"):
            raise WrongArgument(f"`{name}` must be one id: not blank, and no operator or wildcard.")
        if name == "user_id" and text.startswith(NO_USER):
            raise WrongArgument(
                f"`user_id` cannot begin with {NO_USER}, which is kept for runs and agents."
            )
        ids[name] = text
    if not ids:
        raise WrongArgument("Give at least one of `user_id`, `agent_id` and `run_id`.")
    return ids


def subject_for(ids: Json) -> str:
    """The subject for these ids. It is never nobody, whose memories every recall would see."""
    if "user_id" in ids:
        return str(ids["user_id"])
    if "run_id" in ids:
        return f"{NO_USER}run:{ids['run_id']}"
    return f"{NO_USER}agent:{ids['agent_id']}"


def checked_metadata(metadata: Json | None) -> Json:
    """A copy of the caller's metadata, which must not set an id."""
    if metadata is None:
        return {}
    if not isinstance(metadata, Mapping) or not set(_IDS).isdisjoint(metadata):
        raise WrongArgument(
            "`metadata` must be a dict, without `user_id`, `agent_id` and `run_id`."
        )
    return dict(metadata)


def checked_messages(messages: Any) -> list[Json]:
    """The messages as a list, without the system's."""
    if isinstance(messages, str):
        messages = {"role": "user", "content": messages}
    if not isinstance(messages, list):
        messages = [messages]
    kept = []
    for position, message in enumerate(messages):
        if not _is_message(message):
            raise WrongArgument(
                f"Message {position} must be a dict whose `role` and `content` are strings."
            )
        if message["role"] != "system":
            kept.append(message)
    return kept


def end_of(day: date | str | None) -> datetime | None:
    """When a memory expires: mem0 shows it until its expiration date has ended in UTC."""
    if day is None:
        return None
    try:
        if isinstance(day, str):
            day = date.fromisoformat(day)
        return datetime.combine(day, time.max, UTC)
    except (TypeError, ValueError):
        raise WrongArgument(
            "`expiration_date` must be a date, or a string such as 2027-03-31."
        ) from None


def split_filters(filters: Json | None) -> tuple[Json, Json]:
    """The ids as they were given, and the gateway's filters for all but the subject."""
    given_ids = {}
    others = []
    for name, value in list(_flattened(filters or {})):
        if name not in _IDS:
            others.append((name, value))
        elif name in given_ids:
            raise WrongArgument(
                "`filters` may give each of `user_id`, `agent_id` and `run_id` once."
            )
        else:
            given_ids[name] = value

    conditions = []
    for name, value in checked_ids(**given_ids).items():
        if name != "user_id":
            conditions.append(_condition(name, value))
    for name, value in others:
        conditions.append(_condition(name, value))
    kinds = ["episodic", "semantic", "procedural"]
    return given_ids, {"kinds": kinds, "metadata": all_of(conditions)}


def _is_message(message: object) -> bool:
    if not isinstance(message, dict):
        return False
    return isinstance(message.get("role"), str) and isinstance(message.get("content"), str)


def _flattened(filters: object) -> Iterator[tuple[str, Any]]:
    """The conditions that must all hold, with each AND resolved."""
    if not isinstance(filters, Mapping):
        raise _unsupported_filter()
    for name, value in filters.items():
        if name != "AND":
            yield name, value
        elif isinstance(value, list):
            for inner in value:
                yield from _flattened(inner)
        else:
            raise _unsupported_filter()


def _condition(name: str, value: Any) -> Json:
    if name == "OR" and isinstance(value, list):
        return {"or": [_choice(choice) for choice in value]}
    if name in _UNFILTERABLE or value == "*":
        raise _unsupported_filter()
    if isinstance(value, list):
        return {name: {"in": value}}
    if isinstance(value, Mapping):
        return _with_operators(name, value)
    return {name: value}


def _choice(filters: object) -> Json:
    return all_of([_condition(name, value) for name, value in _flattened(filters)])


def _with_operators(name: str, operators: Mapping[str, Any]) -> Json:
    excluded = operators.get("nin", [])
    if not operators or not isinstance(excluded, list):
        raise _unsupported_filter()
    conditions = [{name: {"ne": value}} for value in excluded]
    for operator, operand in operators.items():
        if operator in _OPERATORS:
            conditions.append({name: {operator: operand}})
        elif operator != "nin":
            raise _unsupported_filter()
    return all_of(conditions)


def _unsupported_filter() -> WrongArgument:
    return WrongArgument(
        "This filter is not supported. `filters` takes the ids, metadata with "
        f"{', '.join(_OPERATORS)} and nin, and lists under AND and OR. "
        "`user_id` cannot stand under OR."
    )
