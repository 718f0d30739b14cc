"""Where the data folder is."""

import os
from pathlib import Path


def data_folder(given: str | os.PathLike[str] | None) -> Path:
    return (
        Path(given or os.environ.get("MEMWARDEN_DATA") or "memwarden-data").expanduser().absolute()
    )
