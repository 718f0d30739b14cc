"""The evidence that each eligible item answers a question. Every signal is an array of values from 0 up.

The unit is the cosine, so an item's relevance is the plain sum of its signals. The weights were fitted on LoCoMo
conversations and rounded; docs/search.md says how well they carry over to a conversation that the fit did not see.
"""

import re
from dataclasses import dataclass

import numpy as np

from memwarden.stores.search import dates, text
from memwarden.stores.search.dialogue import Dialogue
from memwarden.stores.search.index import Column
from memwarden.stores.search.model import DEFAULT_MIN_RELEVANCE
from memwarden.stores.search.pool import Pool
from memwarden.stores.search.question import Question, Term

_TERMS = 0.16
_SESSION = 0.12
_QUESTION = 0.40  # with _NEIGHBOURS below 1, so that a turn never lends more than it has
_NEIGHBOURS = 0.42
_SPEAKER = 0.30
_DATE = 0.50
_TIME, _TIME_IF_ASKED = 0.10, 0.33

_K1, _B = 0.9, 0.3  # BM25: memories are short, so repeats and length say little
_RARE_SHARE = 0.02  # a term is rare if at most this share of the items, or just two of them, hold it
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:\w+ )?(?:what|which) (?:year|month|week|date|day))\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Evidence:
    signals: dict[str, np.ndarray]
    relevant: np.ndarray  # whether each item passes the floor
    answers: np.ndarray  # whether each item answers a question in the one before it


def weigh(pool: Pool, question: Question, cosines: np.ndarray, floor: float, now: int) -> Evidence:
    dialogue = Dialogue(pool)
    speaking, topics = _split_speakers(pool, question, dialogue)
    counts = np.array([term.counts for term in topics], np.float32).reshape(len(topics), len(pool))
    rarities = _rarity(np.count_nonzero(counts, axis=1), len(pool))
    scale = 1 / np.sqrt(max(float(rarities.sum()), 1e-3)).item()  # so a long query does not drown the cosine
    lengths = pool.column(Column.LENGTH).astype(np.float32)
    damping = _K1 * (1 - _B) + lengths * (_K1 * _B / max(float(lengths.mean()), 1))
    evidence = np.vstack([cosines, _saturated(counts, damping)])
    weights = np.array([1, *(_TERMS * scale * rarities)], np.float32)

    # A note is its own session, so its terms also earn about what a session's would.
    as_session = np.where(dialogue.turns, np.float32(1), np.float32(1 + _SESSION / _TERMS / 2))
    signals = {"vector": cosines, "terms": _weighted(weights[1:], evidence[1:]) * as_session}
    similar = cosines.copy()
    lenders = [("question", _QUESTION, dialogue.from_question)] if dialogue.answers.any() else []
    lenders += [("neighbours", _NEIGHBOURS, dialogue.from_neighbours)] if dialogue.sessions else []
    for name, share, lend in lenders:
        gain = lend(evidence)
        signals[name] = _weighted(share * weights, gain)
        similar += share * gain[0]
    if dialogue.sessions:
        sums = dialogue.by_session(counts)
        session_weights = _SESSION * scale * _rarity(np.count_nonzero(sums, axis=1), dialogue.sessions)
        signals["session"] = dialogue.by_item(_weighted(session_weights, _saturated(sums, _K1)))
        weight = _TIME_IF_ASKED if _ASKS_WHEN.match(question.text) else _TIME
        signals["time"] = np.float32(weight) * (dialogue.turns & (pool.column(Column.TELLS_TIME) != 0))
        signals["speaker"] = np.float32(_SPEAKER) * speaking
    if periods := dates.find(question.text):
        signals["date"] = _DATE * _dated(pool, periods, now)
    return Evidence(signals, (similar >= floor) | _excused(pool, question, floor), dialogue.answers)


def _split_speakers(pool: Pool, question: Question, dialogue: Dialogue) -> tuple[np.ndarray, list[Term]]:
    """The items of the speakers whom the question names, and its other terms that some item holds.

    In a dialogue, what is known of a person is in the turns that they speak, not in those that greet them by name.
    """
    speaking = np.zeros(len(pool), bool)
    topics = []
    for term in question.terms:
        if term.counts is None:
            continue
        spoken = pool.spoken_by(term.key) if dialogue.sessions else None
        if spoken is not None and (spoken & dialogue.turns).any():
            speaking |= spoken | ((term.counts > 0) & ~dialogue.turns)
        else:
            topics.append(term)
    return speaking, topics


def _rarity(holders: np.ndarray, among: int) -> np.ndarray:
    rarity: np.ndarray = np.log1p((among - holders + 0.5) / (holders + 0.5)).astype(np.float32)
    return rarity


def _saturated(counts: np.ndarray, damping: np.ndarray | float) -> np.ndarray:
    saturated: np.ndarray = counts * (_K1 + 1) / (counts + damping)
    return saturated


def _weighted(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Not `weights @ rows`: BLAS would start threads, and may round an item differently by its position."""
    total: np.ndarray = np.einsum("t,tn->n", weights, rows)
    return total


def _dated(pool: Pool, periods: list[re.Match[str]], now: int) -> np.ndarray:
    """How near each item is to a period that the question names. An item that itself names it is in it."""
    near = dates.nearness(periods, pool.column(Column.OCCURRED_AT), now)
    for period in periods:
        counts = [pool.counts(stem) for stem in text.terms(period[0])]
        held = [count for count in counts if count is not None]
        if held and len(held) == len(counts):
            near[np.all(held, axis=0)] = 1
    return near


def _excused(pool: Pool, question: Question, floor: float) -> np.ndarray:
    """The items that pass the floor by their terms, whatever their cosine.

    A rare and specific term always does. Unless the caller raised the floor, so do any name, most of the question's
    terms together, and any term in an item that has no vector to be judged by.
    """
    lenient = floor <= DEFAULT_MIN_RELEVANCE
    excused = np.zeros(len(pool), bool)
    held = np.zeros(len(pool), np.uint8)
    for term in question.terms:
        if term.counts is not None:
            holders = term.counts > 0
            held += holders
            rare = np.count_nonzero(holders) <= max(2, _RARE_SHARE * len(pool))
            if (term.specific and rare) or (lenient and term.spelling is not None):
                excused |= holders
    if lenient:
        excused |= (held > len(question.terms) // 2) | ((held > 0) & (pool.column(Column.EMBEDDED) == 0))
    return excused
