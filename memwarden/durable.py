"""Files that survive a crash."""

import os
import tempfile
from pathlib import Path


def sync(*paths: Path) -> None:
    """Put these files, or these folders' lists of names, on the disk."""
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def create_once(path: Path, content: bytes, draft_prefix: str) -> bool:
    """The file appears whole or not at all, and never replaces another. Returns whether this call made it."""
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
