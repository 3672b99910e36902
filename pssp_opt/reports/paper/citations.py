"""Render sentences with citations as plain text and LaTeX, with their BibTeX entries."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pssp_opt.utils.latex import escape_latex

# Cannot occur in a user's names, since `sanitize_name` replaces unprintable characters.
_CITATION_DELIMITER = "\0"


class _Reference(NamedTuple):
    label: str
    """The author-year label, such as "Eddy 2011"."""
    entry: str


@dataclass(frozen=True)
class Methods:
    """A study's methods paragraph, ready for a paper."""

    text: str
    """Plain text with author-year citations."""
    latex: str
    """LaTeX with `\\cite` commands, which needs no package."""
    bibtex: str
    """The entries of exactly the cited works."""

    def __str__(self) -> str:
        return self.text

    @staticmethod
    def from_sentences(sentences: Iterable[str]) -> "Methods":
        """Join `sentences`, resolving their `cite` markers. Each work is cited only once."""
        references, cited, text, latex = _load_references(), list[str](), "", ""
        for sentence in sentences:
            # The parts alternate between text and citation keys.
            parts = sentence.split(_CITATION_DELIMITER)
            for words, keys in itertools.zip_longest(parts[::2], parts[1::2], fillvalue=""):
                text, latex = text + words, latex + escape_latex(words)
                if new_keys := [key for key in keys.split() if key not in cited]:
                    text += f" ({'; '.join(references[key].label for key in new_keys)})"
                    latex += rf"~\cite{{{','.join(new_keys)}}}"
                    cited += new_keys
            text, latex = text + " ", latex + "\n"
        return Methods(
            text.strip(), latex, "\n".join(references[key].entry + "\n" for key in cited)
        )


def cite(*keys: str) -> str:
    """Return a citation marker for `keys` of references.bib, to follow a word with no space."""
    return f"{_CITATION_DELIMITER}{' '.join(keys)}{_CITATION_DELIMITER}"


@cache
def _load_references() -> dict[str, _Reference]:
    """Return the references by key. The comment above each entry holds its label."""
    text = Path(__file__).with_name("references.bib").read_text(encoding="utf-8")
    matches = re.findall(r"^% (.*?)\n(@\w+\{(\w+),.*?^\})", text, re.MULTILINE | re.DOTALL)
    return {key: _Reference(label, entry) for label, entry, key in matches}
