"""How the free text in an audit entry's detail is shown."""

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.audit_entry import SAID
from memwarden.gateway.core.redacting import redact_texts
from memwarden.model import Json


def words_of(access: Access, details: dict[str, Json]) -> dict[str, Json]:
    """The `query` and `justification` of each detail, redacted, by the id of its entry.

    They are stored without having passed the name model, and pass it here.
    """
    redacted: dict[tuple[str, ...], list[str]] = {}
    words: dict[str, Json] = {}
    for entry_id, detail in details.items():
        texts = tuple(detail.get(name) or "" for name in SAID)
        if texts not in redacted:
            redacted[texts] = list(redact_texts(access.models.detector, texts, access.policy.pii))
        words[entry_id] = {}
        for name, text in zip(SAID, redacted[texts], strict=True):
            words[entry_id][name] = text or None
    return words
