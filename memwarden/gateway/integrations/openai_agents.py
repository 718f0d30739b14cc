"""A `Session` of the OpenAI Agents SDK. Each item is one turn in working memory."""

import hashlib
import json
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any, cast

from memwarden.client.calls import Calls
from memwarden.client.memory import Memory
from memwarden.errors import Invalid
from memwarden.gateway.integrations._items import attach, detach, pack, unpack
from memwarden.gateway.integrations._pending_write import PendingWrite
from memwarden.gateway.integrations._support import (
    Caller,
    about,
    as_subjects,
    extra,
    in_thread,
    remember_messages,
)
from memwarden.model import Classification, Json, system_clock

with extra("openai-agents"):
    from agents import SessionSettings, TResponseInputItem
    from agents.run_config import CallModelData, ModelInputData

__all__ = ["MemwardenSession"]

_HOSTED_TOOLS = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "mcp_call",
    "mcp_list_tools",
)
_FORMAT = {"openai_agents": 1}


class MemwardenSession:
    """One conversation about one `subject`, or about nobody if that is None.

    Items live for `ttl`, by default as long as the gateway keeps working memory. With `reveal`,
    the history comes back with its values, as far as the policy allows.
    """

    def __init__(
        self,
        session_id: str,
        memory: Calls,
        *,
        subject: str | None,
        reveal: bool = False,
        ttl: timedelta | None = None,
        classification: Classification = "internal",
        justification: str | None = None,
        session_settings: SessionSettings | Json | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings: SessionSettings | None = None
        if session_settings is not None:
            self.session_settings = SessionSettings().resolve(session_settings)
        self._memory = Caller(memory, justification)
        self._subject = subject
        self._reveal = reveal
        self._ttl = ttl
        self._classification = classification
        # Digests of the items that this session has handed out with its tokens.
        self._tokenized: set[bytes] = set()
        self._pending = PendingWrite(self._memory, session_id, subject, classification)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The newest items, oldest first. A tool's output is left out once its call has gone."""
        asked_for = limit
        if limit is None and self.session_settings is not None:
            limit = self.session_settings.limit
        if limit is not None and limit < 0:
            raise Invalid("`limit` cannot be negative.")
        turns = await in_thread(self._turns)
        if limit is not None:
            turns = turns[max(len(turns) - limit, 0) :]
        items = self._hand_out(_without_orphans(turns))
        self._pending.note_read(asked_for, len(items))
        if turns and asked_for is not None:
            given = await in_thread(self._pending.as_given, turns[-1].metadata, asked_for)
            if given:
                items[-len(given) :] = cast(list[TResponseInputItem], given)
        return items

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Store all of the items, or none."""
        writes = []
        reasoning_at = None
        for position, item in enumerate(cast(list[Json], items)):
            if item.get("role") == "user" or _answered_id(item):
                reasoning_at = None
            after_reasoning = 0
            if reasoning_at is not None:
                after_reasoning = position - reasoning_at
            writes.append(self._turn(item, after_reasoning))
            if item.get("type") == "reasoning":
                reasoning_at = position
        if writes:
            given = cast(list[Json], items)
            if self._pending.was_announced(given) and any(map(_answered_id, given)):
                writes[-1]["metadata"] |= await in_thread(self._pending.keep, given)
            await in_thread(remember_messages, self._memory, writes)

    async def pop_item(self) -> TResponseInputItem | None:
        """Shred the newest item, and return it."""
        turns = await in_thread(self._turns)
        if not turns:
            return None
        await in_thread(self._memory.forget, turns[-1].id)
        await in_thread(self._pending.discard)
        return self._hand_out([_item(turns[-1])])[0]

    async def clear_session(self) -> None:
        """Shred the conversation, evicted turns too."""
        await in_thread(
            partial(self._memory.end_task, subject=self._subject, session=self.session_id)
        )
        await in_thread(self._pending.discard)

    async def reveal(self, text: str) -> str:
        """Put values in place of this conversation's tokens, in an answer or a tool's argument."""
        return await in_thread(
            partial(self._memory.reveal, text, subject=self._subject, session=self.session_id)
        )

    async def redact_input(self, data: CallModelData[Any]) -> ModelInputData:
        """A `call_model_input_filter`. Without it, the model sees the current turn as it came."""
        items = cast(list[Json], list(data.model_data.input))
        positions = [at for at, item in enumerate(items) if _digest(item) not in self._tokenized]
        if positions:
            redacted = await in_thread(self._redact, [items[at] for at in positions])
            for at, item in zip(positions, redacted, strict=True):
                # Any token in a user's unchanged message is the user's own text.
                as_typed = items[at].get("role") == "user" and item == items[at]
                if not as_typed:
                    self._tokenized.add(_digest(item))
                items[at] = item
        return ModelInputData(cast(list[TResponseInputItem], items), data.model_data.instructions)

    def _redact(self, items: list[Json]) -> list[Json]:
        """A token must refer to something stored, so the items pass through a scratch value."""
        detached, attachment = detach([pack(item) for item in items])
        stored = self._memory.remember(
            "Model input", key="model-input", metadata={"items": detached}, **self._write_fields()
        )
        return [unpack(packed) for packed in attach(stored.metadata["items"], attachment)]

    def _turns(self) -> list[Memory]:
        turns = self._memory.every(
            **about(self._subject),
            session=self.session_id,
            kinds=["working"],
            scopes=["private"],
            metadata=_FORMAT,
            reveal=self._reveal,
        )
        return sorted(turns, key=lambda turn: turn.raw["position"])

    def _hand_out(self, items: list[Json]) -> list[TResponseInputItem]:
        if not self._reveal:
            self._tokenized.update(map(_digest, items))
        return cast(list[TResponseInputItem], items)

    def _write_fields(self) -> Json:
        expires_at = None
        if self._ttl is not None:
            expires_at = system_clock() + self._ttl
        return {
            "kind": "working",
            "session": self.session_id,
            "subjects": as_subjects(self._subject),
            "classification": self._classification,
            "expires_at": expires_at,
        }

    def _turn(self, item: Json, after_reasoning: int) -> Json:
        texts: list[str] = []
        write = self._write_fields()
        packed, attachment = detach(pack(item, texts))
        write["metadata"] = {**_FORMAT, "item": packed, "after_reasoning": after_reasoning}
        if attachment is not None:
            write["attachment"] = attachment
        write["role"] = _role(item)
        if texts:
            write["text"] = texts[0]
        else:
            write["text"] = f"({item.get('type') or 'message'})"
        if item.get("role") == "user":
            write["source"] = "user"
            write["resolve_tokens"] = _digest(item) in self._tokenized
        else:
            write["source"] = "model_summary"
            write["resolve_tokens"] = True
        if _holds_tool_output(item):
            write["source"] = "external"
        return write


def _item(turn: Memory) -> Json:
    return unpack(attach(turn.metadata["item"], turn.raw.get("attachment")), turn.text)


def _digest(item: Json) -> bytes:
    return hashlib.sha256(json.dumps(item, sort_keys=True, default=repr).encode()).digest()


def _role(item: Json) -> Any:
    if item.get("role"):
        return item["role"]
    if _answered_id(item):
        return "tool"
    return "assistant"


def _holds_tool_output(item: Json) -> bool:
    """A hosted tool, such as a web search, has its results in the item of the call itself."""
    if item.get("role") == "tool" or str(item.get("type")).endswith("_output"):
        return True
    return item.get("type") in _HOSTED_TOOLS


def _answered_id(item: Json) -> str | None:
    """The id of the call or approval request that an item answers."""
    if str(item.get("type")).endswith("_output"):
        return item.get("call_id")
    return item.get("approval_request_id")


def _without_orphans(turns: Sequence[Memory]) -> list[Json]:
    """What a provider accepts of a conversation whose beginning is gone or past the limit."""
    items: list[Json] = []
    seen_ids: set[str | None] = set()
    for position, turn in enumerate(turns):
        item = _item(turn)
        answered = _answered_id(item)
        if answered is not None and answered not in seen_ids:
            continue
        seen_ids.update((item.get("call_id"), item.get("id")))
        if turn.metadata["after_reasoning"] > position:
            item.pop("id", None)  # or the provider would ask for the reasoning item, which is gone
        items.append(item)
    return items
