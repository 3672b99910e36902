"""A model's confusion matrix and example chains, as JSON values for the report."""

from typing import TypedDict

import numpy as np

from pssp_opt.data.alphabets import STATES, decode_letters
from pssp_opt.metrics.scores import LabelledPredictions

_QUANTILE_BY_KIND = {"good": 0.9, "typical": 0.5, "bad": 0.1}


class ExampleChain(TypedDict):
    """One chain, with its observed and predicted states as letters."""

    kind: str
    """A key of `_QUANTILE_BY_KIND`, which gives the chain's accuracy quantile."""
    id: str
    accuracy: float
    sequence: str
    observed: str
    predicted: str


class ErrorAnalysis(TypedDict):
    """A confusion matrix, and example chains of high, median and low accuracy."""

    data: str
    """The display name of the predicted chains."""
    states: int
    confusion: list[list[int]]
    """Counts of residues by observed state, then by predicted state."""
    examples: list[ExampleChain]


def analyze_errors(predictions: LabelledPredictions, data_name: str) -> ErrorAnalysis:
    """Return the confusion matrix, and the chains at three quantiles of accuracy."""
    predictions = predictions.select(predictions.n_labelled > 0)
    state_count, chains = max(predictions.state_counts), predictions.chains
    accuracies = predictions.ratios[f"q{state_count}"].by_chain
    order = np.argsort(accuracies, kind="stable")
    examples: dict[int, ExampleChain] = {}
    for kind, quantile in _QUANTILE_BY_KIND.items():
        index = int(order[round(quantile * (len(order) - 1))])
        rows = slice(chains.starts[index], chains.starts[index] + chains.lengths[index])
        examples[index] = {
            "kind": kind,
            "id": chains.ids[index],
            "accuracy": float(accuracies[index]),
            "sequence": chains.get_sequences()[index],
            "observed": decode_letters(chains.get_labels(state_count)[rows], STATES[state_count]),
            "predicted": decode_letters(
                predictions.predicted[state_count][rows], STATES[state_count]
            ),
        }
    return {
        "data": data_name,
        "states": state_count,
        "confusion": predictions.compute_confusion_matrix(state_count).tolist(),
        "examples": list(examples.values()),
    }
