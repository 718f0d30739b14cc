"""The spellings that are one slip of the finger away from a term.

They are made at the time of a look-up, so no index grows, and the cost follows the term's length.
"""

import string
import unicodedata

SHORTEST = 6  # letters of an identifier: shorter ones are one slip from too many others
_LONGEST = 80
_ALPHABETS = {
    "LATIN": string.ascii_lowercase,
    "CYRILLIC": "абвгдежзиклмнопрстуфхцчшщъыьэюяіє",
    "GREEK": "αβγδεζηθικλμνξοπρστυφχψω",
}


def one_slip_from(term: str) -> set[str]:
    """A folded term with one character left out, added, changed, or swapped with the next."""
    if len(term) > _LONGEST:
        return set()
    keys = set(term)
    for character in term:
        script = unicodedata.name(character, "").partition(" ")[0]
        keys.update(_ALPHABETS.get(script, ""))
    if "@" in term:
        keys.update(string.digits + "._-")
    slips = set()
    for position in range(len(term) + 1):
        before = term[:position]
        after = term[position:]
        slips.add(before + after[1:])
        slips.add(before + after[1:2] + after[:1] + after[2:])
        for key in keys:
            slips.add(before + key + after)
            slips.add(before + key + after[1:])
    return slips - {term, ""}
