"""Notice memories in languages that the English embedder cannot read, and say what to set."""

import json
import logging
from collections.abc import Iterable

from memwarden.database import Reader
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.models import Models
from memwarden.gateway.core.tables import unserved_languages
from memwarden.gateway.settings import Settings
from memwarden.model import DAY
from memwarden.redaction import tokens
from memwarden.stores.search import DEFAULT_EMBEDDER, language_of

_log = logging.getLogger(__name__)
_FORGOTTEN_AFTER = 30 * DAY


def unserved_in(models: Models, marked_texts: Iterable[str]) -> set[str]:
    """Those of the texts' languages that the embedder cannot read."""
    if models.known_embedder != DEFAULT_EMBEDDER:
        return set()
    return {language_of(tokens.bare(text)) for text in marked_texts} - {"en"}


def note_languages(access: Access, marked_texts: Iterable[str]) -> None:
    """Record the languages of new texts. A process logs each language once."""
    reported = access.models.unserved_at
    found = unserved_in(access.models, marked_texts)
    today = access.now - access.now % DAY  # the exact time would point to one write
    due = [language for language in found if reported.get(language) != today]
    if not due:
        return

    def report_if_committed() -> None:
        if not access.committed:
            return
        if not found <= reported.keys():
            _log.warning("%s", advice_on(access.settings, sorted(found | reported.keys())))
        reported.update(dict.fromkeys(due, today))

    access.stage(lambda tx: unserved_languages.put(tx, due, today))
    access.held.callback(report_if_committed)


def current_advice(database: Reader, models: Models, settings: Settings, now: int) -> str | None:
    """What to set, if such memories have arrived lately and the embedder is still the same.

    It covers every tenant, so only whoever runs the installation may get it.
    """
    languages = unserved_languages.since(database, now - _FORGOTTEN_AFTER)
    if not languages or models.known_embedder != DEFAULT_EMBEDDER:
        return None
    return advice_on(settings, languages)


def advice_on(settings: Settings, languages: list[str]) -> str:
    """What to set, so that memories in these languages are read."""
    wanted = list(dict.fromkeys([*settings.languages, *languages]))
    change = f"Set `languages = {json.dumps(wanted)}`"
    if settings.embedding_model is not None:
        change += ", remove `embedding_model`"
    return (
        f"Some memories seem to be in other languages ({', '.join(languages)}), but the embedder "
        f"reads only English, so searches miss them, and their sensitive topics are missed. "
        f"{change}, restart, and run `memwarden upkeep reembed`."
    )
