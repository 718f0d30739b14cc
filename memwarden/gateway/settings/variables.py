"""Variables that look like settings, and are not."""

import difflib
import os

from memwarden.gateway.settings import Settings

_PREFIX = "MEMWARDEN_"
_NOT_SETTINGS = ("DATA", "URL", "API_KEY", "CACHE")


def unknown_variables() -> list[str]:
    """A warning for each `MEMWARDEN_*` variable that has no effect."""
    known = [_PREFIX + name.upper() for name in (*Settings.model_fields, *_NOT_SETTINGS)]
    warnings = []
    for name in sorted(os.environ):
        if not name.startswith(_PREFIX) or name in known or "_TEST_" in name:
            continue
        warning = f"{name} is not a setting, so it does nothing."
        close = difflib.get_close_matches(name, known, 1, cutoff=0.93)
        if close:
            warnings.append(f"{warning} Did you mean {close[0]}?")
        elif not name.endswith("_KEY"):  # such as those in starter-keys.env
            warnings.append(f"{warning} Check its spelling.")
    return warnings
