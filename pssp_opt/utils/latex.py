"""Escaping text for LaTeX, using no LaTeX package."""

import re
import unicodedata

_SPECIAL_LETTERS = {"ß": "ss", "æ": "ae", "Æ": "AE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L"}
_COMMANDS = {
    **{sign: f"\\{sign}" for sign in "_%&#${}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "≤": r"$\leq$",
    **{letter: f"\\{name}{{}}" for letter, name in _SPECIAL_LETTERS.items()},
}
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvdc", strict=True))
# The other Greek letters look like Latin ones, and have no command.
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def escape_latex(text: str) -> str:
    """Return LaTeX that prints `text`, which must be a single line."""
    escaped = "".join(map(_escape_character, unicodedata.normalize("NFC", text)))
    # Two hyphens would become a dash, and a row's first bracket or star an option of the row above.
    return re.sub(r"-(?=-)|^[\[*]", r"{\g<0>{}}", escaped)


def _escape_character(character: str) -> str:
    if character in _COMMANDS or character.isascii():
        return _COMMANDS.get(character, character)
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name.capitalize() if character.isupper() else name}$"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    # pdfLaTeX fails on a character that its fonts lack, so it prints the code point instead.
    return rf"{{\ifdefined\Umathcode {character}\else[U+{ord(character):04X}]\fi}}"
