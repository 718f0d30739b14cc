"""How strong a memory is, apart from any question."""

import math

from memwarden.model import DAY

LIFETIME = 30 * DAY


def strength(importance: float, age: int, uses: int) -> float:
    """Importance, fading with `age` (in microseconds), and more slowly the more often the memory was used."""
    return importance * math.exp(-max(age, 0) / (LIFETIME * (1 + math.log1p(uses))))
