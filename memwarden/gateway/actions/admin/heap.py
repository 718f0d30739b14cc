"""Give freed memory back to the system.

glibc keeps a heap for each thread, at the largest size that it ever had. With many threads that
looks like a leak.
"""

import ctypes
import sys

from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services


@job(seconds=5, installation=True)
def trim_heap(services: Services) -> None:
    """Call `malloc_trim`, where the C library has it."""
    if sys.platform != "linux":
        return
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim is not None:
        trim(ctypes.c_size_t(0))
