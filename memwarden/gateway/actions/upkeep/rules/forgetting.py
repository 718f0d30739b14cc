"""Which memories fade. Ages are microseconds.

A memory stays while it is recent or valued, and only while it has some strength left.
"""

import math
from dataclasses import dataclass

from memwarden.model import DAY
from memwarden.stores.search import strength

FULL_USE = 10  # recalls


@dataclass(frozen=True, slots=True)
class Forgetting:
    """The thresholds of decay, from the settings."""

    keep_days: float = 30
    keep_score: float = 0.5
    min_strength: float = 0.01

    def is_recent(self, age: int) -> bool:
        """Whether its age alone keeps it."""
        return age < self.keep_days * DAY

    def is_valued(self, age: int, uses: int, feedback: float) -> bool:
        """Whether its use, recency and feedback together keep it."""
        recency = math.exp(-max(age, 0) / (self.keep_days * DAY))
        use = min(uses / FULL_USE, 1)  # a raw count would swamp the rest
        score = 0.5 * use + 0.2 * recency + 0.3 * feedback
        return round(score, 9) >= self.keep_score

    def fades(self, age: int, uses: int, feedback: float, importance: float) -> bool:
        """Whether it goes to the archive."""
        wanted = self.is_recent(age) or self.is_valued(age, uses, feedback)
        return not wanted or strength(importance, age, uses) < self.min_strength
