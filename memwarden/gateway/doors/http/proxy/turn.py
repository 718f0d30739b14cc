"""One call through the proxy, as its steps in the pipeline."""

from functools import partial
from typing import Any

from starlette.requests import Request

from memwarden.client.written_tokens import exact, fitted, meant_name, tokens_in
from memwarden.errors import Denied, Invalid
from memwarden.gateway.doors.http.admission import Admission, hang_up_of
from memwarden.gateway.doors.http.queues import LaneName, Share
from memwarden.gateway.doors.http.requests import bearer_token, parse_json, read_body
from memwarden.gateway.pipeline import Arrival, Pipeline
from memwarden.model import Json

_MEMORY_USES = {"recall", "store"}
_OWN_HEADERS = {"subject", "session", "memory", "justification"}
_MOST_LOOKUPS = 1000  # tokens of one reply whose values the caller did not send


class Turn:
    """Redacts one request, finds the values for its reply, and stores both if asked to."""

    def __init__(self, pipeline: Pipeline, request: Request) -> None:
        self._pipeline = pipeline
        self._request = request
        self._arrival = Arrival()  # an erasure while the model answers refuses every later step
        self._admission: Admission = request.app.state.admission
        self._share = Share("", "")
        self._headers: dict[str, str] = {}
        self._uses: set[str] = set()
        self._chat: Json = {}
        self._redacted: Json = {}
        self.not_stored: str | None = None  # why `store` kept nothing
        self._reasons: dict[str, str] = {}  # by the name of each token that has no value

    @property
    def unresolved(self) -> list[Json]:
        """The tokens that the reply has kept so far."""
        return [{"token": exact(name), "reason": why} for name, why in self._reasons.items()]

    async def authenticate(self) -> None:
        """Raise `Unauthenticated` for a stranger."""
        self._share = await self._admission.share_of(self._request, bearer_token)
        self._headers = _own_headers(self._request)

    async def allow_models(self) -> None:
        """Decide a look at the list of models."""
        await self._step("proxy: models", {}, "quick")

    async def redact(self) -> Json:
        """Read the request, and return the body that the model may have."""
        self._uses = _memory_uses(self._headers.get("memory", ""))
        limit = self._pipeline.settings.max_request_bytes
        with self._admission.queues.place(self._share) as place:
            sent = await read_body(self._request, limit, place.make_room)
            with hang_up_of(self._request) as hung_up:
                await place.run("slow", partial(self._recall_and_redact, sent), hung_up)
        body: Json = self._redacted["body"]
        return body

    def _recall_and_redact(self, sent: bytes) -> None:
        self._chat = {
            "subject": self._headers.get("subject") or None,
            "session": self._headers.get("session") or None,
            "body": parse_json(sent),
        }
        recalled = ""
        if "recall" in self._uses:
            recalled = self._call("proxy: recall", self._chat)
        fields = self._chat | {"recalled": recalled, "will_store": "store" in self._uses}
        self._redacted = self._call("proxy: redact", fields)

    async def values_for(self, text: str, *, strict: bool) -> dict[str, str]:
        """By written token, the values for a piece of the reply.

        What the caller sent in this request comes back without a decision. The rest needs `reveal`.
        With `strict`, a token without a value raises.
        """
        redacted = self._redacted
        names = {}
        for written in tokens_in(text):
            name = meant_name(written, redacted["types"], redacted["typed_late"])
            if name is not None and name not in redacted["typed"]:
                names[written] = name
        missing = set(names.values()) - redacted["values"].keys() - self._reasons.keys()
        if missing:
            await self._reveal(sorted(missing))

        values = {}
        for written, name in names.items():
            if name in redacted["values"]:
                values[written] = fitted(written, redacted["values"][name])
            elif strict:
                raise _refusal_of_call(name, self._reasons[name])
        return values

    async def store(self, reply: str) -> None:
        """Store the new turns, if the caller asked for that."""
        if "store" in self._uses:
            fields = self._chat | {"reply": reply, "hidden": self._redacted["values"]}
            self.not_stored = await self._step("proxy: store", fields, "slow")

    async def _reveal(self, names: list[str]) -> None:
        redacted = self._redacted
        found: Json = {"values": {}, "reasons": {}}
        if len(self._reasons) + len(names) <= _MOST_LOOKUPS:
            fields = {"subject": redacted["subject"], "session": redacted["session"]}
            try:
                found = await self._step("proxy: reveal", fields | {"tokens": names}, "quick")
            except Denied:
                for name in filter(redacted["is_given"], names):
                    found["reasons"][exact(name)] = "denied"
        redacted["values"] |= found["values"]
        for name in names:
            if name not in found["values"]:
                self._reasons[name] = found["reasons"].get(exact(name), "unknown")

    async def _step(self, name: str, fields: Json, lane: LaneName) -> Any:
        """A call takes no place in the queues while the model answers, and one again here."""
        with self._admission.queues.place(self._share, under_way=True) as place:
            return await place.run(lane, partial(self._call, name, fields))

    def _call(self, name: str, fields: Json) -> Any:
        fields = fields | {"justification": self._headers.get("justification")}
        credential = bearer_token(self._request)
        return self._pipeline.call(credential, name, fields, arrival=self._arrival)


def _own_headers(request: Request) -> dict[str, str]:
    """The `Memwarden-` headers, by the rest of their names."""
    found: dict[str, str] = {}
    for header, raw in request.headers.raw:
        prefix, _, name = header.decode("latin-1").lower().partition("-")
        if prefix != "memwarden":
            continue
        if name not in _OWN_HEADERS:
            raise Invalid(
                "There is an unknown `Memwarden-` header. The headers are Memwarden-Subject, "
                "Memwarden-Session, Memwarden-Memory and Memwarden-Justification."
            )
        value = _decoded(raw).strip()
        if name == "memory" and name in found:
            found[name] += "," + value
        elif found.setdefault(name, value) != value:
            raise Invalid(f"`Memwarden-{name.title()}` is given twice, with different values.")
    return found


def _decoded(raw: bytes) -> str:
    """curl sends UTF-8, and `fetch` Latin-1."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _memory_uses(header: str) -> set[str]:
    uses = set(header.lower().replace(",", " ").split())
    if not uses <= _MEMORY_USES:
        raise Invalid("`Memwarden-Memory` takes `recall`, `store`, or `recall, store`.")
    return uses


def _refusal_of_call(name: str, reason: str) -> Denied | Invalid:
    start = f"The model called a tool with {exact(name)}"
    if reason == "denied":
        return Denied(f"{start}, which the policy does not let this credential reveal.")
    return Invalid(f"{start}, for which this session has no value. Ask the model again.")
