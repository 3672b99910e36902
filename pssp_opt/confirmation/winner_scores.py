"""Scoring a confirmed winner on the test sets, which are identified by their content."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from pssp_opt.cache.directory import Cache
from pssp_opt.data.alphabets import UNLABELLED
from pssp_opt.data.chains import Chains
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import HeldOutSets, TrainingData
from pssp_opt.database.confirmation_result import SeedScores, WinnerScores
from pssp_opt.inference.model_directory import EnsembleMember, select_exportable_members
from pssp_opt.metrics.error_analysis import ErrorAnalysis, analyze_errors
from pssp_opt.metrics.families import FamilyIds, find_families, summarize_families
from pssp_opt.metrics.relatives import Relatives, compute_evaluation
from pssp_opt.metrics.scores import MEASURES, LabelledPredictions
from pssp_opt.search.seed_statistics import compute_mean_interval
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.hashing import compute_digest

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WinnerScorer:
    """Scores a confirmation's winner on the test sets, which it reads and predicts once."""

    members: Sequence[EnsembleMember]
    """The winner's seeds."""
    data: TrainingData
    test_sets: HeldOutSets
    cache: Cache
    device: torch.device
    _exported: dict[str, LabelledPredictions] = field(default_factory=dict, init=False)
    """The exported seed's predictions, by test set."""

    @cached_property
    def _chains(self) -> dict[str, Chains]:
        return {
            name: source.read_labelled_chains() for name, source in self.test_sets.present.items()
        }

    def score_test_sets(self, previous: Mapping[str, WinnerScores]) -> dict[str, WinnerScores]:
        """Return the scores by test set name.

        `previous` scores of the same weights are reused for unchanged chains or a missing file.
        """
        by_digest = {scores.get("digest"): scores for scores in previous.values()}
        tests: dict[str, WinnerScores] = {}
        for name, source in self.test_sets.present.items():
            digest = compute_content_digest(self._chains[name])
            family_ids = find_families(source, self.cache.homology)
            if digest not in by_digest or not _has_same_families(
                by_digest[digest], self._chains[name], family_ids
            ):
                _log.info(f"Scoring the winner on {source}.")
                by_digest[digest] = self._score_test_set(name, digest, family_ids)
            tests[name] = {**by_digest[digest], "source": str(source), "digest": digest}
        digests = {scores["digest"] for scores in tests.values()}
        for name, scores in previous.items():
            scored_path = Source.from_stored(scores["source"]).path if "source" in scores else None
            is_missing = any(
                scored_path in (None, source.path) for source in self.test_sets.missing
            )
            if is_missing and scores.get("digest") not in digests:
                tests.setdefault(name, scores)
        return tests

    def analyze_errors(self) -> ErrorAnalysis:
        """Analyze the exported seed's errors on the first test set, or else the validation set."""
        if not self._chains:
            return analyze_errors(self._predict(self.data.valid), "the validation chains")
        name, chains = next(iter(self._chains.items()))
        predictions = self._exported.get(name) or self._predict(chains)
        return analyze_errors(predictions, f"the test chains of {name}")

    def _predict(self, chains: Chains) -> LabelledPredictions:
        member = select_exportable_members(self.members)[0]
        return member.load_model(self.cache, self.device).predict_labelled(chains)

    def _score_test_set(self, name: str, digest: str, family_ids: FamilyIds) -> WinnerScores:
        """Score the exported seed, all seeds and their ensemble on the test set `name`."""
        chains = self._chains[name]
        by_seed = {
            member.config.seed: member.load_model(self.cache, self.device).predict_probabilities(
                chains
            )
            for member in self.members
        }
        predictions = [
            LabelledPredictions.from_probabilities(chains, values) for values in by_seed.values()
        ]
        first, *others = (
            by_seed[member.config.seed] for member in select_exportable_members(self.members)
        )
        relatives = Relatives.find(chains, self.data.get_sequences(), self.cache.homology)
        exported = self._exported[name] = LabelledPredictions.from_probabilities(chains, first)
        ensemble = LabelledPredictions.from_probabilities(chains, sum(others, first))
        unrelated = [subset for seed in predictions if (subset := relatives.select_unrelated(seed))]
        return {
            **compute_evaluation(exported, family_ids, relatives),
            "seeds": _summarize_seeds(predictions),
            "unrelated_seeds": _summarize_seeds(unrelated) if unrelated else None,
            "ensemble": compute_evaluation(ensemble, family_ids, relatives),
            "source": str(self.test_sets.present[name]),
            "digest": digest,
        }


def compute_content_digest(chains: Chains) -> str:
    return compute_digest(chains.compute_digest(), chains.state_count)


def _has_same_families(scores: WinnerScores, chains: Chains, family_ids: FamilyIds) -> bool:
    """Return False if `scores` resampled chains, or the `family` column has since changed."""
    residue_counts = np.add.reduceat(chains.labels != UNLABELLED, chains.starts, dtype=np.int64)
    summary = summarize_families(residue_counts, family_ids)
    return all(scores.get(key) == value for key, value in summary.items())


def is_outdated(scores: WinnerScores) -> bool:
    """Return whether the source file of `scores` now holds different chains."""
    with suppress(KeyError, UserError):
        return bool(
            compute_content_digest(Source.from_stored(scores["source"]).read_labelled_chains())
            != scores["digest"]
        )
    return False


def _summarize_seeds(predictions: Sequence[LabelledPredictions]) -> dict[str, SeedScores]:
    by_measure = {
        name: [seed.ratios[name].percent for seed in predictions]
        for name in MEASURES
        if name in predictions[0].ratios
    }
    return {
        measure: {
            "scores": values,
            "mean": statistics.fmean(values),
            "interval": compute_mean_interval(values),
        }
        for measure, values in by_measure.items()
    }
