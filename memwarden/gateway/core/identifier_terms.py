"""When two identifiers mean the same, and the terms by which a subject's profile is indexed.

The terms are stored as digests. After a change here, a migration must set `profiles.indexed` to 0.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import combinations

from memwarden.identifiers import split_identifiers
from memwarden.keyvault import Profile
from memwarden.redaction.known import guess_type
from memwarden.redaction.lexicon import TITLES
from memwarden.redaction.terms import lookup_terms, phone_parts
from memwarden.redaction.text import View, fold, spelt_out, squash

_NAME_GAP = re.compile(r"[\s,./·・-]+")
_SPELT_UMLAUT = re.compile(r"(?<=[aou])e")
_MOST_NAME_WORDS = 6
_LONGEST_NATIONAL_NUMBER = 10


def profile_terms(profile: Profile) -> set[str]:
    """Every term by which a subject can be found."""
    terms = {id_term(profile.id)}
    identifiers = _identifiers_in(profile)
    for identifier in identifiers:
        terms |= whole_terms(identifier)
    for words in _names_in(identifiers):
        terms |= _pair_terms(words)
        terms.update(f"word {word}" for word in words)
    return terms


def id_term(subject_id: str) -> str:
    """Equal for twin ids: those that differ only in Unicode form, space or letter case."""
    visible = "".join(one for one in subject_id if unicodedata.category(one) != "Cf")
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())
    return "id " + " ".join(folded.split())


def whole_terms(identifier: str) -> set[str]:
    """Two spellings of one identifier share at least one of these."""
    plain = _plain(identifier)
    kind = guess_type(plain)
    if kind == "EMAIL":
        return {f"email {fold(plain)}"}
    terms = {f"value {squash(form)}" for form in (plain, spelt_out(plain)) if squash(form)}
    terms.update(f"phone {national}" for _, national in _phone_readings(plain))
    if kind == "PERSON":
        for form in (plain, spelt_out(plain)):
            words = _name_words(form)
            if len(words) > 1:
                terms.add("name " + " ".join(sorted(words)))
                terms.add("value " + "".join([words[-1], *words[:-1]]))
    return terms


def partial_terms(identifier: str) -> set[str]:
    """The terms that lead from a name to longer and shorter forms of it."""
    terms: set[str] = set()
    for words in _names_in([identifier]):
        if len(words) == 1:
            terms.update(f"word {word}" for word in words)
        terms |= _pair_terms(words)
    return terms


def memory_terms(identifier: str) -> list[frozenset[str]]:
    """For each spelling, the terms that a value in a memory must all have to be this identifier."""
    plain = _plain(identifier)
    kind = guess_type(plain)
    spellings = [lookup_terms(kind, plain), [squash(plain)]]
    spellings += [[national] for _, national in _phone_readings(plain)]
    if kind in ("PERSON", "ADDRESS"):
        spellings.append(lookup_terms(kind, spelt_out(plain)))
        spellings.append(lookup_terms(kind, _SPELT_UMLAUT.sub("", plain.lower())))
    return list(dict.fromkeys(frozenset(terms) for terms in spellings if any(terms)))


def is_theirs(profile: Profile, identifier: str) -> bool:
    """Whether an identifier is the subject's id or a registered one, in any spelling."""
    if id_term(identifier) == id_term(profile.id):
        return True
    return any(is_same(identifier, theirs) for theirs in _identifiers_in(profile))


def is_like_their_name(profile: Profile, identifier: str) -> bool:
    """Whether a name is a part of a registered name, or that name with more words."""
    for theirs in _names_in(_identifiers_in(profile)):
        for given in _names_in([identifier]):
            if given <= theirs or (len(theirs) > 1 and theirs <= given):
                return True
    return False


def is_same(first: str, second: str) -> bool:
    """Whether two identifiers differ only in case, accents, name order or formatting."""
    if whole_terms(first).isdisjoint(whole_terms(second)):
        return False
    return not differ_in_country(first, second)


def differ_in_country(first: str, second: str) -> bool:
    """Whether both are phone numbers with a country code, and the codes differ."""
    countries = set()
    for number in (first, second):
        readings = _phone_readings(_plain(number))
        if readings and readings[0][0]:
            countries.add(readings[0][0])
    return len(countries) > 1


def _plain(identifier: str) -> str:
    return " ".join(View(identifier).text.split())


def _identifiers_in(profile: Profile) -> list[str]:
    """The registered ones, and the id where it is an e-mail address, a phone number or a name."""
    identifiers = split_identifiers(profile.identifiers)
    for piece in split_identifiers([profile.id]):
        kind = guess_type(_plain(piece))
        is_phone = kind == "PHONE" and (piece.startswith(("+", "0")) or not piece.isdigit())
        if kind == "EMAIL" or is_phone or (kind == "PERSON" and " " in piece):
            identifiers.append(piece)
    return identifiers


def _phone_readings(plain: str) -> list[tuple[str, str]]:
    """Country code and national digits: as written, then as if a plus had been left out."""
    if guess_type(plain) != "PHONE":
        return []
    readings = [phone_parts(plain)]
    country, national = readings[0]
    if not country and len(national) >= _LONGEST_NATIONAL_NUMBER and plain[0] not in "0(":
        readings.append(phone_parts("+" + plain))
    return readings


def _name_words(name: str) -> list[str]:
    words = [squash(word) for word in _NAME_GAP.split(name) if squash(word)]
    untitled = [word for word in words if word not in TITLES]
    if len(untitled) > 1:
        return untitled
    return words


def _names_in(identifiers: Sequence[str]) -> set[frozenset[str]]:
    """The telling words of each name. A first and a last name given apart count as one."""
    names = [plain for plain in map(_plain, identifiers) if guess_type(plain) == "PERSON"]
    single_words = [name for name in names if " " not in name]
    found = set()
    for name in (*names, " ".join(single_words)):
        for form in (name, spelt_out(name)):
            words = lookup_terms("PERSON", form)
            if words:
                found.add(frozenset(words[:_MOST_NAME_WORDS]))
    return found


def _pair_terms(words: frozenset[str]) -> set[str]:
    return {f"pair {first} {second}" for first, second in combinations(sorted(words), 2)}
