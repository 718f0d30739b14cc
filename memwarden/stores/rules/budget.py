"""What fits in a model's window. The oldest whole turns leave first, and nothing is ever cut in half."""

from collections.abc import Sequence


def estimate(text: str) -> int:
    """A cautious count where no tokenizer is known: a token per 3 bytes, at least one a word, more for a `{{`."""
    return max(-(-len(text.encode()) // 3), len(text.split())) + 2 * text.count("{{")


def room(window: int, system: int = 0, output: int = 0) -> int:
    """What is left for memory after the system prompt with its tool definitions, and the reserve for output."""
    return max(window - system - output, 0)


def how_many_leave(costs: Sequence[int], tokens: int | None, items: int | None = None) -> int:
    """How many of the entries, oldest first, must leave so that the others take at most `tokens` and `items`."""
    leave = 0 if items is None else max(len(costs) - items, 0)
    total = sum(costs[leave:])
    while tokens is not None and total > tokens and leave < len(costs):
        total -= costs[leave]
        leave += 1
    return min(leave, len(costs))
