"""Choose where the root keys are kept."""

from pathlib import Path

from memwarden.gateway.settings import Settings
from memwarden.keyvault import Custody, FileCustody


def custody_for(folder: Path, settings: Settings) -> Custody:
    return FileCustody(folder / "keys")
