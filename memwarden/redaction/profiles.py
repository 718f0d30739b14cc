"""A person's name as a part of a URL or path, as in /patients/ann-lee/results."""

import re
from collections.abc import Iterator

from memwarden.redaction.lexicon import is_ordinary, is_product
from memwarden.redaction.spans import Claim, Rank

_SLUG = re.compile(
    r"linkedin\.com/(?:in|pub)/(?P<profile>[\w-]{3,100})"
    r"|/(?:patient|user|customer|client|member|employee|author|profile|contact|student|person"
    r"|people|staff)s?/(?P<name>[^\W\d_]{2,30}(?:[._-][^\W\d_]{2,30}){1,3})(?![\w.-]*\w)",
    re.IGNORECASE,
)


def find_profiles(text: str) -> Iterator[Claim]:
    """Yield the names in paths, but not words such as those of /users/reset-password."""
    for match in _SLUG.finditer(text):
        if match["profile"]:
            yield Claim(*match.span("profile"), "PERSON", Rank.SHAPE)
            continue
        parts = re.split(r"[._-]", match["name"].lower())
        is_file = "." in match["name"] and len(parts[-1]) < 5
        if not is_file and not any(is_ordinary(part) or is_product(part) for part in parts):
            yield Claim(*match.span("name"), "PERSON", Rank.SHAPE)
