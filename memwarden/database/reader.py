"""What can be done with a database by someone who may not change it."""

from typing import Any, Protocol

from sqlalchemy import ClauseElement

from memwarden.database.statements import Row


class Reader(Protocol):
    """Runs queries. A `Database` and a `Transaction` both fit."""

    tenant: str  # the id of the tenant whose rows it reads

    def all(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """Every row."""

    def first(self, statement: ClauseElement, /, **parameters: Any) -> Row | None:
        """The first row, if there is one."""

    def scalar(self, statement: ClauseElement, /, **parameters: Any) -> Any:
        """The first value of the first row, or None."""

    def column(self, statement: ClauseElement, /, **parameters: Any) -> list[Any]:
        """The first value of every row."""
