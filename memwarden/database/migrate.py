"""Create and upgrade a database's tables."""

from memwarden.database.engine import Database


def upgrade(database: Database) -> None:
    database.schema.create_all(database.engine)
