"""The evidence that each eligible item answers a question. Every signal is an array of values from 0 up.

The unit is the cosine, so an item's relevance is the plain sum of its signals. The weights were fitted on five
LoCoMo conversations, checked by leaving one conversation out at a time, and rounded.
"""

import math
import re
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from memwarden.stores.search import dates, text
from memwarden.stores.search.dialogue import Dialogue
from memwarden.stores.search.index import Column
from memwarden.stores.search.pool import Pool
from memwarden.stores.search.question import Question

_TERMS = 0.16
_VALUES = 0.32  # a name or value is not in the vectors, so its term must speak for both
_SESSION = 0.12
_QUESTION = 0.40  # with _NEIGHBOURS below 1, so that a turn never lends more than it has
_NEIGHBOURS = 0.42
_SPEAKER = 0.30
_DATE = 0.50
_TIME, _TIME_IF_ASKED = 0.10, 0.33

_K1, _B = 0.9, 0.3  # BM25: memories are short, so repeats and length say little
_ROUNDING = 1e-6  # so that an exact match passes a floor of 1
_RARE_SHARE = 0.02  # a term is rare if at most this share of the items, or just two of them, hold it
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:\w+ )?(?:what|which) (?:year|month|week|date|day))\b", re.IGNORECASE)


class _Topic(NamedTuple):
    counts: np.ndarray
    weight: float


class Evidence(NamedTuple):
    signals: dict[str, np.ndarray]
    relevant: np.ndarray  # whether each item passes the floor


def weigh(pool: Pool, question: Question, compare: Callable[[], np.ndarray], floor: float | None, now: int) -> Evidence:
    """`compare` gives the cosines. It comes last, because its model empties the processor's caches."""
    dialogue = pool.derived(Dialogue)
    speaking, topics = _split_speakers(pool, question, dialogue)
    signals = _by_terms(pool, dialogue, topics)
    if dialogue.sessions:
        weight = _TIME_IF_ASKED if _ASKS_WHEN.match(question.text) else _TIME
        signals["time"] = np.float32(weight) * pool.derived(_turns_that_tell_time)
        signals["speaker"] = np.float32(_SPEAKER) * speaking
    if periods := dates.find(question.text):
        signals["date"] = _DATE * _dated(pool, periods, now)
    default = _default_floor(len(pool))
    floor = default if floor is None else floor
    excused = _excused(pool, question, lenient=floor <= default)
    similar = cosines = compare()
    for name, share, lend in _lenders(dialogue):
        gain = lend(cosines) * share
        signals[name] += gain
        similar = similar + gain
    return Evidence({"vector": cosines} | signals, (similar >= floor - _ROUNDING) | excused)


def _turns_that_tell_time(pool: Pool) -> np.ndarray:
    found: np.ndarray = pool.derived(Dialogue).turns & (pool.column(Column.TELLS_TIME) != 0)
    return found


def _damping(pool: Pool) -> np.ndarray:
    lengths = pool.column(Column.LENGTH).astype(np.float32)
    return _K1 * (1 - _B) + lengths * (_K1 * _B / max(float(lengths.mean()), 1))


def _note_bonus(pool: Pool) -> np.ndarray:
    """A note is its own session, so its terms also earn about what a session's would."""
    return 1 + np.float32(_SESSION / _TERMS / 2) * ~pool.derived(Dialogue).turns


def _default_floor(items: int) -> float:
    """The more items there are, the higher the best cosine that an unrelated question reaches by chance."""
    return min(0.21 + 0.06 * math.log10(max(items / 5, 1)), 0.33)


def _split_speakers(pool: Pool, question: Question, dialogue: Dialogue) -> tuple[np.ndarray, list[_Topic]]:
    """The items of the speakers whom the question names, and its other terms.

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
            topics.append(_Topic(term.counts, _TERMS if term.spelling is None else _VALUES))
    return speaking, topics


def _lenders(dialogue: Dialogue) -> Iterator[tuple[str, float, Callable[[np.ndarray], np.ndarray]]]:
    if dialogue.answers:
        yield "question", _QUESTION, dialogue.from_question
    if dialogue.sessions:
        yield "neighbours", _NEIGHBOURS, dialogue.from_neighbours


def _by_terms(pool: Pool, dialogue: Dialogue, topics: list[_Topic]) -> dict[str, np.ndarray]:
    """BM25 of each item and of its session, and what it gains, term by term, from the turns around it."""
    rarities = [_rarity(counts, len(pool)) for counts, _ in topics]
    scale = 1 / math.sqrt(sum(rarities) or 1)  # so that a long question does not drown the cosine
    damping, lenders = pool.derived(_damping), list(_lenders(dialogue))
    signals = {name: np.zeros(len(pool), np.float32) for name in ("terms", *(name for name, _, _ in lenders))}
    of_sessions = []
    for (counts, weight), rarity in zip(topics, rarities, strict=True):
        evidence = _bm25(counts, weight * scale * rarity, damping)
        signals["terms"] += evidence
        for name, _, lend in lenders:
            signals[name] += lend(evidence)
        if dialogue.sessions:
            sums = dialogue.by_session(counts)
            of_sessions.append(_bm25(sums, _SESSION * scale * _rarity(sums, dialogue.sessions), _K1))
    for name, share, _ in lenders:
        signals[name] *= share
    if of_sessions:
        signals["session"] = dialogue.by_item(reduce(np.add, of_sessions))
    signals["terms"] *= pool.derived(_note_bonus)
    return signals


def _rarity(counts: np.ndarray, among: int) -> float:
    holders = int(np.count_nonzero(counts > 0))
    return math.log1p((among - holders + 0.5) / (holders + 0.5))


def _bm25(counts: np.ndarray, weight: float, damping: np.ndarray | float) -> np.ndarray:
    saturated: np.ndarray = counts * (weight * (_K1 + 1))
    saturated /= counts + damping
    return saturated


def _dated(pool: Pool, periods: list[re.Match[str]], now: int) -> np.ndarray:
    """How near each item is to a period that the question names. An item that itself names it is in it."""
    near = dates.nearness(periods, pool.column(Column.OCCURRED_AT), now)
    for period in periods:
        counts = [pool.counts(stem) for stem in text.terms(period[0])]
        held = [count for count in counts if count is not None]
        if held and len(held) == len(counts):
            near[np.all(held, axis=0)] = 1
    near -= near.min()  # a period that fits every item tells nothing
    return near


def _excused(pool: Pool, question: Question, *, lenient: bool) -> np.ndarray:
    """The items that pass the floor by their terms, whatever their cosine.

    A rare and specific term always does. Unless the caller raised the floor, so do any name, most of the question's
    terms together, and any term in an item that has no vector to be judged by.
    """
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
