"""The config.toml of a weighted ensemble, which lists its members' config files and weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import tomli_w

from pssp_opt.config.file_formats import parse_config_file
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.utils.errors import UserError, prefix_errors

MEMBERS_KEY = "members"
_NOTE = """\
# A weighted ensemble. `train` on this file trains every member, and averages their probabilities
# with these weights. Each member's file is an ordinary config.
"""


class ListedMember(NamedTuple):
    """A member's config file, and its relative weight in the mean of the probabilities."""

    config_path: Path
    mixing_weight: int


def format_member_file_name(index: int) -> str:
    return f"member-{index + 1}.toml"


def format_member_list(mixing_weights: Sequence[int]) -> str:
    entries = [
        {"config": format_member_file_name(index), "weight": weight}
        for index, weight in enumerate(mixing_weights)
    ]
    return _NOTE + tomli_w.dumps({MEMBERS_KEY: entries})


def read_member_list(name: str | Path | None) -> list[ListedMember] | None:
    """Return the members that the file `name` lists, or None if it is not a member list."""
    if name is None or not (path := Path(name).expanduser()).is_file():
        return None
    with prefix_errors(name):
        parsed = parse_config_file(path)
        if MEMBERS_KEY not in parsed:
            return None
        entries = parsed.pop(MEMBERS_KEY)
        if parsed:
            raise UserError(f"it lists members, so {min(parsed)} belongs in each member's file.")
        if not (isinstance(entries, list) and entries):
            raise UserError(f"members must be a non-empty list, got {entries!r}.")
        return [_parse_entry(entry, path.parent) for entry in entries]


def _parse_entry(entry: object, directory: Path) -> ListedMember:
    if not (isinstance(entry, dict) and entry.keys() == {"config", "weight"}):
        raise UserError(f"each member must have the keys config and weight, got {entry!r}.")
    with prefix_errors("weight"):
        weight = HyperparameterSpec(int, low=1).parse_value(entry["weight"])
    if not (config_path := directory / str(entry["config"])).is_file():
        raise UserError(f"its member {config_path} does not exist.")
    return ListedMember(config_path, weight)
