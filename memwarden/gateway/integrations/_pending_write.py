"""Let the Agents SDK see that a write arrived, when the reply to it was lost.

A resumed run reads one item more than it is about to add, and then adds them. After a failure it
reads exactly what it read before plus what it added, and compares. Tokens would differ from what
it added. So such a batch is also kept as saved state for a while, and that one read gets it back
as it was given. The model has had these items in the same run, or `redact_input` redacts them.
"""

import json
from datetime import timedelta

from memwarden.gateway.integrations._support import Caller, as_name
from memwarden.model import Classification, Json, new_id, system_clock

_KEPT_FOR = timedelta(hours=1)
_NOBODY = "openai-agents.sessions"  # saved state needs a subject


class PendingWrite:
    """The batches of one session that the SDK may ask about."""

    def __init__(
        self, memory: Caller, session_id: str, subject: str | None, classification: Classification
    ) -> None:
        self._memory = memory
        self._classification = classification
        self._thread = {
            "thread": as_name(["openai-agents", subject, session_id]),
            "subject": subject or _NOBODY,
        }
        self._limit: int | None = None
        self._items_read = 0

    def note_read(self, limit: int | None, items_read: int) -> None:
        """Remember the last read, which may announce a batch."""
        self._limit = limit
        self._items_read = items_read

    def was_announced(self, items: list[Json]) -> bool:
        """Whether the last read announced this batch. It announces only one."""
        limit, self._limit = self._limit, None
        return limit == len(items) + 1

    def keep(self, items: list[Json]) -> Json:
        """Keep a batch. Returns the metadata by which its last turn refers to it."""
        key = new_id()
        self._memory.call(
            "POST /v1/states",
            **self._thread,
            entries=[{"key": key, "strings": [json.dumps(items, ensure_ascii=False)]}],
            classification=self._classification,
            expires_at=system_clock() + _KEPT_FOR,
        )
        return {"pending": {"key": list(key.encode()), "limit": self._items_read + len(items)}}

    def as_given(self, last_turn: Json, limit: int) -> list[Json]:
        """The batch that ends with this turn, if a read with this limit is the SDK's check."""
        pending = last_turn.get("pending")
        if pending is None or pending["limit"] != limit:
            return []
        key = bytes(pending["key"]).decode()
        items: list[Json] = []
        for entry in self._memory.call("POST /v1/states/list", **self._thread, prefix=key)[
            "entries"
        ]:
            items = json.loads(entry["strings"][0])
        return items

    def discard(self) -> None:
        """Shred what is kept."""
        self._memory.call("POST /v1/states/delete", **self._thread)
