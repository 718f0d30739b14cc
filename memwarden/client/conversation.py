"""One conversation with a model: values out before it reads, and back in after it writes."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any, Protocol, overload

from memwarden.client.sending import Awaiting, Blocking, Call, method
from memwarden.client.written_tokens import Filler, tokens_in
from memwarden.errors import Invalid
from memwarden.model import Json

Chunks = Iterable[str | None]


class _Calls:
    def __init__(self, client: Any, where: Json) -> None:
        self._client = client
        self._where = where
        self.unresolved: list[Json] = []
        """The tokens that the latest `reveal` or `stream` left, each with its reason."""

    @method
    def redact(self, /, value: Any, **fields: Any) -> Call[Any]:
        """Text or any JSON, with tokens in place of its values. The session keeps the values."""
        return Call("POST /v1/redact", {"value": value, **self._where, **fields}, _read_value)

    @method
    def reveal(self, /, value: Any, *, strict: bool = True, **fields: Any) -> Call[Any]:
        """Text or any JSON, with values in place of the session's tokens.

        A token that stays raises `Denied` or `Invalid`.
        With `strict=False` it goes to `unresolved`.
        """
        self.unresolved = []
        given = {"value": value, "strict": strict, **self._where, **fields}
        return Call("POST /v1/reveal", given, self._read_revealed)

    def _reveal_tokens(self, written: list[str], strict: bool) -> Call[Json]:
        def by_token(answer: Json) -> Json:
            return dict(zip(written, map(str, self._read_revealed(answer)), strict=True))

        given = {"value": written, "strict": strict, **self._where}
        return Call("POST /v1/reveal", given, by_token)

    def _read_revealed(self, answer: Json) -> Any:
        for left in answer["unresolved"]:
            if left not in self.unresolved:
                self.unresolved.append(left)
        return answer["value"]


class Conversation(_Calls, Blocking):
    """Redacts and reveals under one session's numbering. Get one from `client.conversation`."""

    def stream(self, chunks: Chunks, *, strict: bool = True) -> Iterator[str]:
        """Reveal a text as it arrives. No more than one unfinished token is held back."""
        self.unresolved = []
        text = _StreamedText()
        for chunk in chunks:
            missing = text.add(chunk)
            if missing:
                text.values |= self._send(self._reveal_tokens(missing, strict))
            yield from text.ready()
        missing = text.add("", last=True)
        if missing:
            text.values |= self._send(self._reveal_tokens(missing, strict))
        yield from text.ready()

    def _send(self, call: Call[Any]) -> Any:
        return self._client._send(call)


class AsyncConversation(_Calls, Awaiting):
    """The methods of `Conversation`, to be awaited."""

    async def stream(
        self, chunks: Chunks | AsyncIterable[str | None], *, strict: bool = True
    ) -> AsyncIterator[str]:
        """Reveal a text as it arrives. No more than one unfinished token is held back."""
        self.unresolved = []
        text = _StreamedText()
        async for chunk, last in _with_end(chunks):
            missing = text.add(chunk, last=last)
            if missing:
                text.values |= await self._send(self._reveal_tokens(missing, strict))
            for piece in text.ready():
                yield piece

    async def _send(self, call: Call[Any]) -> Any:
        return await self._client._send(call)


class _Opener(Protocol):
    def __call__(
        self, *, subject: str | None = ..., session: str, justification: str | None = ...
    ) -> Conversation: ...


class _AsyncOpener(Protocol):
    def __call__(
        self, *, subject: str | None = ..., session: str, justification: str | None = ...
    ) -> AsyncConversation: ...


class opens_conversation:
    """A client's `conversation` method. Its result is blocking or awaitable, as the client is."""

    @overload
    def __get__(self, instance: Awaiting, owner: type) -> _AsyncOpener: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> _Opener: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Any: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return conversation
        return conversation.__get__(instance)


def conversation(
    self: Any, /, *, subject: Any = ..., session: str, justification: str | None = None
) -> Conversation | AsyncConversation:
    """Redact and reveal for one `session` about a `subject`.

    A bound credential needs no subject.
    """
    where: Json = {"session": session}
    if subject is not ...:
        where["subject"] = subject
    if justification is not None:
        where["justification"] = justification
    if isinstance(self, Awaiting):
        return AsyncConversation(self, where)
    return Conversation(self, where)


class _StreamedText:
    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        self._filler = Filler()
        self._released = ""

    def add(self, chunk: str | None, *, last: bool = False) -> list[str]:
        """Take a chunk, and return the tokens whose values `ready` still needs."""
        if chunk is not None and not isinstance(chunk, str):
            raise Invalid("A chunk must be text, such as `chunk.choices[0].delta.content`.")
        self._released = self._filler.release(chunk or "", last=last)
        return [token for token in tokens_in(self._released) if token not in self.values]

    def ready(self) -> Iterator[str]:
        if self._released:
            yield self._filler.fill(self._released, self.values)


async def _with_end(
    chunks: Chunks | AsyncIterable[str | None],
) -> AsyncIterator[tuple[str | None, bool]]:
    if isinstance(chunks, AsyncIterable):
        async for chunk in chunks:
            yield chunk, False
    else:
        for chunk in chunks:
            yield chunk, False
    yield "", True


def _read_value(answer: Json) -> Any:
    return answer["value"]
