"""Which memories fade. Ages are microseconds.

A memory stays while it is recent or valued, and in either case only while it has some strength left.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from memwarden.model import DAY
from memwarden.stores.search import strength

FULL_USE = 10  # recalls
WEIGHTS = (0.5, 0.2, 0.3)  # of use, recency and feedback


def weighted(signals: Sequence[float], weights: Sequence[float] = WEIGHTS) -> float:
    return round(sum(signal * weight for signal, weight in zip(signals, weights, strict=True)), 9)


@dataclass(frozen=True, slots=True)
class Forgetting:
    keep_days: float = 30
    keep_score: float = 0.5
    min_strength: float = 0.01

    def is_recent(self, age: int) -> bool:
        return age < self.keep_days * DAY

    def is_valued(self, age: int, uses: int, feedback: float) -> bool:
        """Use is scaled to 0..1 first: a raw count would swamp the rest."""
        recency = math.exp(-max(age, 0) / (self.keep_days * DAY))
        return weighted((min(uses / FULL_USE, 1), recency, feedback)) >= self.keep_score

    def fades(self, age: int, uses: int, feedback: float, importance: float) -> bool:
        wanted = self.is_recent(age) or self.is_valued(age, uses, feedback)
        return not wanted or strength(importance, age, uses) < self.min_strength
