import re
from pathlib import Path

import memwarden

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, as in Debian 12, matches (?:x)*+ wrongly (gh-100061).

    Write (?>(?:x)*).
    """
    assert POSSESSIVE_GROUP.search("(?:ab?c)*+") and POSSESSIVE_GROUP.search("(?:a|b){{0,63}}+")
    sources = Path(memwarden.__file__).parent.rglob("*.py")
    assert [
        path.name for path in sources if POSSESSIVE_GROUP.search(path.read_text(encoding="utf-8"))
    ] == []
