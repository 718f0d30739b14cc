"""Long work pauses or ends at checkpoints, when whoever started it says so.

Python cannot interrupt a thread. So the models and the detector call `checkpoint` between pieces
of work, and a door decides what happens there.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_at_checkpoint: ContextVar[Callable[[], None] | None] = ContextVar("pacing", default=None)


@contextmanager
def paced_by(check: Callable[[], None]) -> Iterator[None]:
    """Within this block, every checkpoint calls `check`, which may sleep or raise."""
    token = _at_checkpoint.set(check)
    try:
        yield
    finally:
        _at_checkpoint.reset(token)


def checkpoint() -> None:
    """Here the work may pause, or end with an error."""
    check = _at_checkpoint.get()
    if check is not None:
        check()


def run_to_end() -> None:
    """The work has begun to change things, so no later checkpoint may end it."""
    _at_checkpoint.set(None)
