"""Change one setting in `memwarden.toml`, and leave the rest of the file as it is."""

import json
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from memwarden.errors import Invalid


def set_list(path: Path, name: str, values: Sequence[str]) -> None:
    """Set a list of names in a valid file, which need not exist."""
    line = f"{name} = {json.dumps(values)}"
    by_hand = f"Put this line at the top of {path}: {line}"
    try:
        path.touch()
        before = path.read_text(encoding="utf-8-sig")
        after, replaced = re.subn(rf'(?m)^{name}\s*=\s*(?:\[[^\]]*\]|"[^"]*")', line, before)
        if not replaced:
            after = f"{line}\n{before}"  # below a table, it would belong to that table
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(after) == tomllib.loads(before) | {name: list(values)}:
                path.write_text(after, encoding="utf-8")
                return
    except (OSError, UnicodeDecodeError):
        raise Invalid(f"The settings cannot be changed. {by_hand}") from None
    raise Invalid(f"The setting `{name}` is written in an unusual way. Remove it. {by_hand}")
