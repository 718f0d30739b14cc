"""Files that survive a crash."""

import os
import tempfile
from pathlib import Path


def sync(*paths: Path) -> None:
    """Put these files, or these folders' lists of names, on the disk."""
    if os.name != "posix":
        return
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def create_once(path: Path, content: bytes, draft_prefix: str) -> bool:
    """Make a file whole or not at all, never over another. Returns whether this call made it."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=draft_prefix) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return False
    sync(path.parent)
    return True
