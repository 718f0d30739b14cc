"""A summary that needs no language model: the sentences that say most, word for word."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from memwarden.stores.search.text import terms

_BREAK = re.compile(r"(?<=[.!?])\s+|\s*\n\s*")


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _BREAK.split(text.strip()) if sentence]


def weights(candidates: Sequence[str]) -> list[float]:
    """Rare words, numbers and tokens count. A question counts half, and a repeat not at all."""
    words = [frozenset(terms(sentence)) for sentence in candidates]
    holders = Counter(word for one in words for word in one)
    last = {one: at for at, one in enumerate(words)}
    found = []
    for at, (sentence, one) in enumerate(zip(candidates, words, strict=True)):
        rarity = sum(
            math.log1p(len(candidates) / holders[word]) * (1 + word.isdigit()) for word in one
        )
        rarity += 2 * math.log1p(len(candidates)) * sentence.count("{{")
        is_new = last[one] == at or "{{" in sentence
        found.append(rarity * is_new / (1 + sentence.endswith("?")))
    return found
