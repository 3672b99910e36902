"""Resolution of a stored study's file paths after its project directory has moved."""

from dataclasses import replace
from pathlib import Path

from pssp_opt.data.sources import SAMPLE_PATH, Source
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.studies import StoredStudy
from pssp_opt.utils.moved_paths import find_moved_path, resolve_moved_path


def resolve_moved_study_paths(study: StoredStudy, state_directory: Path) -> StoredStudy:
    """Update the paths in `study` to where its files are now, without writing to the database.

    The resolved files are still verified later by their digests.
    """
    metadata = study.metadata
    original_state_directory = Path(
        metadata.state_folder or _get_last_trial_directory(study) or state_directory
    )

    def resolve_path(path: Path) -> Path:
        working_directory = Path(metadata.working_folder or original_state_directory.parent)
        return find_moved_path(
            path, original_state_directory, state_directory
        ) or resolve_moved_path(path, working_directory, Path.cwd())

    def resolve_sources(texts: list[str]) -> list[str]:
        sources = map(Source.from_stored, texts)
        return [
            str(s if s.path == SAMPLE_PATH else replace(s, path=resolve_path(s.path)))
            for s in sources
        ]

    sources = {role: resolve_sources(texts) for role, texts in metadata.sources.items()}
    study.metadata = replace(
        metadata, sources=sources, added_tests=resolve_sources(metadata.added_tests)
    )
    if (name := study.definition.task.language_model_location) and Path(name).is_absolute():
        study.definition = study.definition.replace_language_model_path(
            str(resolve_path(Path(name)))
        )
    return study


def _get_last_trial_directory(study: StoredStudy) -> Path | None:
    """Return the last trial's state directory, since release 0.1.0 stored none with the study."""
    history = retry_while_locked(study.read_snapshot).history
    return Path(history[-1].machine.cache).parent if history else None
