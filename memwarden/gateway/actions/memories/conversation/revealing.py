"""Find the values behind a session's tokens, and say which tokens have none to give."""

from memwarden.client.written_tokens import Filler, exact, fitted, tokens_in
from memwarden.errors import Denied, Invalid
from memwarden.gateway.actions.memories.showing import view_for
from memwarden.gateway.core.access import Access
from memwarden.model import Json
from memwarden.redaction.escapes import unescaped

_NAMED_IN_ERROR = 5


class Revealer:
    """Reveals the tokens of one request. Making one raises `Denied` without `reveal`."""

    def __init__(self, access: Access, subject_id: str | None, session_name: str) -> None:
        if subject_id is not None:
            access.people.find(subject_id)  # so that a refusal's audit entry names them too
        access.require("reveal", about=subject_id)
        self._access = access
        self._view = view_for(access, session_name, subject_id, reveal=True)
        session = self._view.session
        assert session is not None  # noqa: S101 - it has a name
        self.session = session
        self._values: dict[str, str | int | None] = {}
        self.unresolved: list[Json] = []

    def value_of(self, token: str) -> str | int | None:
        """A token's value, or None if it went to `unresolved`."""
        if token not in self._values:
            self._values[token] = self._find(token)
        return self._values[token]

    def fill(self, item: str | int) -> str | int:
        """A string with its values. One that is just the token of a number becomes that number."""
        if isinstance(item, int):
            return item
        values = {}
        for written in tokens_in(item):
            token = self.session.meant_name(written)
            if token is None:
                continue
            value = self.value_of(token)
            if written == item and isinstance(value, int):
                return value
            if value is not None:
                values[written] = fitted(written, str(value))
        if not values:
            return item
        return Filler().fill(item, values)

    def require_all(self) -> None:
        """Raise `Denied` or `Invalid` if a token is unresolved."""
        denied = self._with_reason("denied")
        if denied:
            error = Denied(f"The policy does not let this credential reveal {denied}.")
            reason = "A strict reveal asked for a value that the policy withholds."
            self._access.refuse("reveal", "strict", reason, error)
        unknown = self._with_reason("unknown")
        if unknown:
            raise Invalid(
                f"This session has no value for {unknown}. Such a token was never given here, or "
                "its value has expired, or was dropped or erased."
            )

    def _with_reason(self, reason: str) -> str:
        named = [left["token"] for left in self.unresolved if left["reason"] == reason]
        return ", ".join(named[:_NAMED_IN_ERROR])

    def _find(self, token: str) -> str | int | None:
        reason = "unknown"
        for shown, current, value in self.session.places(token):
            if value.spelling is None:
                continue
            if not self._view.reveals(shown, value, current):
                reason = "denied"
                continue
            self._access.relies_on.add(shown.key_id)
            if isinstance(value.spelling, int):
                return value.spelling
            return unescaped(value.type, value.spelling)
        self.unresolved.append({"token": exact(token), "reason": reason})
        return None
