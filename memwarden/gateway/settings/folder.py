"""Where the data folder is."""

import os
from pathlib import Path


def data_folder(given: str | os.PathLike[str] | None) -> Path:
    """The folder that was given, or else MEMWARDEN_DATA, or else ./memwarden-data."""
    name = given or os.environ.get("MEMWARDEN_DATA") or "memwarden-data"
    return Path(name).expanduser().absolute()
