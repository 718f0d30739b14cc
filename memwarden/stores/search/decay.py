"""How strong a memory is, apart from any question."""

import math

from memwarden.model import DAY

LIFETIME = 30 * DAY


def strength(importance: float, age: int, uses: int) -> float:
    """Return the importance, faded by `age` in microseconds. Each use slows the fading."""
    lifetime = LIFETIME * (1 + math.log1p(uses))
    return importance * math.exp(-max(age, 0) / lifetime)
