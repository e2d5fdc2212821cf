"""The order of text levels: R's in an ordinary locale (the Unicode collation order), on any machine."""

import unicodedata

_BEFORE_DIGITS = (
    "\t\n\v\f\r _-\u2013\u2014,;:!\u00a1?\u00bf.'\u2018\u2019\"\u201c\u201d\u00ab\u00bb()[]{}\u00a7@*/\\&#%"
)
_SYMBOLS = "`^\u00b0\u00a9\u00ae+\u00b1\u00f7\u00d7<=>|~\u2264\u2265\u00a2$\u00a3\u00a5\u20ac"
_PUNCTUATION_RANKS = {ord(mark): 1 + rank for rank, mark in enumerate(_BEFORE_DIGITS + _SYMBOLS)}
_ACCENT_ORDER = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_ACCENT_RANKS = {accent: 1 + rank for rank, accent in enumerate(_ACCENT_ORDER)}
# Letters that Unicode does not decompose, though they sort as a plain letter with an accent.
_STROKED = str.maketrans(
    {"ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338", "ð": "d\u0338", "æ": "a\u0338e", "œ": "o\u0338e", "ß": "s\u0338s"}
)
_LETTERS_FROM = 0x100
_ASCII_RANKS = {code: _PUNCTUATION_RANKS.get(code, code + _LETTERS_FROM) for code in range(128)}


def collation_key(text: str) -> tuple[str, tuple[int, ...], str]:
    """Letters decide first, then accents, then case, lower before upper."""
    if text.isascii():
        return text.lower().translate(_ASCII_RANKS), (), text.swapcase()
    letters: list[str] = []
    accents: list[int] = []
    for character in unicodedata.normalize("NFKD", text).lower().translate(_STROKED):
        code = ord(character)
        if unicodedata.combining(character) and accents:
            accents[-1] = _ACCENT_RANKS.get(character, code)
        else:
            letters.append(chr(_PUNCTUATION_RANKS.get(code, min(code + _LETTERS_FROM, 0x10FFFF))))
            accents.append(0)
    return "".join(letters), tuple(accents) if any(accents) else (), text.swapcase()
