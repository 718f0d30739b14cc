"""Count a text's tokens as the caller's model would, as far as the `token_counter` setting tells."""

import json
import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from memwarden.errors import Unavailable
from memwarden.gateway.core.access import Access
from memwarden.stores.rules import budget

Counter = Callable[[str], int]


def counter(access: Access) -> Counter:
    return _load(access.settings.token_counter)


@cache
def _load(name: str | None) -> Counter:
    if name is None:
        return budget.estimate
    try:
        count: Counter = (
            _tokenizer(Path(name)) if name.endswith(".json") else pkgutil.resolve_name(name)
        )
        int(count("A first try."))
    except (OSError, ImportError, AttributeError, TypeError, ValueError):
        raise Unavailable(
            "The setting `token_counter` must be a tokenizer.json file, or `module:function` from text to a number."
        ) from None
    return count


def _tokenizer(path: Path) -> Counter:
    from tokenizers import Tokenizer

    description = {**json.loads(path.read_bytes()), "padding": None, "truncation": None}
    tokenizer = Tokenizer.from_str(json.dumps(description)).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)
