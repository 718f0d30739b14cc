"""Temporary: lets code that reads content by its stored keys keep working."""

from typing import Any, Self


class DictShim(dict[str, Any]):
    __slots__ = ()

    @property
    def _stored(self) -> dict[str, Any]:
        return self

    def __or__(self, other: Any) -> Self:  # type: ignore[override]
        return type(self)({**self, **other})
