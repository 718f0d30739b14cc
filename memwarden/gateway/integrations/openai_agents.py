"""A `Session` of the OpenAI Agents SDK. Each item is one turn in working memory."""

import hashlib
import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, cast

from memwarden.client.calls import Calls
from memwarden.client.memory import Memory
from memwarden.errors import Invalid
from memwarden.gateway.integrations._items import pack, unpack
from memwarden.gateway.integrations._support import Caller, about, extra, in_thread
from memwarden.model import Classification, Json, system_clock

with extra("openai-agents"):
    from agents import SessionSettings, TResponseInputItem
    from agents.run_config import CallModelData, ModelInputData

__all__ = ["MemwardenSession"]

_FORMAT = {"openai_agents": 1}


class MemwardenSession:
    """One conversation about one `subject`, or about nobody if that is None.

    Items live for `ttl`, by default as long as the gateway keeps working memory. With `reveal`, the history comes
    back with its values, as far as the policy allows.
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
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id, self.session_settings = session_id, session_settings
        self._memory, self._subject = Caller(memory, justification), subject
        self._reveal, self._ttl, self._classification = reveal, ttl, classification
        self._tokenized: set[bytes] = (
            set()
        )  # digests of the items that this session has handed out with its tokens

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The newest items, oldest first. A tool's output is left out once its call has gone."""
        if limit is None and self.session_settings is not None:
            limit = self.session_settings.limit
        if limit is not None and limit < 0:
            raise Invalid("`limit` cannot be negative.")
        turns = await in_thread(self._turns)
        return self._handed_out(
            _whole(turns if limit is None else turns[max(len(turns) - limit, 0) :])
        )

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Store all of the items, or none."""
        writes, reasoning = [], None
        for at, item in enumerate(cast(list[Json], items)):
            if item.get("role") == "user" or _answers(item):
                reasoning = None
            writes.append(self._turn(item, 0 if reasoning is None else at - reasoning))
            if item.get("type") == "reasoning":
                reasoning = at
        if writes:
            await in_thread(self._memory.remember_batch, writes)

    async def pop_item(self) -> TResponseInputItem | None:
        if not (turns := await in_thread(self._turns)):
            return None
        await in_thread(self._memory.forget, turns[-1].id)
        return self._handed_out([_item(turns[-1])])[0]

    async def clear_session(self) -> None:
        """Shred the conversation, evicted turns too."""
        await in_thread(
            lambda: self._memory.end_task(subject=self._subject, session=self.session_id)
        )

    async def reveal(self, text: str) -> str:
        """Put values in place of this conversation's tokens: in the final answer, or in a tool's argument."""
        return await in_thread(
            lambda: self._memory.reveal(text, subject=self._subject, session=self.session_id)
        )

    async def redact_input(self, data: CallModelData[Any]) -> ModelInputData:
        """A `call_model_input_filter`. Without it, the SDK shows the model the current turn as it came.

        A token must refer to something stored, so the items pass through one scratch value of the session.
        """
        items = cast(list[Json], list(data.model_data.input))
        if raw := [at for at, item in enumerate(items) if _digest(item) not in self._tokenized]:
            fields = self._fields() | {
                "key": "model-input",
                "metadata": {"items": [pack(items[at]) for at in raw]},
            }
            stored = await in_thread(lambda: self._memory.remember("Model input", **fields))
            for at, packed in zip(raw, stored.metadata["items"], strict=True):
                typed = items[at].get("role") == "user" and unpack(packed) == items[at]
                items[at] = unpack(packed)
                if not typed:  # any token in it is the user's own text
                    self._tokenized.add(_digest(items[at]))
        return ModelInputData(cast(list[TResponseInputItem], items), data.model_data.instructions)

    def _turns(self) -> list[Memory]:
        where = about(self._subject) | {
            "session": self.session_id,
            "kinds": ["working"],
            "scopes": ["private"],
        }
        turns = self._memory.every(**where, metadata=_FORMAT, reveal=self._reveal)
        return sorted(turns, key=lambda turn: turn.raw["position"])

    def _handed_out(self, items: list[Json]) -> list[TResponseInputItem]:
        if not self._reveal:
            self._tokenized.update(map(_digest, items))
        return cast(list[TResponseInputItem], items)

    def _fields(self) -> Json:
        return {
            "kind": "working",
            "session": self.session_id,
            "subjects": [] if self._subject is None else [self._subject],
            "classification": self._classification,
            "expires_at": None if self._ttl is None else system_clock() + self._ttl,
        }

    def _turn(self, item: Json, after_reasoning: int) -> Json:
        texts: list[str] = []
        metadata = {**_FORMAT, "item": pack(item, texts), "after_reasoning": after_reasoning}
        from_user = item.get("role") == "user"
        return self._fields() | {
            "text": texts[0] if texts else f"({item.get('type') or 'message'})",
            "metadata": metadata,
            "role": item.get("role") or ("tool" if _answers(item) else "assistant"),
            "source": "user" if from_user else "model_summary",
            "resolve_tokens": not from_user or _digest(item) in self._tokenized,
        }


def _item(turn: Memory) -> Json:
    return unpack(turn.metadata["item"], turn.text)


def _digest(item: Json) -> bytes:
    return hashlib.sha256(json.dumps(item, sort_keys=True, default=repr).encode()).digest()


def _answers(item: Json) -> str | None:
    """The call or approval request that an item answers."""
    is_output = str(item.get("type")).endswith("_output")
    return item.get("call_id") if is_output else item.get("approval_request_id")


def _whole(turns: Sequence[Memory]) -> list[Json]:
    """What a provider accepts of a conversation whose beginning was evicted, has expired, or is past the limit."""
    items: list[Json] = []
    asked: set[str | None] = {None}
    for at, turn in enumerate(turns):
        item = _item(turn)
        if _answers(item) in asked:
            asked |= {item.get("call_id"), item.get("id")}
            if (
                turn.metadata["after_reasoning"] > at
            ):  # by its id, the provider would ask for the reasoning item
                item.pop("id", None)
            items.append(item)
    return items
