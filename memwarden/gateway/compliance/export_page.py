"""An export as a page for the person: in plain words, and with nothing that is meant for the officer."""

from memwarden.gateway.compliance.pages import page
from memwarden.gateway.core.registry import Document
from memwarden.model import Json


def as_page(export: Json) -> Document:
    """The page. The officer's notices go with the document, and not into it."""
    read_by: dict[str, list[str]] = {}
    for reader in export["readers"]:
        for memory_id in reader["memory_ids"]:
            read_by.setdefault(memory_id, []).append(reader["principal"])
    document = page("export.html", export=export, read_by=read_by)
    return document._replace(
        not_found=export["status"] == "not_found",
        notices=export["notices"],
        file_name=export["file_name"],
    )
