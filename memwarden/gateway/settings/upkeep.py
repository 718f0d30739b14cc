"""Settings for upkeep."""

from pydantic import BaseModel


class UpkeepSettings(BaseModel, use_attribute_docstrings=True):
    pass
