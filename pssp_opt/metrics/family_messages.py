"""Sentences that state the sampling unit of a set's intervals, and what dominates its scores."""

from collections.abc import Mapping

from pssp_opt.metrics.score_types import FullScores

# A chain or family dominates if it has this fraction of the labelled residues, and this multiple
# of an equal fraction. Without the second condition, every set of five chains would qualify.
_DOMINANT_FRACTION, _DOMINANT_MULTIPLE = 0.2, 1.5


def format_family_count(scores: FullScores) -> str:
    """Return a phrase such as "99 chains in 86 families". `scores` must have `families`."""
    chain_count, family_count = scores["chains"], scores["families"]
    families = "family" if family_count == 1 else "families"
    return f"{chain_count:,} chain{'s' * (chain_count != 1)} in {family_count:,} {families}"


def format_family_warning(name: str, scores: FullScores) -> str | None:
    """Return a sentence if the set `name` has one family, or one chain or family dominates it."""
    if "families" not in scores:
        return None
    if scores["families"] == 1:
        return f"{name} has only one family, so its scores have no interval."
    for unit, fraction, count in (
        ("chain", scores["largest_chain_fraction"], scores["chains"]),
        ("family", scores["largest_family_fraction"], scores["families"]),
    ):
        if fraction >= max(_DOMINANT_FRACTION, _DOMINANT_MULTIPLE / count):
            return (
                f"One {unit} dominates {name}, with {fraction:.0%} of its labelled residues, so "
                f"the set counts as {scores['effective_families']:.1f} families of equal size."
            )
    return None


def format_interval_note(scores_by_name: Mapping[str, FullScores]) -> str:
    """Return the sentences that say, for each test set, what its intervals resampled."""
    counts, sentences = [], []
    for name, scores in scores_by_name.items():
        if "families" in scores:
            counts.append(f"{name}: {format_family_count(scores)}")
            sentences.append(format_family_warning(name, scores))
        else:
            sentences.append(
                f"The intervals of {name} treat its chains as independent, and are too narrow if "
                "some are related."
            )
    if counts:
        sentences.insert(
            0, f"A model's intervals resample families of related chains ({'; '.join(counts)})."
        )
    return " ".join(filter(None, sentences))
