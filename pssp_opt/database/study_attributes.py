"""A study's attributes, stored so that Optuna's tools can rename or copy the study.

optuna-dashboard renames a study by copying its trials and user attributes to a new study. So each
system attribute of pssp-opt has a backup in the user attribute of the same key.
"""

from functools import partial
from typing import Any

from pssp_opt.database.connection import Database, retry_while_locked
from pssp_opt.database.formats import ATTRIBUTE, Attributes
from pssp_opt.utils.hashing import compute_digest

LOCATION = "pssp_opt.location"
"""The key of `[database identity, study id, study name]`, as they were at the study's creation."""
CONFIRMATION_RESULT = "pssp_opt.verdict"


def is_own_key(key: str) -> bool:
    return key.partition(".")[0] == ATTRIBUTE


def read_attributes(database: Database, study_id: int) -> Attributes:
    """Read the system attributes, with their backup if a rename has dropped them."""
    attributes = database.storage.get_study_system_attrs(study_id)
    if ATTRIBUTE in attributes:
        return attributes
    return _select_own_attributes(database.storage.get_study_user_attrs(study_id)) | attributes


def write_attributes(database: Database, study_id: int, values: Attributes) -> None:
    """Write system attributes and their backup, inside the caller's transaction."""
    for key, value in values.items():
        database.storage.set_study_system_attr(study_id, key, value)
        if is_own_key(key):
            database.storage.set_study_user_attr(study_id, key, _remove_chains(key, value))


def _remove_chains(key: str, value: Any) -> Any:
    """Return `value` without example chains, since Optuna's tools print user attributes."""
    if key == CONFIRMATION_RESULT and value.get("mistakes"):
        return value | {"mistakes": value["mistakes"] | {"examples": []}}
    return value


def get_location(database: Database, study_id: int, name: str) -> list[str | int]:
    return [database.identity, study_id, name]


def compute_uid(attributes: Attributes, location: list[str | int]) -> str:
    """Return the stored uid for a study at its original location, and a derived one elsewhere.

    A copy has the original's attributes, and must not overwrite the original's cache pins.
    """
    uid: str = attributes[ATTRIBUTE]["uid"]
    return uid if attributes.get(LOCATION, location) == location else compute_digest(uid, location)


def add_attribute_backups(database: Database) -> None:
    """Add the backup and the location to the studies that an earlier release created."""

    def find_studies() -> list[tuple[int, str, str]]:
        with database.open_transaction():
            storage = database.storage
            return sorted(
                (storage.get_study_id_from_name(s.study_name), s.study_name, attribute["uid"])
                for s in storage.get_all_studies()
                if (attribute := s.system_attrs.get(ATTRIBUTE)) and LOCATION not in s.user_attrs
            )

    def write_backup(study_id: int, location: list[str | int]) -> None:
        with database.open_transaction(lock=study_id):
            attributes = _select_own_attributes(read_attributes(database, study_id))
            write_attributes(database, study_id, {LOCATION: location} | attributes)

    # Of several studies with one uid, the oldest is the original.
    locations: dict[str, list[str | int]] = {}
    for study_id, name, uid in retry_while_locked(find_studies):
        location = locations.setdefault(uid, get_location(database, study_id, name))
        retry_while_locked(partial(write_backup, study_id, location))


def _select_own_attributes(attributes: Attributes) -> Attributes:
    return {key: value for key, value in attributes.items() if is_own_key(key)}
