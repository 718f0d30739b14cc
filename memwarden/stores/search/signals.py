"""The evidence that each eligible item answers a question.

A signal is an array with one value, 0 or more, for each item. The unit is the cosine, so an item's
relevance is the plain sum of its signals. The weights were fitted on five LoCoMo conversations
and rounded. `benchmarks/folds.py` fits them again with one conversation left out at a time.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from memwarden.model import DAY
from memwarden.stores.search import dates
from memwarden.stores.search.dialogue import Dialogue
from memwarden.stores.search.index import Column
from memwarden.stores.search.pool import Pool
from memwarden.stores.search.question import Question

_TERM_WEIGHT = 0.16
_VALUE_WEIGHT = 0.32  # higher, because a name or value is not in the vectors
_CODE_WEIGHT = 0.32  # a vector hardly tells v2.1.0 from v2.0.1
_NOTE_BONUS = 0.375  # on the terms of a note, which has no turns around it to gain from
_SPEAKER_WEIGHT = 0.30
_DATE_WEIGHT = 0.50
_LATER_NOTE_SHARE = 0.4  # of that, for a note from after the period that does not look back
_TIME_WEIGHT = 0.10
_TIME_WEIGHT_IF_ASKED = 0.33
# These two add up to less than 1, so that a turn never passes on more evidence than it has.
_QUESTION_WEIGHT = 0.40
_NEIGHBOUR_WEIGHT = 0.55

# BM25's parameters. Memories are short, so repeats and length say little.
_K1 = 0.9
_B = 0.3

_ASKS_WHEN = re.compile(
    r"\s*(?:when|how long|(?:\w+ )?(?:what|which) (?:year|month|week|date|day))\b", re.IGNORECASE
)


class _Topic(NamedTuple):
    """A term of the question that does not name a speaker."""

    counts: np.ndarray
    weight: float


class _ContextSource(NamedTuple):
    """A way in which a turn gains evidence from the turns around it."""

    signal: str
    weight: float
    gain: Callable[[np.ndarray], np.ndarray]


class Evidence(NamedTuple):
    """The signals by name, and each item's cosine with what the turns around it lend."""

    signals: dict[str, np.ndarray]
    similarity: np.ndarray


def weigh(
    pool: Pool,
    question: Question,
    compute_cosines: Callable[[], np.ndarray],
    now: int,
) -> Evidence:
    """Compute every signal.

    `compute_cosines` is called last, because its model empties the processor's caches.
    """
    dialogue = pool.derived(Dialogue)
    by_named_speaker, topics = _split_speakers(pool, question, dialogue)
    signals = _term_signals(pool, dialogue, topics)
    for holders in question.codes:
        signals["terms"] += np.float32(_CODE_WEIGHT) * holders
    if dialogue.session_count:
        signals["time"] = _time_signal(pool, question)
        signals["speaker"] = np.float32(_SPEAKER_WEIGHT) * by_named_speaker
    periods = question.languages.calendar.find(question.text)
    if periods:
        signals["date"] = _DATE_WEIGHT * _date_nearness(pool, question, periods, now)

    cosines = compute_cosines()
    similarity = cosines
    for source in _context_sources(dialogue):
        gain = source.gain(cosines) * source.weight
        signals[source.signal] += gain
        similarity = similarity + gain
    return Evidence({"vector": cosines} | signals, similarity)


def _split_speakers(
    pool: Pool, question: Question, dialogue: Dialogue
) -> tuple[np.ndarray, list[_Topic]]:
    """Return which items belong to a speaker whom the question names, and its other terms.

    In a dialogue, what is known of a person is in the turns that they speak, not in those that
    greet them by name.
    """
    by_named_speaker = np.zeros(len(pool), bool)
    topics = []
    for term in question.terms:
        if term.counts is None:
            continue
        spoken = None
        if dialogue.session_count:
            spoken = pool.spoken_by(term.key)
        if spoken is not None and (spoken & dialogue.turns).any():
            notes_about_speaker = (term.counts > 0) & ~dialogue.turns
            by_named_speaker |= spoken | notes_about_speaker
        elif term.spelling is None:
            topics.append(_Topic(term.counts, _TERM_WEIGHT))
        else:
            topics.append(_Topic(term.counts, _VALUE_WEIGHT))
    return by_named_speaker, topics


def _context_sources(dialogue: Dialogue) -> list[_ContextSource]:
    sources = []
    if dialogue.answer_count:
        sources.append(_ContextSource("question", _QUESTION_WEIGHT, dialogue.gain_from_question))
    if dialogue.session_count:
        gain = dialogue.gain_from_neighbours
        sources.append(_ContextSource("neighbours", _NEIGHBOUR_WEIGHT, gain))
    return sources


def _term_signals(pool: Pool, dialogue: Dialogue, topics: list[_Topic]) -> dict[str, np.ndarray]:
    """Return the BM25 of each item, and each turn's gains from its context."""
    idfs = [_idf(topic.counts, len(pool)) for topic in topics]
    scale = 1 / math.sqrt(sum(idfs) or 1)  # so that a long question does not outweigh the cosine
    length_norms = pool.derived(_length_norms)
    sources = _context_sources(dialogue)

    signals = {"terms": np.zeros(len(pool), np.float32)}
    for source in sources:
        signals[source.signal] = np.zeros(len(pool), np.float32)

    for topic, idf in zip(topics, idfs, strict=True):
        scores = _bm25(topic.counts, topic.weight * scale * idf, length_norms)
        signals["terms"] += scores
        for source in sources:
            signals[source.signal] += source.gain(scores)

    for source in sources:
        signals[source.signal] *= source.weight
    signals["terms"] *= pool.derived(_note_bonus)
    return signals


def _idf(counts: np.ndarray, total: int) -> float:
    """Return a term's inverse document frequency among `total` items."""
    holders = int(np.count_nonzero(counts > 0))
    return math.log1p((total - holders + 0.5) / (holders + 0.5))


def _bm25(counts: np.ndarray, weight: float, length_norms: np.ndarray) -> np.ndarray:
    scores: np.ndarray = counts * (weight * (_K1 + 1))
    scores /= counts + length_norms
    return scores


def _length_norms(pool: Pool) -> np.ndarray:
    """Return BM25's length normalisation for each item."""
    lengths = pool.column(Column.LENGTH).astype(np.float32)
    mean_length = max(float(lengths.mean()), 1)
    return _K1 * (1 - _B) + lengths * (_K1 * _B / mean_length)


def _note_bonus(pool: Pool) -> np.ndarray:
    """Return a factor for each item's terms."""
    is_note = ~pool.derived(Dialogue).turns
    return 1 + np.float32(_NOTE_BONUS) * is_note


def _time_signal(pool: Pool, question: Question) -> np.ndarray:
    """Favour turns with a word such as "yesterday", and more so if the question asks when."""
    weight = _TIME_WEIGHT
    if _ASKS_WHEN.match(question.text):
        weight = _TIME_WEIGHT_IF_ASKED
    signal: np.ndarray = np.float32(weight) * pool.derived(_turns_with_time_words)
    return signal


def _turns_with_time_words(pool: Pool) -> np.ndarray:
    has_time_word = pool.column(Column.HAS_TIME_WORD) != 0
    turns: np.ndarray = pool.derived(Dialogue).turns & has_time_word
    return turns


def _date_nearness(
    pool: Pool, question: Question, periods: list[dates.Period], now: int
) -> np.ndarray:
    """Return how near each item is to a period that the question names.

    An item whose own text names a date counts as inside it.
    """
    offsets = pool.column(Column.UTC_OFFSET)
    days = (pool.column(Column.OCCURRED_AT) + offsets) // DAY
    since = dates.days_since(periods, days, today=(now + offsets) // DAY)
    nearness = dates.faded(since)
    looks_back = pool.derived(Dialogue).turns | (pool.column(Column.HAS_TIME_WORD) != 0)
    nearness[(since > 0) & ~looks_back] *= _LATER_NOTE_SHARE

    for period in periods:
        if not period.dates:
            continue  # the "yesterday" of a memory is another day than that of the question
        words = question.languages.analyse(period.phrase).words
        found = []
        for forms in words:
            counts = pool.counts_of_word(forms)
            if counts is not None:
                found.append(counts)
        if found and len(found) == len(words):
            nearness[np.all(found, axis=0)] = 1
    nearness -= nearness.min()  # a period that fits every item tells nothing
    return nearness
