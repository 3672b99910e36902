"""Scoring a finished sweep's runs on the test sets that were requested."""

import logging
from pathlib import Path

import torch

from pssp_opt.cache.directory import Cache
from pssp_opt.confirmation.confirm import ensure_weights_cached
from pssp_opt.confirmation.winner_scores import compute_content_digest
from pssp_opt.data.chains import Chains
from pssp_opt.data.splits import DataSources, find_held_out_sets
from pssp_opt.database.sweep_scores import SweepTestScores
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.metrics.relatives import Relatives
from pssp_opt.search.history import History, rank_complete_trials
from pssp_opt.workers.prepared_study import PreparedStudy

_log = logging.getLogger(__name__)


def score_test_sets(
    prepared: PreparedStudy,
    history: History,
    previous: dict[str, SweepTestScores],
    cache: Cache,
    device: torch.device,
) -> dict[str, SweepTestScores]:
    """Return the scores by test set name, reusing the `previous` ones of unchanged chains.

    Only chains with no relative among the training and validation chains are scored.
    """
    sources = DataSources.from_table({"test": prepared.metadata.added_tests})
    present, missing = find_held_out_sets(sources)
    for source in missing:
        _log.warning(f"{source} no longer exists, so it is not scored again.")
    tests = dict(previous) if missing else {}
    by_digest, unrelated = {test["digest"]: test for test in previous.values()}, dict[str, Chains]()
    for number, (short_name, source) in enumerate(present.items(), 1):
        # Files of one stem are told apart by their paths, which figures must not show.
        name = f"{source.path.stem} ({number})" if Path(short_name).is_absolute() else short_name
        chains = source.read_labelled_chains()
        if (digest := compute_content_digest(chains)) in by_digest:
            tests[name] = by_digest[digest]
            continue
        relatives = Relatives.find(chains, prepared.data.get_sequences(), cache.homology)
        if not (subset := chains.select(~relatives.is_related)).n_labelled:
            _log.warning(f"{source} is not scored: each chain has a relative in the training data.")
            continue
        _log.info(f"Scoring every run on {source}.")
        unrelated[name], related_count = subset, len(chains) - len(subset)
        tests[name] = SweepTestScores(
            chains=len(subset), related=related_count, digest=digest, scores={}
        )
    for run in rank_complete_trials(history) if unrelated else ():
        member = EnsembleMember(
            prepared.definition.build_job(run.params).build_config(), run.stages
        )
        model = ensure_weights_cached(member, prepared, cache, device).load_model(cache, device)
        for name, chains in unrelated.items():
            ratios = model.predict_labelled(chains).ratios
            metrics = ratios.keys() & {"q3", "q8", prepared.definition.task.objective}
            tests[name]["scores"][str(run.number)] = {m: ratios[m].percent for m in sorted(metrics)}
    return tests
