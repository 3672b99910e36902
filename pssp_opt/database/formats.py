"""Migrations of a study's attributes between format versions.

A migration is a pure function of JSON values. Reading an older study applies the migrations in
memory, and `migrate` stores the result. So a migration must never change, nor use current types.
"""

from collections.abc import Callable
from typing import Any

from pssp_opt.utils.errors import validate_format_version

Attributes = dict[str, Any]
"""A study's or a trial's attributes in Optuna, as plain JSON."""

ATTRIBUTE = "pssp_opt"
"""The key of the attribute that marks a study or trial as created by pssp-opt."""


def _to_version_2(attributes: Attributes) -> Attributes:
    """Add the definition's scheduler, and merge the origin and latest run into one attribute."""
    attributes = dict(attributes)
    study = attributes[ATTRIBUTE]
    origin = {"edition": 1} | study["origin"] | attributes.pop("pssp_opt.latest_run", {})
    origin["limits"] = origin["limits"] | {"trials": attributes.pop("pssp_opt.trials")}
    if "confirms" in origin:
        # In version 1, a confirmation's `--test` files replaced its study's test files.
        origin.setdefault("added_tests", origin["sources"].get("test", []))

    definition = dict(study["definition"])
    task = dict(definition.pop("top"))
    if name := task.get("language_model"):
        task["language_model"] = {
            "name": name,
            "digest": task.pop("language_model_digest", None),
            "width": task.pop("language_model_width", 0),
            "bits": task.pop("language_model_bits", 32),
        }
    definition["task"] = task
    # Version 1 had no weight averaging. It applies to the stages that have `mixed_precision`.
    names = (name.partition(".") for name in (*definition["fixed"], *definition["dimensions"]))
    stages = [stage for stage, _, field in names if field == "mixed_precision"]
    definition["fixed"] = definition["fixed"] | {f"{s}.average_weights": False for s in stages}
    definition["scheduler"] = "confirmation" if "finalists" in definition else "search"
    definition["warm_start"] = definition.get("warm_start") or None
    for unused in ("format_version", "test_sets"):
        definition.pop(unused, None)
    study_attribute = {"uid": study["uid"], "definition": definition}
    return attributes | {ATTRIBUTE: study_attribute, "pssp_opt.origin": origin}


MIGRATIONS: list[Callable[[Attributes], Attributes]] = [_to_version_2]


def get_current_version() -> int:
    return len(MIGRATIONS) + 1


def upgrade_attributes(attributes: Attributes) -> Attributes:
    """Return a study's attributes in the current format, from any earlier version."""
    version = attributes[ATTRIBUTE].get("format_version", 1)
    validate_format_version(version, get_current_version())
    for migration in MIGRATIONS[version - 1 :]:
        attributes = migration(attributes)
    return attributes | {
        ATTRIBUTE: attributes[ATTRIBUTE] | {"format_version": get_current_version()}
    }
