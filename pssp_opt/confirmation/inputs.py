"""Finding and validating the test sets of a confirmation."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from pssp_opt.data.chains import DataRequirements
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, HeldOutSets, find_held_out_sets
from pssp_opt.database.study_metadata import StudyMetadata
from pssp_opt.utils.errors import UserError, prefix_errors

_log = logging.getLogger(__name__)


def find_test_sets(metadata: StudyMetadata) -> HeldOutSets:
    """Return the study's test sets, followed by those that `--test` has added."""
    sources = DataSources.from_table(metadata.sources)
    readable, unreadable = [], []
    for source in map(Source.from_stored, metadata.added_tests):
        # An added set that has become unreadable must not block later confirmations.
        try:
            source.read()
            readable.append(source)
        except UserError:
            unreadable.append(source)
    present, missing = find_held_out_sets(replace(sources, test=(*sources.test, *readable)))
    return HeldOutSets(present, missing + unreadable)


def resolve_moved_tests(sources: DataSources, extra_tests: Sequence[Source]) -> DataSources:
    """Replace each missing test file with the source in `extra_tests` that has its file name."""
    by_name = {source.path.name: source for source in extra_tests}
    tests = (s if s.path.exists() else by_name.get(s.path.name, s) for s in sources.test)
    return replace(sources, test=tuple(tests))


def validate_test_sets(
    metadata: StudyMetadata,
    extra_tests: Sequence[Source],
    requirements: DataRequirements,
    *,
    allow_missing: bool,
) -> None:
    """Check before any training that every test set can be scored."""
    for source in extra_tests:
        source.read()
    test_sets = find_test_sets(metadata)
    for source in test_sets.missing:
        if not allow_missing:
            raise UserError(f"{source}: no such test file. Pass its path with --test.")
        _log.warning(
            f"{source} cannot be read, so it is not scored again. If it has moved, pass --test."
        )
    for source in test_sets.present.values():
        validate_test_chains(source, requirements)


def validate_test_chains(source: Source, requirements: DataRequirements) -> None:
    """Raise `UserError` unless `source` has labels, and the inputs in `requirements`."""
    chains = source.read_labelled_chains()
    with prefix_errors(source):
        replace(requirements, state_count=3).validate_chains(chains)
