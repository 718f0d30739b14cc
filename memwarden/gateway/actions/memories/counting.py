"""Count a text's tokens as the caller's model would, as far as `token_counter` tells."""

import json
import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from memwarden.errors import Unavailable
from memwarden.gateway.core.access import Access
from memwarden.stores.working import estimate_tokens

Counter = Callable[[str], int]


def counter(access: Access) -> Counter:
    """The counter that the settings name, or else an estimate."""
    return _load(access.settings.token_counter)


@cache
def _load(name: str | None) -> Counter:
    if name is None:
        return estimate_tokens
    try:
        if name.endswith(".json"):
            count = _tokenizer(Path(name))
        else:
            count = pkgutil.resolve_name(name)
        int(count("A first try."))
    except (OSError, ImportError, AttributeError, TypeError, ValueError):
        raise Unavailable(
            "The setting `token_counter` must be a tokenizer.json file, "
            "or `module:function` from text to a number."
        ) from None
    return count


def _tokenizer(path: Path) -> Counter:
    from tokenizers import Tokenizer

    description = {**json.loads(path.read_bytes()), "padding": None, "truncation": None}
    tokenizer = Tokenizer.from_str(json.dumps(description)).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)
