"""What officers call the types of request and their columns, in English and German."""

import re
import unicodedata

TYPES = ("erasure", "access", "rectification", "restriction")

_TYPE_WORDS = {
    "erasure": "erasure erase deletion delete removal remove forgotten rtbf 17 "
    "löschung loeschung löschen loeschen lösch vergessenwerden",
    "access": "access sar dsar export copy 15 auskunft kopie",
    "rectification": "rectification rectify correction correct amendment 16 berichtigung korrektur",
    "restriction": "restriction restrict 18 einschränkung einschraenkung sperrung",
}
# Words that say nothing about the type. Any other word might, as in "do not delete".
_FILLER = re.compile(
    "requests?|right|to|of|for|be|me|my|personal|data|subject|processing|gdpr|art|article"
    "|antrag|anfrage|recht|auf|der|daten|verarbeitung|dsgvo|artikel"
)
_COMPOUND = re.compile(r"(?:daten|selbst)?(.+?)(?:s?(?:antrag|anfrage|ersuchen|begehren))?")

_COLUMN_NAMES = {
    "type": "request type, type of request, request, art, typ, antragsart, art der anfrage",
    "subject": "user id, subject id, customer id, customer number, customer no, "
    "kundennummer, kundennr, kunden id",
    "identifiers": "identifier",
    "name": "full name, customer name, requester, requester name, data subject, antragsteller",
    "first_name": "given name, forename, vorname",
    "last_name": "surname, family name, nachname, familienname",
    "email": "email address, emails, mail, email adresse",
    "phone": "phone number, phone no, telephone, telephone number, tel, telefon, telefonnummer",
    "mobile": "mobile number, mobile phone, cell phone, handy, mobil",
    "received": "date received, received at, received on, received date, request date, date, "
    "eingang, eingangsdatum, eingegangen, eingegangen am, datum",
    "reference": "ref, case, case number, case id, ticket, referenz, aktenzeichen",
}
COLUMNS = {name: field for field, names in _COLUMN_NAMES.items() for name in names.split(", ")}


def type_of(text: str) -> str | None:
    """The one type that all of these words name, or None if there is any doubt."""
    words = re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", text).lower())
    found = set()
    for word in words:
        if not _FILLER.fullmatch(word):
            found.add(_type_of_word(word))
    if len(found) != 1:
        return None
    return found.pop()


def _type_of_word(word: str) -> str | None:
    compound = _COMPOUND.fullmatch(word)
    for request_type, words in _TYPE_WORDS.items():
        if compound and compound[1] in words.split():
            return request_type
    return None
