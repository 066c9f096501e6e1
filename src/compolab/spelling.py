"""One spelling for text that looks the same."""

import unicodedata

_ALIKE = str.maketrans(
    dict.fromkeys("‘’‛ʼ′´", "'")
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("。।", ".")
    # Soft hyphens, zero-width characters and marks of direction cannot be seen.
    | dict.fromkeys("\xad\u061c\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
    | dict.fromkeys(map(chr, (*range(0x202A, 0x202F), *range(0x2066, 0x206A))), "")
)


def plain(text: str) -> str:
    """The text in Unicode's NFKC, with straight apostrophes and hyphens, and nothing invisible.

    >>> plain("O’Neil") == "O'Neil", plain("Zoe\\u0308") == "Zoë", plain("Ａnn\\u200b")
    (True, True, 'Ann')
    """
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text.translate(_ALIKE)).translate(_ALIKE)
