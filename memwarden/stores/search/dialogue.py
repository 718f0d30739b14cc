"""Which eligible items are turns of a conversation, and so gain evidence from their neighbours.

Every array has one entry for each position of the pool. So `a[1:]` against `a[:-1]` compares each
item with the one before it.
"""

import numpy as np

from memwarden.model import SECOND
from memwarden.stores.search.index import NONE, Column
from memwarden.stores.search.pool import Pool

_MAX_PAUSE = 1_800 * SECOND  # between two turns of a conversation that has no session id
_MIN_SIGNS = 2  # a session is a dialogue if this many of its items are signs of one...
_MIN_SIGN_SHARE = 0.15  # ...and this share of them
_NEIGHBOUR_TURNS = 2  # how many turns on each side count as neighbours


class Dialogue:
    """The sessions of a pool, and which of them are dialogues.

    A sign of a dialogue is an item that follows a question, or whose speaker has spoken shortly
    before. So notes that only share a session stay independent, even if each starts with a heading
    like "Allergy: ".

    Attributes:
        turns: Whether each item is a turn of a dialogue.
        session_count: How many sessions are dialogues.
        answer_count: How many items follow a question.
    """

    def __init__(self, pool: Pool) -> None:
        speakers = pool.column(Column.SPEAKER)
        has_speaker = speakers != NONE
        continues = _continues_session(pool, has_speaker)

        new_turn = continues.copy()
        new_turn[1:] &= ~has_speaker[1:] | (speakers[1:] != speakers[:-1])
        is_answer = new_turn.copy()
        is_answer[1:] &= pool.column(Column.ASKS)[:-1] != 0
        is_sign = is_answer | (new_turn & has_speaker & _has_spoken_before(speakers, continues))

        session_starts = np.flatnonzero(~continues)
        session_sizes = np.diff(session_starts, append=len(pool))
        signs = np.add.reduceat(is_sign, session_starts, dtype=np.int32)
        is_dialogue = signs >= np.maximum(_MIN_SIGNS, _MIN_SIGN_SHARE * session_sizes)

        self.turns = np.repeat(is_dialogue, session_sizes)
        self.session_count = int(np.count_nonzero(is_dialogue))
        self.answer_count = int(np.count_nonzero(is_answer))

        # For each pair of adjacent items, 1 if evidence may pass between them, and otherwise 0.
        self._neighbour_links = (continues & self.turns)[1:].astype(np.float32)
        self._answer_links = is_answer[1:].astype(np.float32)

    def gain_from_question(self, evidence: np.ndarray) -> np.ndarray:
        """Return by how much the question before each item has more evidence than the item."""
        best = evidence.copy()
        np.maximum(best[1:], evidence[:-1] * self._answer_links, out=best[1:])
        best -= evidence
        return best

    def gain_from_neighbours(self, evidence: np.ndarray) -> np.ndarray:
        """Return by how much the best neighbour of each turn has more evidence than the turn."""
        best = evidence.copy()
        later = best[1:]
        earlier = best[:-1]
        for _ in range(_NEIGHBOUR_TURNS):
            from_previous = earlier * self._neighbour_links
            from_next = later * self._neighbour_links
            np.maximum(later, from_previous, out=later)
            np.maximum(earlier, from_next, out=earlier)
        best -= evidence
        return best


def _continues_session(pool: Pool, has_speaker: np.ndarray) -> np.ndarray:
    """Return whether each item is in the same session as the item before it.

    Items without a session id count as one session while they have speakers and no long pause.
    """
    sessions = pool.column(Column.SESSION)
    continues: np.ndarray = sessions != NONE
    if (has_speaker & ~continues).any():
        soon_after = np.diff(pool.column(Column.OCCURRED_AT)) <= _MAX_PAUSE
        continues[1:] |= has_speaker[1:] & has_speaker[:-1] & soon_after
    continues[1:] &= sessions[1:] == sessions[:-1]
    continues[pool.partition_starts()] = False
    return continues


def _has_spoken_before(speakers: np.ndarray, continues: np.ndarray) -> np.ndarray:
    """Return whether each item's speaker also spoke two or three items earlier in the session."""
    spoke = np.zeros(len(speakers), bool)
    spoke[2:] = continues[1:-1] & (speakers[2:] == speakers[:-2])
    spoke[3:] |= continues[1:-2] & continues[2:-1] & (speakers[3:] == speakers[:-3])
    return spoke
