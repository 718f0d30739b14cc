"""Settings for root keys and checkpoints."""

from pydantic import BaseModel


class CustodySettings(BaseModel, use_attribute_docstrings=True):
    pass
