"""Choosing results for a token budget."""

from collections.abc import Sequence

import numpy as np

_MAX_CELLS = 16_000_000  # of the knapsack's table, one byte each


def pack(costs: Sequence[int], values: Sequence[float], budget: int) -> list[int]:
    """Return the indexes, in order, of the entries that fit the budget with the most total value.

    This is the 0/1 knapsack, solved exactly. Past `_MAX_CELLS`, costs are rounded up to a coarser
    unit, and the room left over is filled by value. Of equal choices the earlier entries win.
    """
    candidates = []
    total_cost = 0
    for index, cost in enumerate(costs):
        if cost <= budget:
            candidates.append(index)
            total_cost += cost
    if total_cost <= budget:
        return candidates

    chosen = _knapsack(candidates, costs, values, budget)
    spare = budget - sum(costs[index] for index in chosen)
    for index in sorted(candidates, key=lambda index: -values[index]):
        if index not in chosen and costs[index] <= spare:
            chosen.add(index)
            spare -= costs[index]
    return sorted(chosen)


def _knapsack(
    candidates: list[int], costs: Sequence[int], values: Sequence[float], budget: int
) -> set[int]:
    unit = len(candidates) * budget // _MAX_CELLS + 1
    capacity = budget // unit
    sizes = [(costs[index] + unit - 1) // unit for index in candidates]

    best_value = np.zeros(capacity + 1)  # for each capacity, with the candidates so far
    taken = np.zeros((len(candidates), capacity + 1), bool)
    for step, index in enumerate(candidates):
        size = sizes[step]
        value_if_taken = best_value[: capacity + 1 - size] + values[index]
        taken[step, size:] = value_if_taken > best_value[size:]
        np.maximum(best_value[size:], value_if_taken, out=best_value[size:])

    chosen = set()
    for step in reversed(range(len(candidates))):
        if taken[step, capacity]:
            chosen.add(candidates[step])
            capacity -= sizes[step]
    return chosen
