"""Conversion between typed values and the JSON values in files and the database."""

from typing import Any, TypeVar

import msgspec

from pssp_opt.utils.errors import UserError

_T = TypeVar("_T")


def to_json(value: object) -> Any:
    """Convert a typed value to plain dictionaries, lists, strings and numbers."""
    return msgspec.to_builtins(value)


def from_json(value: object, kind: type[_T]) -> _T:
    """Convert JSON values to `kind`, checking each field's type and dropping unknown fields."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise UserError(f"its stored record has been damaged or altered: {error}.") from None
