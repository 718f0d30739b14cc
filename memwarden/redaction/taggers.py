"""The models that `name_model` may name in place of the built-in one.

A tagger says, for each word of a passage, how likely it is to be part of a name or a place.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from memwarden.errors import Unavailable
from memwarden.inference import Encoder

_PIECES_A_WORD = 8
_BATCH_TOKENS = 384
_LABELS = {
    **dict.fromkeys(
        ("PER", "PERSON", "PERS", "NAME", "FIRSTNAME", "LASTNAME", "GIVENNAME", "SURNAME"), 0
    ),
    **dict.fromkeys(("LOC", "LOCATION", "GPE", "CITY"), 1),
    **dict.fromkeys(("ORG", "ORGANIZATION"), 2),
}


class Odds(NamedTuple):
    person: float
    place: float
    organisation: float


class Tagger(Protocol):
    def tag(self, passages: Sequence[Sequence[str]]) -> list[list[Odds]]: ...


def load_tagger(model: str) -> Tagger:
    return (
        _Spacy(model.removeprefix("spacy:")) if model.startswith("spacy:") else _Transformer(model)
    )


class _Transformer:
    def __init__(self, model: str) -> None:
        self._encoder = Encoder(model, "tokens")
        labels = self._encoder.config.get("id2label", {})
        self._groups = np.zeros((len(labels), 3), np.float32)
        for index, label in labels.items():
            if (
                group := _LABELS.get(label.upper().rpartition("-")[2].replace("_", ""))
            ) is not None:
                self._groups[int(index), group] = 1
        if not self._groups[:, 0].any():
            raise Unavailable(
                f"The model {model!r} has no label for people, such as B-PER. Choose a "
                "named-entity model."
            )
        self._edges = self._encoder.tokenizer.encode("").ids  # [CLS] and [SEP]

    def tag(self, passages: Sequence[Sequence[str]]) -> list[list[Odds]]:
        rows = [self._row(passage) for passage in passages]
        order = sorted(range(len(rows)), key=lambda index: -len(rows[index][0]))
        odds: list[list[Odds]] = [[] for _ in rows]
        while order:
            longest = len(rows[order[0]][0])
            batch = [
                index
                for index in order[: max(_BATCH_TOKENS // longest, 1)]
                if len(rows[index][0]) > longest * 0.8
            ]
            del order[: len(batch)]
            logits = self._encoder.run([rows[index][0] for index in batch])
            weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
            shares = weights @ self._groups / weights.sum(axis=-1, keepdims=True)
            for index, share in zip(batch, shares, strict=True):
                odds[index] = [Odds(*word) for word in share[rows[index][1]].tolist()]
        return odds

    def _row(self, passage: Sequence[str]) -> tuple[list[int], list[int]]:
        """Token ids, and the position of each word's first token."""
        ids, firsts = self._edges[:1], []
        for word in self._encoder.tokenizer.encode_batch(
            [f" {word}" for word in passage], add_special_tokens=False
        ):
            firsts.append(len(ids))
            ids += word.ids[:_PIECES_A_WORD]
        return ids + self._edges[1:], firsts


class _Spacy:
    def __init__(self, model: str) -> None:
        import spacy

        try:
            self._nlp = spacy.load(
                model, exclude=["parser", "tagger", "lemmatizer", "attribute_ruler"]
            )
        except (OSError, ValueError, ImportError) as error:
            raise Unavailable(
                f"spaCy cannot load {model!r}. Install that package, or name a "
                "folder that holds it."
            ) from error

    def tag(self, passages: Sequence[Sequence[str]]) -> list[list[Odds]]:
        from spacy.tokens import Doc

        documents = self._nlp.pipe(
            Doc(self._nlp.vocab, words=list(passage)) for passage in passages
        )
        return [
            [
                Odds(*(float(_LABELS.get(word.ent_type_) == group) for group in range(3)))
                for word in document
            ]
            for document in documents
        ]
