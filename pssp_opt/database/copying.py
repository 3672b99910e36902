"""Copying a study from one database to another."""

from pssp_opt.database.connection import CATALOGUE_LOCK, Database, retry_while_locked
from pssp_opt.database.formats import ATTRIBUTE
from pssp_opt.database.migrations import migrate
from pssp_opt.database.studies import find_latest_confirmation, list_child_studies, open_study
from pssp_opt.database.study_attributes import LOCATION, get_location, write_attributes
from pssp_opt.search.optuna_logging import suppress_optuna_logs
from pssp_opt.utils.errors import UserError


def copy_study(name: str, source: Database, target: Database) -> int:
    """Copy a study with its confirmations and sweeps atomically, and return its trial count."""
    study = open_study(source, name)
    candidates = (study, *list_child_studies(study), find_latest_confirmation(study))
    studies = list({member.name: member for member in candidates if member}.values())
    if any(retry_while_locked(member.read_snapshot).workers for member in studies):
        raise UserError(f"study {name!r} still has workers in {source.url}. Stop them first.")
    with source.open_transaction():
        contents = [
            (
                member,
                source.storage.get_all_trials(member.id),
                member.read_attributes(),
                source.storage.get_study_user_attrs(member.id),
            )
            for member in studies
        ]
    migrate(target)
    with target.open_transaction(lock=CATALOGUE_LOCK):
        uids_by_name = {
            other.study_name: (other.user_attrs | other.system_attrs).get(ATTRIBUTE, {}).get("uid")
            for other in target.storage.get_all_studies()
        }
        for member, trials, system_attributes, user_attributes in contents:
            if member is not study and uids_by_name.get(member.name) == member.original_uid:
                # A study and its copy can share a confirmation.
                continue
            if member.name in uids_by_name:
                raise UserError(f"{target.url} already has a study named {member.name!r}.")
            with suppress_optuna_logs():
                copy_id = target.storage.create_new_study(member.definition.directions, member.name)
            for key, value in user_attributes.items():
                target.storage.set_study_user_attr(copy_id, key, value)
            location = get_location(source, member.id, member.name)
            write_attributes(target, copy_id, {LOCATION: location} | system_attributes)
            for trial in trials:
                target.storage.create_new_trial(copy_id, trial)
    return len(contents[0][1])
