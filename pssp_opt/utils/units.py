"""Parsing and formatting durations and byte sizes."""

import re

from pssp_opt.utils.errors import UserError

_SECONDS = {"d": 86400, "h": 3600, "min": 60, "m": 60, "s": 1, "": 1}
_BYTES = {"T": 10**12, "G": 10**9, "M": 10**6, "K": 10**3, "": 1}
_NUMBER = r"(\d{1,30}(?:\.\d+)?)\s*"
_MAX_SECONDS = 1000 * 365.25 * 86400


def parse_duration(value: object) -> float:
    """Return the seconds in "90s", "2h", "1h30m" or a bare number of seconds."""
    text = str(value).strip().lower()
    part = _NUMBER + r"(d|h|min|m|s)\s*"
    if re.fullmatch(f"({part})+|{_NUMBER}", text):
        parts = re.findall(part, text) or [(text, "")]
        if seconds := sum(float(number) * _SECONDS[unit] for number, unit in parts):
            if seconds > _MAX_SECONDS:
                raise UserError(f"a duration may be at most 1,000 years, got {value!r}.")
            return seconds
    raise UserError(f"{value!r} is not a positive duration. Write it like 90s, 30m, 2h or 3d.")


def parse_size(text: str) -> int:
    if match := re.fullmatch(_NUMBER + r"([TGMK]?)B?", text.strip().upper()):
        return int(float(match[1]) * _BYTES[match[2]])
    raise UserError(f"{text!r} is not a size. Write it like 500MB or 20GB.")


def format_duration(seconds: float) -> str:
    for unit, length in (("weeks", 604800), ("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.0f} s"


def format_size(size: float) -> str:
    for unit in "TGMK":
        if size >= _BYTES[unit]:
            return f"{size / _BYTES[unit]:.1f} {unit}B"
    return f"{size:.0f} B"
