"""Choosing results for a token budget."""

from collections.abc import Sequence

import numpy as np

_MAX_CELLS = 16_000_000  # of the table of choices, one byte each


def pack(costs: Sequence[int], values: Sequence[float], budget: int) -> list[int]:
    """The indexes, in order, of the entries with the most value in all whose costs fit the budget.

    This is the 0/1 knapsack, solved exactly. Past `_MAX_CELLS`, costs are rounded up to a coarser unit and the room
    left over is filled by value. Of equal choices the earlier entries win.
    """
    fitting = [index for index, cost in enumerate(costs) if cost <= budget]
    if sum(costs[index] for index in fitting) <= budget:
        return fitting
    unit = len(fitting) * budget // _MAX_CELLS + 1
    room = budget // unit
    sizes = [-(-costs[index] // unit) for index in fitting]
    best = np.zeros(room + 1)
    taken = np.zeros((len(fitting), room + 1), bool)
    for step, (index, size) in enumerate(zip(fitting, sizes, strict=True)):
        with_it = best[: room + 1 - size] + values[index]
        taken[step, size:] = with_it > best[size:]
        np.maximum(best[size:], with_it, out=best[size:])
    chosen = set()
    for step in reversed(range(len(fitting))):
        if taken[step, room]:
            chosen.add(fitting[step])
            room -= sizes[step]
    spare = budget - sum(costs[index] for index in chosen)
    for index in sorted(fitting, key=lambda index: -values[index]):
        if index not in chosen and costs[index] <= spare:
            chosen.add(index)
            spare -= costs[index]
    return sorted(chosen)
