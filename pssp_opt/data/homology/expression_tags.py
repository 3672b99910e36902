"""Polyhistidine tags, which unrelated chains share because they came from one expression vector."""

import re

# The 20 residues on the inner side hold the vector's linker and protease site, such as pET-28's
# SSGLVPRGSH. phmmer relates chains by those alone.
_TERMINAL_TAG = re.compile(r"^.{0,25}?H{5,}.{0,20}|.{0,20}H{5,}.{0,10}$")
_MIN_REMAINING_LENGTH = 30


def strip_expression_tags(sequence: str) -> str:
    """Return `sequence` without a terminal His tag and its linker, unless too little remains."""
    stripped = _TERMINAL_TAG.sub("", sequence)
    return stripped if len(stripped) >= _MIN_REMAINING_LENGTH else sequence
