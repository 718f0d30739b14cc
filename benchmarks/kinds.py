"""Does a write cost more as a conversation, a set of facts or a history grows? CPU milliseconds a
call.

Run `python -m benchmarks.kinds [WRITES]`.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from memwarden import Gateway


def cpu_ms(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def main(writes: int) -> None:
    shapes: dict[str, Callable[[int], dict[str, Any]]] = {
        "episodes": lambda at: {"text": f"turn {at}"},
        "turns": lambda at: {"text": f"turn {at}", "kind": "working", "session": "chat"},
        "facts": lambda at: {
            "kind": "semantic",
            "entity": f"item {at}",
            "relation": "costs",
            "value": "ten",
        },
        "one key": lambda at: {"text": f"turn {at}", "key": "k"},
    }
    with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
        memory = gateway.as_principal("bench", roles=["agent"])
        memory.remember("This loads the models.", subjects=[])
        for name, shape in shapes.items():
            numbers, costs = iter(range(writes + 100)), []
            for growth in (100, writes - 100):
                for start in range(0, growth, 1000):
                    size = min(1000, growth - start)
                    batch = [{"subjects": [name], **shape(next(numbers))} for _ in range(size)]
                    in_batch = cpu_ms(partial(memory.remember_batch, batch)) / size
                singles = [
                    cpu_ms(partial(memory.remember, subjects=[name], **shape(next(numbers))))
                    for _ in range(50)
                ]
                costs.append(f"{sorted(singles)[25]:5.1f} alone, {in_batch:5.1f} in a batch")
            ask = partial(
                memory.context, "what costs ten?", subject=name, session="chat", token_budget=4000
            )
            context = sorted(cpu_ms(ask) for _ in range(5))[2]
            print(f"{name:9} at 100: {costs[0]} | at {writes}: {costs[1]} | context {context:5.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
