"""Redaction as `POST /v1/redact` does it, without an installation: no vault and no log."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from memwarden.gateway.core.fields import check_size
from memwarden.gateway.core.redacting import answer, with_tokens
from memwarden.gateway.settings import Settings
from memwarden.model import BUILT_IN_PII, Json
from memwarden.policies import Policy
from memwarden.redaction import DEFAULT_NAME_MODEL, Detector
from memwarden.redaction.stream import find_in_pieces
from memwarden.redaction.tokens import Numbering


class Redactor:
    """`folder` need not exist. `policy` is a policy file's content and name."""

    def __init__(self, folder: Path, policy: tuple[bytes, str] | None = None) -> None:
        settings = Settings.load(folder)
        self.max_text_bytes = settings.max_text_bytes
        self._rules = Policy.parse(*policy).pii if policy else BUILT_IN_PII
        self._detector = Detector(settings.name_model or DEFAULT_NAME_MODEL)

    def answer(self, text: str) -> Json:
        """The text with tokens, and where they are."""
        check_size(text, self.max_text_bytes, "A text")
        return answer(text, self._detector.find([text], self._rules)[0])

    def stream(self, pieces: Iterable[str]) -> Iterator[str]:
        """The pieces of one long text, numbered throughout."""
        numbering = Numbering()
        for piece, spans in find_in_pieces(self._detector, pieces, self._rules):
            numbering.skip_typed(piece)
            yield with_tokens(piece, spans, numbering)
