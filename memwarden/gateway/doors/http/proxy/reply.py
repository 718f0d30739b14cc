"""Put values into a model's reply, whole or chunk by chunk."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from memwarden.client.written_tokens import Filler
from memwarden.gateway.doors.http.proxy.turn import Turn
from memwarden.model import Json

_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")
_ARGUMENTS = {"function": "arguments", "custom": "input"}  # by the kind of tool


class _Field(NamedTuple):
    """Which text of a choice: its content, say, or the arguments of one call."""

    name: str
    call: int | None = None

    @property
    def is_for_tool(self) -> bool:
        return self.name not in _TEXTS

    def write(self, delta: Json, text: str) -> None:
        """Add a text to a delta, in this field's place."""
        if self.call is not None:
            call = {"index": self.call, self.name: {_ARGUMENTS[self.name]: text}}
            delta["tool_calls"] = [*(delta.get("tool_calls") or ()), call]
        elif self.is_for_tool:
            delta[self.name] = {"arguments": text}
        else:
            delta[self.name] = text


class Reply:
    """One reply. A token that stays in a tool's arguments raises, so that no tool runs with it."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._fillers: dict[int, dict[_Field, Filler]] = defaultdict(lambda: defaultdict(Filler))
        self._said: list[str] = []  # the first choice's content, with its tokens
        self._has_ended = False
        self._latest: Json = {}

    @property
    def is_complete(self) -> bool:
        """Whether every choice has come with a reason for its end."""
        return self._has_ended and not self._fillers

    async def whole(self, completion: Json) -> None:
        """Reveal a completion in place."""
        for position, choice in enumerate(_objects(completion.get("choices"))):
            for message in _objects([choice.get("message")]):
                await self._fill(position, message, last=True)
        await self._end(completion)

    async def chunk(self, chunk: Json) -> None:
        """Reveal a stream's chunk in place. The turn is stored before its last chunk leaves."""
        for choice in _objects(chunk.get("choices")):
            self._latest = chunk
            if not isinstance(choice.get("delta"), dict):
                choice["delta"] = {}
            last = bool(choice.get("finish_reason"))
            index = _index(choice, 0)
            await self._fill(index, choice["delta"], last=last)
            if last and index == 0:
                await self._end(chunk)
            elif last:
                self._report(chunk)

    async def rest(self) -> Json | None:
        """A last chunk, for a stream that says it is done without having ended each choice."""
        if self.is_complete:
            return None
        choices = []
        for index in list(self._fillers):
            delta: Json = {}
            await self._fill(index, delta, last=True)
            choices.append({"index": index, "delta": delta, "finish_reason": None})
        chunk = self._latest | {"choices": choices}
        await self._end(chunk)
        return chunk

    async def _end(self, answer: Json) -> None:
        if not self._has_ended:
            self._has_ended = True
            await self._turn.store("".join(self._said))
        self._report(answer)

    def _report(self, answer: Json) -> None:
        if self._turn.unresolved:
            answer["memwarden"] = {"unresolved": self._turn.unresolved}
        if self._turn.not_stored:
            answer.setdefault("memwarden", {})["not_stored"] = self._turn.not_stored

    async def _fill(self, index: int, message: Json, *, last: bool) -> None:
        texts = list(_texts(message))
        for field, holder, key in texts:
            if index == 0 and field.name == "content":
                self._said.append(holder[key])
            holder[key] = await self._revealed(index, field, holder[key], last=False)
        if not last:
            return
        places = {field: (holder, key) for field, holder, key in texts}
        for field in list(self._fillers[index]):
            held = await self._revealed(index, field, "", last=True)
            if field in places:
                holder, key = places[field]
                holder[key] += held
            elif held:
                field.write(message, held)
        del self._fillers[index]

    async def _revealed(self, index: int, field: _Field, text: str, *, last: bool) -> str:
        filler = self._fillers[index][field]
        released = filler.release(text, last=last)
        values = await self._turn.values_for(released, strict=field.is_for_tool)
        return filler.fill(released, values)


def _texts(message: Json) -> Iterator[tuple[_Field, Json, str]]:
    """Each text of a message or a delta, with the object and the key that hold it."""
    places = [(_Field(name), message, name) for name in _TEXTS]
    for part in _objects(message.get("content")):
        places.append((_Field("content"), part, "text"))
    for call in _objects([message.get("function_call")]):
        places.append((_Field("function_call"), call, "arguments"))
    for position, call in enumerate(_objects(message.get("tool_calls"))):
        for kind, key in _ARGUMENTS.items():
            for holder in _objects([call.get(kind)]):
                places.append((_Field(kind, _index(call, position)), holder, key))
    for field, holder, key in places:
        if isinstance(holder.get(key), str):
            yield field, holder, key


def _objects(items: Any) -> list[Json]:
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, dict)]


def _index(item: Json, default: int) -> int:
    index = item.get("index")
    if isinstance(index, int):
        return index
    return default
