"""Pages to read and print. Each is one file with no script, and loads nothing."""

import json
from functools import cache
from typing import TYPE_CHECKING, Any

from memwarden.gateway.core.registry import Document

if TYPE_CHECKING:
    from jinja2 import Environment

HTML = "text/html; charset=utf-8"


def page(template: str, **values: Any) -> Document:
    return Document(HTML, [_environment().get_template(template).render(values).encode()])


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("memwarden.gateway.compliance")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["when"] = lambda moment: f"{moment[:10]} {moment[11:16]} UTC"
    pages.filters["words"] = lambda name: name.replace("_", " ").capitalize()
    pages.filters["plain"] = _plain
    return pages


def _plain(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_plain, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
