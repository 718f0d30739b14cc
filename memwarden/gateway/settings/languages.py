"""The codes that the setting `languages` takes."""

import re

# The languages that the multilingual embedder was trained on.
_SERVED = """
    ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms
    my nb nl pl pt ro ru sk sl sq sr sv th tr uk ur vi zh
"""
_OTHER_CODES = {"no": "nb"}


def language_codes(given: tuple[str, ...]) -> tuple[str, ...]:
    """Each language's two letters, once. A locale, such as de-AT, stands for its language."""
    served = _SERVED.split()
    codes = []
    for name in filter(None, given):
        code = re.split("[-_]", name.strip().lower())[0]
        codes.append(_OTHER_CODES.get(code, code))
    if not codes or not set(codes) <= set(served):
        raise ValueError(f"must list one or more of these codes: {', '.join(served)}")
    return tuple(dict.fromkeys(codes))
