"""Pages to read and print. Each is one file with no script, and loads nothing."""

from functools import cache
from typing import TYPE_CHECKING, Any

from memwarden.gateway.core.registry import Document

if TYPE_CHECKING:
    from jinja2 import Environment

HTML = "text/html; charset=utf-8"


def page(template: str, **values: Any) -> Document:
    """Render one of the templates. Every value is escaped."""
    return Document(HTML, [_environment().get_template(template).render(values).encode()])


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("memwarden.gateway.actions.compliance")
    pages = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["when"] = lambda moment: f"{moment[:10]} {moment[11:16]} UTC"
    pages.filters["words"] = lambda name: name.replace("_", " ").capitalize()
    pages.filters["counted"] = _counted
    return pages


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {plural or noun + 's'}"
