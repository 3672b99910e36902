"""Accuracy and segment overlap, in percent."""

from pssp_opt.metrics.overlap import sov
from pssp_opt.metrics.scores import OBJECTIVES, accuracy, score_chains

__all__ = ["OBJECTIVES", "accuracy", "score_chains", "sov"]
