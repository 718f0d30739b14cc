"""The endings and particles that languages attach to a name. The tables are model-written.

What is cut cannot be put back, so an ending is listed only if it seldom makes another name. The
Hungarian -t (Weigel, Weigelt) and the Finnish -n (Hoffman, Hoffmann) are missing for that reason.
Words are compared squashed: in lower case, and without accents.
"""

import re
from collections.abc import Sequence

from memwarden.redaction.lexicon import is_ordinary
from memwarden.redaction.text import squash

_SHORTEST_STEM = 4  # "Hay" and "Cam" are not in "Hayden" and "Camille"


def _squashed(text: str) -> frozenset[str]:
    return frozenset(map(squash, text.split()))


# These follow the last word alone.
_FINNISH = _squashed("lle lta lla ssa sta ksi")
_HUNGARIAN = _squashed("nak nek val vel nál nél hoz hez tól ról ból ért ként")
_SUFFIXES = _FINNISH | _HUNGARIAN | {"i" + ending for ending in _FINNISH}
_FINNISH_NEN = {"sen", "sta", "seen", "sena"} | {"se" + ending for ending in _FINNISH}
# These count only after a full name: "Christen" is not Chris, nor "Andreas Berg" Andrea.
_TURKISH = _squashed("dan den tan ten nın nun yla yle")  # with an apostrophe, any ending counts
# Bengali, Marathi, Tamil, Georgian and Armenian
_OTHER_SCRIPTS = _squashed("র কে ला ने चा ுக்கு ின் ிடம் ுடன் ს მ მა ის ի ին ը ից ով")

# Slavic languages and Greek decline every word of a name. Each row is one case, and each entry
# says how the end of a word changes. "Daniela Weber" changes one word, so she is not Daniel.
_CASES = """
    >a o>a ek>ka el>la ec>ca er>ra >e >ego >ho y>eho i>eho a>y a>i a>e >ia
    >owi >ovi >u >mu >emu y>emu i>emu o>u ek>kowi ek>kovi ek>ku el>lovi el>lowi a>ovi a>owi
    >em >iem >om >m o>om o>em ek>kiem ek>kem ek>kom el>lem a>ou a>om
    >ie >ze >u >m >e ek>ku
    a>y a>i a>e a>ie a>ii a>iej a>ej a>oj ka>ce ra>rze ia>i
    a>u a>ou a>om e>i e>ii
    >а >я й>я ь>я о>а ел>ла ий>ого ый>ого ой>ого а>ы а>и
    >у >ю й>ю ь>ю о>у ел>лу >ові о>ові ий>ому ый>ому ой>ому а>е
    >ом >ем >ым >им й>ем й>єм ь>ем о>ом ел>лом й>м ой>ым а>ой
    >е й>е й>и ь>е >і ел>ле ий>ом ый>ом ой>ом а>е
    а>ы а>и а>е а>і я>и я>ї а>ой я>ей а>ою я>єю ая>ой а>ої а>ій ь>и ь>ью
    а>у я>ю ая>ую
    ος>ου ος>ο ος>ε ης>η ας>α
"""
_INDECLINABLE = re.compile("(?:енко|чук|юк|их|ых|дзе|швили)$")

_HONORIFICS = "씨 님 군 양 선생 고객 과장 부장 대리 사장 팀장 교수 대표 박사"
_PARTICLES = """
    이 가 은 는 을 를 의 에 에게 에서 께 께서 한테 와 과 랑 하고 도 만 로 으로 부터 까지 보다 처럼
    조차 마저 밖에 야 아 나 라고 라는 입니다 입니까 였다 였습니다 었다 었습니다 예요 에요 요 다 네
    인데 이며 이고
"""
_KOREAN_PARTICLE = "|".join(_PARTICLES.split())
KOREAN_ENDING = re.compile(
    f"(?:{'|'.join(_HONORIFICS.split())}){{0,2}}(?:(?:{_KOREAN_PARTICLE})서?){{0,3}}"
)
ENDS_KOREAN_NAMES = ("은", "이", "아", "나", "도", "만")  # 김민은 may be 김민, or someone else
# What ends many given names, and seldom starts the next word.
ENDS_HAN_NAMES = re.compile(
    "[华華伟偉芳娜敏丽麗磊军軍洋勇艳杰娟涛秀霞辉玲婷鹏红]|明(?![天年日白确显])"
)
ENDS_JAPANESE_NAMES = ("子", "郎")
# Hebrew and Arabic put "and", "to", "from" and the like in front of the first word.
_PREFIXES = _squashed("ו ל ב ש מ ול וב ומ و ل ب ول وب")
_BEFORE_GERMAN_NOUN = re.compile(r" (?:([a-zäöüß]{3,}e[mnrs]?) )?([A-ZÄÖÜ][\w-]+)")


def is_inflected(name: Sequence[str], words: Sequence[str], following: str) -> bool:
    """Whether the words are the name with its endings. `following` is the text after them."""
    only_last_differs = words[:-1] == name[:-1]
    if only_last_differs and _has_suffix(name[-1], words[-1]):
        return True
    if len(name) == 1:
        return False
    if words[1:] == name[1:] and _added(name[0][::-1], words[0][::-1])[::-1] in _PREFIXES:
        return True
    if not only_last_differs:
        return is_declined(name, words)
    ending = _added(name[-1], words[-1])
    if ending == "s":
        return _starts_with_noun(following)
    return ending in _OTHER_SCRIPTS or (ending in _TURKISH and len(name[-1]) >= _SHORTEST_STEM)


def stem(word: str) -> str:
    """The start of a word that no ending changes."""
    shortest = word.removesuffix("nen")[: max(3, len(word) - 2)]
    for changes in _CHANGES:
        for old, _ in changes:
            shortest = min(shortest, word.removesuffix(old), key=len)
    return shortest


def is_declined(name: Sequence[str], words: Sequence[str]) -> bool:
    """Whether every word has changed as one and the same case asks."""
    pairs = list(zip(name, words, strict=True))
    if len(pairs) > 1 and name[-1] == words[-1] and _INDECLINABLE.search(name[-1]):
        pairs.pop()
    return any(_are_changed(pairs, changes) for changes in _CHANGES)


def _are_changed(pairs: Sequence[tuple[str, str]], changes: Sequence[tuple[str, str]]) -> bool:
    return all(_is_changed(base, word, changes) for base, word in pairs)


def _is_changed(base: str, word: str, changes: Sequence[tuple[str, str]]) -> bool:
    for old, new in changes:
        if base.endswith(old) and word == base.removesuffix(old) + new:
            return word != base
    return False


def _has_suffix(base: str, word: str) -> bool:
    if len(base) < _SHORTEST_STEM:
        return False
    if _added(base, word) in _SUFFIXES:
        return True
    if base.endswith("nen") and _added(base[:-3], word) in _FINNISH_NEN:  # Virtanen, Virtaselle
        return True
    if base[-1] in "aeiou":
        return False
    doubled = [base + base[-1], base[:-1] + base[-2:]]  # Péterrel, Kováccsal
    if base[-2:] not in ("cs", "gy", "ny", "sz", "zs"):
        doubled.pop()
    return any(_added(start, word) in ("al", "el") for start in doubled)


def _starts_with_noun(following: str) -> bool:
    """It tells "Jonas Weigels neues Auto" from "John Williams called Bo"."""
    match = _BEFORE_GERMAN_NOUN.match(following)
    if match is None:
        return False
    adjective = match[1]
    return adjective is None or not (is_ordinary(adjective) or adjective.endswith("te"))


def _added(base: str, word: str) -> str:
    if word.startswith(base):
        return word[len(base) :]
    return ""


def _read_case(row: str) -> list[tuple[str, str]]:
    changes = []
    for entry in row.split():
        old, new = entry.split(">")
        changes.append((squash(old), squash(new)))
    return changes


_CHANGES = [_read_case(row) for row in _CASES.strip().splitlines()]
