"""Secrets: vendors' keys by their form, and passwords by the words around them.

A secret is dropped by default, for good, so code and placeholders are told apart from values.
"""

import re
from collections.abc import Iterator

from memwarden.redaction import labels
from memwarden.redaction.lexicon import is_ambiguous, is_ordinary, is_product, word_set
from memwarden.redaction.spans import Claim, Rank
from memwarden.redaction.text import EMAIL, PLACEHOLDER

_VENDOR = re.compile(
    r"""(?<![A-Za-z0-9])(?:
      (?:sk|pk|rk|ak|xai|pplx|nvapi|tvly|fc|key|pa)-[\w-]{16,}
    | (?:sk|pk|rk)_(?:live|test|prod)_\w{8,}
    | (?:sk|gh[pousr]|github_pat|hf|npm|gsk|r8|whsec
        |shp(?:at|ca|pa|ss)|do[opr]_v1|lin_api|ntn|secret|sbp|sb_secret|re
        |lsv2|pcsk|glsa|glc|sntry[su]|dckr_pat|figd|nfp|pscale_\w+?
        |rubygems|ph[xs]|vercel|ops|tskey|mwk?)_[\w-]{16,}
    | (?:gl(?:pat|dt|rt|ptt)|xox[a-z]|xapp|pypi|sq0(?:atp|csp)|PMAK|NRAK
        |GOCSPX|xkeysib|tskey|pul|pat-\w{3})-[\w-]{10,}
    | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b
    | (?:AIza|ATATT|ATBB|EAA[A-Z]|LTAI|AGE-SECRET-KEY-|dapi)[\w=-]{20,}
    | (?:ya29|hv[sbr]|dp\.(?:pt|st)|sl|SG)\.[\w-]{16,}(?:\.[\w-]{16,})*
    | SK[0-9a-f]{32}\b | [0-9a-f]{32}-us\d\d?\b | \d{8,10}:AA[\w-]{30,}
    | eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*(?:\.[\w-]+)*
    | [MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}
    | \$(?:2[aby]|argon2id?|[156])\$[\w./$=,+-]{20,}
    | https://(?:hooks\.slack\.com/|discord(?:app)?\.com/api/webhooks/)[\w/-]{20,}
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,8}-----"
    r"(?>(?:\s*+(?:[A-Z][\w-]{3,12}: [^\n]{1,80}|"
    r"[A-Za-z0-9+/=.]++(?=\s*[\n\"']|\s*-----|$)|[A-Za-z0-9+/=]{16,}+))*)"
    r"(?:\s*+-----END [A-Z0-9 ]{1,50}-----)?"
)
_IN_COMMANDS = re.compile(
    r"""://[^\s/:@]{0,64}:(?!\d{2,5}[,;|])(?P<url>[^\s/"']{1,128})@[\w\[]
    | \b(?:bearer|authorization["']?:\s*["']?(?:basic|token|bot|apikey))
      \s+(?P<header>[\w.~+/-]{8,}=*)
    | (?<!\S)(?:-u|--user)[ =]["']?[\w.@-]{1,64}:(?P<user>[^\s"']{3,})
    | (?<!\S)--(?:[a-z]+-){0,2}(?:password|passwd|pass|token|secret|key)[ ]["']?
      (?P<flag>[^\s"'-][^\s"']{3,})
    | \b(?:mysql\w*|sshpass|docker[ ]login)\b[^\n]{0,80}?[ ]-p[ ]?["']?
      (?P<short>[^\s"'-][^\s"']{3,})
    | \bredis-cli\b[^\n]{0,80}?[ ]-a[ ]["']?(?P<redis>[^\s"'-][^\s"']{3,})
    | \bidentified[ ]by[ ]'(?P<sql>[^'\n]{1,128})'
    | [?&](?:key|sig|signature|x-amz-signature)=(?P<query>[\w+/=.-]{16,})""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_PROSE = re.compile(
    r"""\b(?:(?P<password>pass(?:word|phrase|code|wd)|pwd?)
          | (?:api|access|secret|private|licen[cs]e|encryption|signing|recovery)[ _-]?key
          | secret | token | key | credentials?)\b
    (?P<link>(?:[ ](?:for|to|of|on|at)(?:[ ][^\s:]{1,40}){1,4}?)??
             (?:[ ](?:is|was|ist|est|es|è|é|will[ ]be|should[ ]be
                    |(?:(?:is|was|has[ ]been)[ ])?(?:changed|reset|set)[ ]to|to|as)
                  (?:[ ](?:now|still|just|actually))?:?|'s|[ ]?[:=]|[ ]-))?
    \s{1,3}(?=(?:["'`](?P<quoted>[^"'`\n]{3,128})["'`]|(?P<bare>\S{4,})))""",
    re.VERBOSE | re.IGNORECASE,
)
_LOGIN = re.compile(
    r"\b(?:log(?:ged)? ?[io]n|sign ?in|cred(?:ential)?s|user(?:name)? ?/ ?pass(?:word)?)"
    r"(?: (?:to|for) \S{1,40})?(?: (?:with|as|using|is|are):?|:)"
    r" [\w.@+-]{2,64}(?: ?/ ?|:)(?![/\d]+\b)(\S{6,128})",
    re.IGNORECASE,
)
_COOKIES = re.compile(r"\bcookie[\"']?: ?[\"']?([^\n\"']{1,4096})", re.IGNORECASE)
_COOKIE = re.compile(r"(?:^|; ?)[\w.-]{1,64}=([^\s;,]{16,})")
_SEED_PHRASE = re.compile(
    r"\b(?:(?:seed|recovery)[ _]?phrase|mnemonic)(?: is)?[\"':= ]{1,4}"
    r"([a-z]{3,8}(?: [a-z]{3,8}){11,23})\b",
    re.IGNORECASE,
)
_LOGIN_METHOD = re.compile(r"(?:oauth|openid|saml|fido|[a-z]*365)[\d.]*", re.IGNORECASE)
_PASSPHRASE = re.compile(r"[^\W_]{2,20}(?: [^\W_]{2,20}){2,7}(?=[.,;!\"]|\r?\n|$)")
_SHORT_CODE = re.compile(
    labels.whole(labels.SHORT_CODE)
    + rf"(?:[ -]code| number)?(?: ?(?:{labels.IS}|to))?[\"'`:=# ]{{1,4}}"
    r"(\d{3,8}(?:[ -]\d{3,4})?)(?![\w/-]|[.,]\d)",
    re.IGNORECASE,
)
_TRANSLATED = re.compile(
    rf"(?:{labels.PASSWORD})"
    rf"(?P<link>(?: [^\s:.,]{{1,30}}){{0,4}}?(?: ?(?:{labels.IS}):?| ?[:=]| [—-]))? {{1,3}}"
    r"(?:[\"'`«] ?(?P<quoted>[^\"'`»\n]{3,128}?) ?[\"'`»]|(?P<bare>\S{4,128}))",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"[*•xX.#_-]+|\$\{.*|\$\(.*|\$[A-Z_]+|\$[a-z_]+|%\w+%|%\(?\w*\)?s|<.*>|\{.*\}?|\[.*\]|\.\.\..*"
    r"|(?i:your[_ -].*|.*[_-]here|null|none|nil|true|false|undefined|redacted|hidden|n/a|todo|tbd"
    r"|required|optional|str|string|bytes|int|bool|text|secretstr|await|new|lambda|self)"
)
_CODE = re.compile(
    r"[A-Za-z_][\w.]*[(\[].*|[a-z_]+(?:\.[A-Za-z_]+)+|[A-Z]+(?:_[A-Z]+)+|[a-z]+(?:_[a-z]+)+"
    r"|[a-z]+(?:[A-Z][a-z]+)+"
)
_PATH = re.compile(r"(?:https?://|~?\.{0,2}/[a-z.]+/).*|[\w-]+\.(?:txt|pem|json|ya?ml|env|py|js)")
_STATES = word_set(
    "wrong incorrect invalid weak strong long short safe secure insecure correct right fine good "
    "bad empty blank old same different easy hard simple lost stolen reset set sent there here "
    "gone ready valid okay due temporary case mandatory complex unique unknown private "
    "confidential secret broken forgot forgotten something what that this mine yours again today "
    "tomorrow yesterday soon below above them login work continue proceed enter access unlock open"
)
_GRAMMAR = word_set(
    "a an the and or but if so as than then because since until when while where which who how why "
    "to of in on at by for from with without about like after before under over per via is are was "
    "were be been has have had do does did can will would should must may not no never always "
    "still also too very quite really just only now already my your his her its our their it he "
    "she we you they me us this that these those some any all every each both more most less least "
    "much enough please again here there today tomorrow yesterday characters letters digits "
    "sensitive something nothing anything minimum maximum cannot cant dont wont im remember forgot "
    "know sorry click"
)
_NOT_IN_A_SEED = word_set("the and for with was are not your from but should")
_OWN = re.compile(r"\b(?:my|his|her) (?:\w+ )?$", re.IGNORECASE)
_MEASURE = re.compile(r"\d{1,3}[+-]?[a-z-]*|\d{4}-\d\d-\d\d|\(.*|[\w-]+=.*")
_DESCRIBING = ("ed", "ing", "ly", "ble", "ive", "ous", "ant", "ent", "ful", "al")


def find_private_keys(text: str) -> Iterator[Claim]:
    """Yield private keys in PEM form."""
    for match in _PRIVATE_KEY.finditer(text):
        yield Claim(*match.span(), "SECRET", Rank.SECRET)


def find_vendor_keys(text: str) -> Iterator[Claim]:
    """Yield the keys that have a vendor's prefix or shape."""
    for match in _VENDOR.finditer(text):
        if _looks_random(match[0][3:]):
            yield Claim(*match.span(), "SECRET", Rank.SECRET)


def find_passwords(text: str) -> Iterator[Claim]:
    """Yield the secrets in commands, headers, cookies and English prose."""
    for finder in (_in_commands, _in_logins, _in_cookies, _seed_phrases, _in_prose):
        for start, end in finder(text):
            yield Claim(start, end, "SECRET", Rank.SECRET)


def find_short_codes(text: str) -> Iterator[Claim]:
    """Yield PINs and one-time codes."""
    for match in _SHORT_CODE.finditer(text):
        yield Claim(*match.span(1), "SECRET", Rank.CUED)


def find_translated(text: str) -> Iterator[Claim]:
    """Yield the passwords in other languages' prose.

    No dictionary tells "ist abgelaufen" from a password, so a plain word counts only in quotes.
    """
    for match in _TRANSLATED.finditer(text):
        if match["quoted"]:
            if match["link"] and is_secret_value(match["quoted"], quoted=True):
                yield Claim(*match.span("quoted"), "SECRET", Rank.SECRET)
            continue
        value = trim(match["bare"])
        is_told_number = bool(match["link"]) and value.isdigit()
        if len(value) > 3 and (is_told_number or _is_password_like(value)):
            start = match.start("bare")
            yield Claim(start, start + len(value), "SECRET", Rank.SECRET)


def _in_commands(text: str) -> Iterator[tuple[int, int]]:
    for match in _IN_COMMANDS.finditer(text):
        place = match.lastgroup or ""
        value = match[place]
        if place == "header":
            value = value.rstrip(".")
            is_secret = is_secret_value(value, quoted=False) and not is_ordinary(value.lower())
        else:
            is_secret = is_secret_value(value, quoted=True)
        if is_secret:
            yield match.start(place), match.start(place) + len(value)


def _in_logins(text: str) -> Iterator[tuple[int, int]]:
    for match in _LOGIN.finditer(text):
        value = trim(match[1])
        if _is_password_like(value):
            yield match.start(1), match.start(1) + len(value)


def _in_cookies(text: str) -> Iterator[tuple[int, int]]:
    for header in _COOKIES.finditer(text):
        offset = header.start(1)
        for match in _COOKIE.finditer(header[1]):
            if is_secret_value(match[1], quoted=False) and _looks_random(match[1]):
                yield offset + match.start(1), offset + match.end(1)


def _seed_phrases(text: str) -> Iterator[tuple[int, int]]:
    for match in _SEED_PHRASE.finditer(text):
        if _NOT_IN_A_SEED.isdisjoint(match[1].lower().split()[:12]):
            yield match.span(1)


def _in_prose(text: str) -> Iterator[tuple[int, int]]:
    for match in _IN_PROSE.finditer(text):
        if _ends_a_header(text, match):
            continue
        phrase = _passphrase(text, match)
        if phrase:
            yield phrase.span()
        if match["quoted"]:
            start, end = match.span("quoted")
        else:
            start = match.start("bare")
            end = start + len(trim(match["bare"]))
        if _is_told(match, text[start:end], text[end : end + 2]):
            yield start, end


def _ends_a_header(text: str, match: re.Match[str]) -> bool:
    """Whether the word is the name of a table's last column, so that what follows it is a row."""
    if match["link"] or not re.search(r"[\r\n]", match[0]):
        return False
    header = re.split(r"[\r\n]", text[max(match.start() - 200, 0) : match.start()])[-1]
    row = re.split(r"[\r\n]", text[match.end() : match.end() + 200])[0]
    return any(mark in header + match[0] and mark in row + match[0] for mark in ",;\t|")


def _passphrase(text: str, match: re.Match[str]) -> re.Match[str] | None:
    """Three or more words that end the sentence after "password is", and make no remark."""
    link = (match["link"] or "").lower()
    if not match["password"] or not link.endswith(("is", ":")):
        return None
    phrase = _PASSPHRASE.match(text, match.end())
    if phrase is None:
        return None
    words = phrase[0].lower().split()
    if not words[0].isalpha() or words[0].endswith(("ed", "ing", "ly")):
        return None
    if len(words) < 4 and (words[0] in _STATES or ":" in match[0]):
        return None
    if not _GRAMMAR.isdisjoint(words):
        return None
    return phrase


def _is_password_like(value: str) -> bool:
    """Letters with digits or signs, and not a way to sign in, as in "Google / OAuth2"."""
    if "/" in value or not is_secret_value(value, quoted=False):
        return False
    if EMAIL.fullmatch(value) or _LOGIN_METHOD.fullmatch(value):
        return False
    return bool(re.search(r"[^\W\d_]", value) and re.search(r"[\d#$%&*@^+]|!.", value))


def trim(value: str) -> str:
    """An unquoted value without the punctuation of the sentence or structure around it."""
    value = re.split(r"[\"'`](?=[,}\])>]|$)|</", value, maxsplit=1)[0].rstrip(".,;:")
    if re.search(r"[(\[{]", value):
        return value
    return value.rstrip(")]}")


def is_secret_value(value: str, quoted: bool) -> bool:
    """Whether what stands where a secret would is one, and no placeholder, type or expression."""
    if not value or PLACEHOLDER in value:
        return False
    if _is_generated(value):
        return True
    if _PLACEHOLDER.fullmatch(value):
        return False
    return quoted or not (
        _CODE.fullmatch(value) or _PATH.fullmatch(value) or value.lower() in _STATES
    )


def _is_generated(value: str) -> bool:
    """Like Xy7(kq2Lm. The bracket of a call or a template would close, or hold a word."""
    mixed = all(re.search(kind, value) for kind in (r"[(\[{]", "[a-z]", "[A-Z]", r"\d"))
    if len(value) < 8 or not mixed or value[-1] in ")]}>([{" or " " in value:
        return False
    words = re.findall(r"[A-Za-z][a-z]{2,}|[A-Z]{3,}", value)
    return not any(is_ordinary(word.lower()) for word in words)


def _looks_random(value: str) -> bool:
    """Not a run of plain words, as the name of a package or a function is."""
    for part in re.split(r"[_-]", value):
        if len(part) > 15 or re.search(r"\d[A-Za-z]|[A-Za-z]\d{3}|\d{6}|[a-z][A-Z].*[A-Z]", part):
            return True
    return False


def _is_told(match: re.Match[str], value: str, after: str) -> bool:
    """Whether the word after "password is" and the like is the secret itself."""
    link = (match["link"] or "").lower()
    before = match.string[max(match.start() - 30, 0) : match.start()]
    is_own = match["password"] and link.endswith(" is") and _OWN.search(before)  # so it is no code
    if EMAIL.fullmatch(value) or not is_secret_value(value, bool(match["quoted"] or is_own)):
        return False
    if not match["password"]:
        return _is_key(value, after_bare_word=match[0].lower().startswith("key"))
    if match["quoted"]:
        return bool(link) or not all(map(is_ordinary, value.lower().split()))

    words = re.split(r"[-/']", value.lower().rstrip("!?"))
    if not all(map(str.isalpha, words)):
        if _MEASURE.fullmatch(value) or not any(map(str.isalnum, value)):
            return False
        return bool(link) or not value.isdigit()
    opens_a_line = "\n" in match[0] and after[:1] == " "  # the output that follows a prompt
    if not link or opens_a_line or is_product(words[0]) or words[0] in _STATES:
        return False
    if link.endswith((" ist", " est", " es", " è", " é")):  # the dictionary is English
        return False
    if len(words) > 2 or not all(is_ordinary(word) or is_ambiguous(word) for word in words):
        return True
    ends_sentence = after[:1] in ("", "\n", ".", ",") and link.endswith(("is", ":"))
    return ends_sentence and len(value) > 5 and not value.endswith(_DESCRIBING)


def _is_key(value: str, after_bare_word: bool) -> bool:
    """Many things are called a key, so after that word alone a secret must be longer."""
    shortest = 10
    if after_bare_word:
        shortest = 24
    if len(value) < shortest or " " in value:
        return False
    is_mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(is_mixed) and _looks_random(value)
