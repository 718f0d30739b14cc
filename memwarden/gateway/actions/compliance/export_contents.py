"""The memories and mentions of an export, with what concerns others masked, omitted or kept."""

from collections.abc import Sequence
from functools import partial

from memwarden.gateway.actions.compliance.handover import Others
from memwarden.gateway.actions.compliance.masking import Mask, is_covered, tokens_in_words
from memwarden.gateway.actions.compliance.mentions import (
    UNREDACTED,
    cuts_in,
    finder_in,
    ranges,
    searched_strings,
)
from memwarden.gateway.actions.memories.marking import map_free_text
from memwarden.gateway.actions.memories.requests import Write
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, rfc3339
from memwarden.redaction import KnownValues, tokens

SHARED = "It is also about someone else."
KEPT = "The person with this id was erased. It is kept only for someone else's legal hold."
_NAMES_OTHERS = (
    "It holds personal data that is not among the person's identifiers, and may be someone else's."
)
_MENTION = "It is someone else's memory. Only the passages that mention the person are shown."


class Contents:
    """Shows one person's memories and mentions. A method returns None for what is omitted."""

    def __init__(
        self,
        access: Access,
        subject_id: str | None,
        identifiers: Sequence[str],
        person: KnownValues,
        others: Others,
        versions: Sequence[Opened],
    ) -> None:
        """`versions` are all that the export may show."""
        self._access = access
        self._subject_id = subject_id
        self._omits = others == "omit"
        self._theirs = matcher([*identifiers, *filter(None, [subject_id])])
        self._mask = None
        if others != "keep":
            self._mask = Mask(access, subject_id, self._theirs, person, versions)

    @property
    def hidden_values(self) -> int:
        """How many values have been taken for someone else's so far."""
        if self._mask is None:
            return 0
        return self._mask.count

    def memory(self, versions: list[Opened]) -> Json | None:
        """Its newest version as the fields of a write, for an import, and all its `versions`."""
        shown = []
        reasons = set()
        for opened in versions:
            version, concerns = self._version_and_concerns(opened)
            if not (self._omits and concerns):
                shown.append(version)
                reasons.update(concerns)
            elif opened is versions[-1]:
                return None
        record = versions[-1].record
        newest = shown[-1]
        expired = record.has_expired(self._access.now)
        inferred = record.label.source == "model_summary" or newest.get("derived_from")
        return {
            "id": record.id,
            **{name: value for name, value in newest.items() if name in Write.model_fields},
            **{
                name: newest[name]
                for name in ("version", "owner", "author", "created_at", "updated_at")
            },
            "purpose": newest.get("purpose"),
            "state": "expired" if expired else newest["state"],
            "origin": "inferred" if inferred else "given",
            "review": [reason for reason in (SHARED, _NAMES_OTHERS) if reason in reasons],
            "versions": shown,
        }

    def mention(self, versions: list[Opened], person: KnownValues) -> Json | None:
        """The passages that mention the person. Only their own values are revealed."""
        if self._omits:
            return None
        passages = []
        for opened in versions:
            if cuts_in(opened, person):
                passages += self._passages(opened, person)
        record = versions[-1].record
        return {
            "id": record.id,
            "passages": list(dict.fromkeys(passages)),
            "kind": record.label.kind,
            "source": record.label.source,
            "occurred_at": rfc3339(record.content.occurred_at),
            "expires_at": _expiry(versions[-1]),
            "review": [_MENTION],
        }

    def said(self, words: str | None) -> str | None:
        """A query or a justification, which the audit log keeps with tokens."""
        if words is None or self._mask is None:
            return words
        return tokens_in_words(self._mask.plain(words))

    def _passages(self, opened: Opened, person: KnownValues) -> list[str]:
        passages = []
        for marked in searched_strings(opened):
            passage = ""
            done = 0
            for start, end in ranges(marked, opened.spelled, finder_in(opened, person)):
                passage += self._around(opened, marked[done:start])
                passage += opened.spelled(marked[start:end])
                done = end
            if done:
                passages.append(passage + self._around(opened, marked[done:]))
        return passages

    def _around(self, opened: Opened, marked: str) -> str:
        """The words around a mention."""
        if self._mask is None:
            return tokens.bare(marked)
        return self._mask.stored(opened, marked, every_value=True)

    def _version_and_concerns(self, opened: Opened) -> tuple[Json, list[str]]:
        """A version, and the ways in which it may concern someone else."""
        hidden_before = self.hidden_values
        version = self._version(opened)
        concerns = []
        if len(opened.record.content.subjects) > 1:
            concerns.append(SHARED)
        if self.hidden_values > hidden_before or self._shows_other_values(opened):
            concerns.append(_NAMES_OTHERS)
        return version, concerns

    def _shows_other_values(self, opened: Opened) -> bool:
        if self._mask is not None:
            return False
        spellings = [str(value.spelling) for value in opened.values if value.spelling is not None]
        return not all(is_covered(spelling, self._theirs) for spelling in spellings)

    def _version(self, opened: Opened) -> Json:
        record = opened.record
        content = record.content
        version = map_free_text(content.public_fields(), partial(self._spelled, opened))
        version |= record.label._asdict()
        version["categories"] = content.all_categories
        version["author"] = record.author_of(content)
        version["occurred_at"] = rfc3339(content.occurred_at)
        version["created_at"] = rfc3339(content.created_at)
        version["updated_at"] = rfc3339(content.updated_at)
        if self._mask is not None:
            for name in UNREDACTED:
                if version.get(name):
                    version[name] = self._mask.plain(version[name])
        if self._mask is not None or self._access.caller.subject is not None:
            version["subjects"] = [one for one in content.subjects if one == self._subject_id]
        return version | {"version": record.version, "expires_at": _expiry(opened)}

    def _spelled(self, opened: Opened, item: str | int) -> str | int:
        revealed = _revealed(opened, item)
        if self._mask is None:
            return revealed
        masked = self._mask.stored(opened, str(item))
        if masked == str(revealed):
            return revealed  # a number stays a number
        return masked


def _revealed(opened: Opened, item: str | int) -> str | int:
    if isinstance(item, int):
        return item
    whole = tokens.MARK.fullmatch(item)
    if whole and whole[1] not in (None, tokens.ERASED):
        spelling = opened.values[int(whole[2])].spelling
        if spelling is not None:
            return spelling
    return opened.spelled(item)


def _expiry(opened: Opened) -> str | None:
    if opened.record.expires_at is None:
        return None
    return rfc3339(opened.record.expires_at)
