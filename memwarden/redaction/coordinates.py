"""Latitudes and longitudes that are exact enough to point at a house."""

import re
from collections.abc import Iterator

from memwarden.redaction.spans import Claim, Rank

DEGREES = r"[-+]?\d{1,3}\.\d{3,15}"
_PAIR = re.compile(
    r"(?<![\w.+-])(?<!\d,)(?<!\d, )(?P<latitude>[-+]?\d\d?\.\d{3,15})(?P<compass>°? ?[NS]\b|°)?"
    rf"(?:, ?|(?<!\d) )(?P<longitude>{DEGREES})(?:°? ?[EWO]\b|°)?(?!\w|\.\d|, ?[-+]?\d+\.\d{{3}})"
)
_NAMED = re.compile(rf"\b(?:lat|lon|lng|latitude|longitude)(?: is)? ({DEGREES})(?!\w)", re.I)
_MINUTES = r"\d{1,3}° ?\d\d?(?:\.\d+)?' ?(?:\d\d?(?:[.,]\d+)?(?:\"|''|″) ?)?"
_SEXAGESIMAL = re.compile(rf"(?<!\d){_MINUTES}[NS],? ?{_MINUTES}[EWO]\b")
_CUE = re.compile(
    r"\b(?:lat|gps|geo|maps?\b|[ck]o[oö]?rd|lo[ck]a[tl]|posi[tczç]|standort|ubicaci|live|home"
    r"|(?:am|'m|is|are|me) at\b|координат)|坐标|座標|位置|@$",
    re.IGNORECASE,
)


def find_coordinates(text: str) -> Iterator[Claim]:
    """Yield each pair of coordinates, as an address."""
    for match in _SEXAGESIMAL.finditer(text):
        yield Claim(*match.span(), "ADDRESS", Rank.CUED)
    for match in _NAMED.finditer(text):
        yield Claim(*match.span(1), "ADDRESS", Rank.CUED)
    for match in _PAIR.finditer(text):
        latitude = abs(float(match["latitude"]))
        longitude = abs(float(match["longitude"]))
        if latitude > 90 or longitude > 180:
            continue
        decimals = min(len(match[name].partition(".")[2]) for name in ("latitude", "longitude"))
        is_telling = 5 <= decimals <= 8 and max(latitude, longitude) > 20  # scores are smaller
        is_announced = _CUE.search(text, max(match.start() - 40, 0), match.start())
        if is_telling or is_announced or match["compass"]:
            yield Claim(*match.span(), "ADDRESS", Rank.CUED)
