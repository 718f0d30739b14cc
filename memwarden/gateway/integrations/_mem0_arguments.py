"""Check mem0's arguments, and translate them to the gateway's fields. No I/O."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.integrations._support import as_name
from memwarden.model import Json

FORMAT = "mem0/1"
NO_USER = "mem0:"  # begins the subject of a run or an agent, and so no `user_id`
IDS = ("user_id", "agent_id", "run_id")
ADVICE = {
    **dict.fromkeys(("prompt", "memory_type", "chat"), "The gateway has its own extraction"),
    **dict.fromkeys(IDS, "Give it in `filters`"),
    "limit": "Use `top_k`",
    "show_expired": "An expired memory is shredded",
    "reset": "Use `delete_all` for one id, or an erasure for a person",
    "project": "Use the gateway's settings and policy",
    "MemoryClient": "Use `Memory(memwarden.Client(url, key))`",
    "AsyncMemoryClient": "Use `AsyncMemory(memwarden.AsyncClient(url, key))`",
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
    if not isinstance(metadata, Mapping) or not set(IDS).isdisjoint(metadata):
        raise WrongArgument(
            "`metadata` must be a dict, without `user_id`, `agent_id` and `run_id`."
        )
    return dict(metadata)


def fields_for(given_ids: Json, metadata: Json | None, expiration_date: date | str | None) -> Json:
    """The fields of a write that say whose memory it is, and how it is found."""
    ids = checked_ids(**given_ids)
    fields: Json = {"subjects": [subject_for(ids)], "expires_at": end_of(expiration_date)}
    ids.pop("user_id", None)
    fields["metadata"] = checked_metadata(metadata) | ids
    if ids:  # `metadata` can be filtered but may be redacted; `task` comes back exactly
        fields["task"] = as_name([FORMAT, ids.get("agent_id"), ids.get("run_id")])
    return fields


def checked_messages(messages: Any) -> list[Json]:
    """The messages that say something, each with its text as `content`, without the system's."""
    if isinstance(messages, str):
        messages = {"role": "user", "content": messages}
    if not isinstance(messages, list):
        messages = [messages]
    kept = []
    for position, message in enumerate(messages):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise WrongArgument(f"Message {position} must be a dict whose `role` is a string.")
        text = _text_of(message.get("content"), position)
        if text.strip() and message["role"] != "system":
            kept.append(message | {"content": text})
    return kept


def _text_of(content: object, position: int) -> str:
    """As in mem0, a tool call or an image has none."""
    if content is None:
        return ""
    if isinstance(content, str):
        return content
    if isinstance(content, dict) and "type" in content:
        content = [content]
    if not isinstance(content, list):
        raise WrongArgument(
            f"The `content` of message {position} must be a string, a list of parts or None."
        )
    texts = []
    for part in content:
        text = part
        if isinstance(part, dict):
            text = part.get("text")
        if isinstance(text, str):
            texts.append(text)
    return " ".join(texts)


def names_of_settings(config: Any) -> list[str]:
    """What a configuration sets. It is a dict, or mem0's `MemoryConfig`."""
    if isinstance(config, Mapping):
        return sorted(map(str, config))
    if hasattr(config, "model_fields_set"):
        return sorted(config.model_fields_set)
    raise WrongArgument("Give a client of the gateway, or mem0's configuration as a dict.")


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
