"""Which eligible items are turns of a conversation. Only turns borrow evidence from the items around them."""

import numpy as np

from memwarden.model import SECOND
from memwarden.stores.search.index import NONE, Column
from memwarden.stores.search.pool import Pool

_PAUSE = 1_800 * SECOND  # without a session, turns further apart than this belong to different conversations
_SIGN_SHARE = 0.15  # of a session's items must be signs of a dialogue...
_SIGNS = 2  # ...and at least this many
_REACH = 2  # turns, each way


class Dialogue:
    """A sign of a dialogue is an item that follows a question, or whose speaker takes the word again.

    So notes that merely share a session stay independent, also if each starts with a heading like "Allergy: ".
    """

    def __init__(self, pool: Pool) -> None:
        sessions, speakers = pool.column(Column.SESSION), pool.column(Column.SPEAKER)
        spoken = speakers != NONE
        follows = sessions != NONE
        if (spoken & ~follows).any():
            follows[1:] |= spoken[1:] & spoken[:-1] & (np.diff(pool.column(Column.OCCURRED_AT)) <= _PAUSE)
        follows[1:] &= sessions[1:] == sessions[:-1]
        follows[pool.breaks()] = False

        changes = follows.copy()
        changes[1:] &= ~spoken[1:] | (speakers[1:] != speakers[:-1])
        answers = changes.copy()
        answers[1:] &= pool.column(Column.ASKS)[:-1] != 0
        returns = np.zeros(len(pool), bool)
        returns[2:] = follows[1:-1] & (speakers[2:] == speakers[:-2])
        returns[3:] |= follows[1:-2] & follows[2:-1] & (speakers[3:] == speakers[:-3])

        self._starts = np.flatnonzero(~follows)
        self._sizes = np.diff(self._starts, append=len(pool))
        signs = np.add.reduceat(answers | (changes & spoken & returns), self._starts, dtype=np.int32)
        self._dialogues = signs >= np.maximum(_SIGNS, _SIGN_SHARE * self._sizes)
        self.turns = np.repeat(self._dialogues, self._sizes)
        self.sessions = int(np.count_nonzero(self._dialogues))
        self._joined = (follows & self.turns)[1:].astype(np.float32)
        self.answers = int(np.count_nonzero(answers))
        self._answering = answers[1:].astype(np.float32)

    def from_question(self, evidence: np.ndarray) -> np.ndarray:
        """How much more of the evidence the question before each item has than the item itself."""
        best = evidence.copy()
        np.maximum(best[1:], evidence[:-1] * self._answering, out=best[1:])
        best -= evidence
        return best

    def from_neighbours(self, evidence: np.ndarray) -> np.ndarray:
        """How much more of the evidence the best nearby turn has than each turn itself."""
        best = evidence.copy()
        later, earlier = best[1:], best[:-1]
        for _ in range(_REACH):
            before, after = earlier * self._joined, later * self._joined
            np.maximum(later, before, out=later)
            np.maximum(earlier, after, out=earlier)
        best -= evidence
        return best

    def by_session(self, counts: np.ndarray) -> np.ndarray:
        """The sum over each session, and 0 for one that is no dialogue."""
        sums: np.ndarray = np.add.reduceat(counts, self._starts) * self._dialogues
        return sums

    def by_item(self, of_sessions: np.ndarray) -> np.ndarray:
        return of_sessions.repeat(self._sizes)
