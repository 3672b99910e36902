"""A model that was trained on its study's training and validation chains."""

import logging

from pssp_opt.data.chains import Chains
from pssp_opt.data.homology.phmmer import mark_duplicates
from pssp_opt.inference.trained_model import TrainedModel
from pssp_opt.metrics.scores import LabelledPredictions

_log = logging.getLogger(__name__)


class RefittedModel(TrainedModel):
    """A `TrainedModel` that warns when it is scored on chains that it was trained on."""

    def predict_labelled(self, chains: Chains) -> LabelledPredictions:
        refit = "This model is a refit, which trained on its study's validation chains too."
        if self.seen_sequences is None:
            _log.warning(f"{refit} A score on those is not a held-out one.")
        elif n_seen := int(mark_duplicates(chains.get_sequences(), self.seen_sequences).sum()):
            _log.warning(
                f"{refit} It trained on {n_seen:,} of these {len(chains):,} chains, so their score "
                "is not a held-out one."
            )
        return super().predict_labelled(chains)
