"""The score dictionaries that `evaluate`, `score` and `compare` return. Scores are in percent."""

from typing import Literal, NotRequired, TypedDict, final

Measure = Literal["q3", "sov3", "q8", "sov8"]

Interval = list[float]
"""The lower and upper bound of a 95% confidence interval."""

Confusion = dict[str, dict[str, int]]
"""Counts of residues by observed state, then by predicted state."""


class Scores(TypedDict):
    """Accuracy (Q) and segment overlap (SOV) of predictions for a set of chains.

    Scores in 8 states are None unless both the labels and the predictions have 8.
    """

    chains: int
    residues: int
    """The number of labelled residues."""
    q3: float | None
    sov3: float | None
    """The mean of the per-chain SOV."""
    sov3_pooled: float | None
    """SOV over the segments of all chains together."""
    per_state3: dict[str, float | None] | None
    """Each state's recall, or None for a state that is never observed."""
    q8: float | None
    sov8: float | None
    sov8_pooled: float | None
    per_state8: dict[str, float | None] | None


class FamilySummary(TypedDict, total=False):
    """The distribution of a set's labelled residues over families of related chains.

    Stored scores that lack these keys have intervals that treat every chain as independent.
    """

    families: int
    """The number of families that have a labelled residue."""
    effective_families: float
    """The number of families of equal size that would give an equally precise Q score."""
    largest_family_fraction: float
    largest_chain_fraction: float
    """The largest chain's fraction of the labelled residues, from 0 to 1."""


class FullScores(Scores, FamilySummary):
    """Scores with their bootstrap intervals and confusion matrices."""

    intervals: dict[str, Interval | None]
    """Each measure's interval, or None if the set has a single family."""
    confusion3: Confusion | None
    confusion8: Confusion | None


class Evaluation(FullScores):
    """A model's scores on a test set, with and without the chains related to its training data.

    The last three keys are None if the training sequences are unknown. Release 0.1.0 did not
    store them.
    """

    related: NotRequired[int | None]
    """The number of chains with a duplicate or homologue in the training or validation data."""
    duplicates: NotRequired[int | None]
    unrelated: NotRequired[FullScores | None]
    """The scores of the other chains, if any is left."""


@final
class PredictorScores(FullScores):
    """The scores of another predictor's output files."""

    missing: int
    """The number of chains that it has no prediction for."""


class PairedTest(TypedDict):
    """Paired significance tests of two models, for one measure on the same chains."""

    measure: str
    first: str
    second: str
    difference: float
    """The first model's score minus the second's."""
    interval: Interval | None
    mean_chain_difference: float
    """The mean difference, with every chain weighted equally."""
    mean_family_difference: float
    """The mean difference, with every family weighted equally, as in the t-test."""
    t_test_p: float
    bootstrap_p: float
    t_test_p_holm: float
    """`t_test_p` after Holm's correction over all the tests of one comparison."""
    bootstrap_p_holm: float
