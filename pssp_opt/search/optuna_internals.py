"""The private interface of Optuna's GP sampler. `tests/test_optuna_internals.py` checks it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna.samplers import GPSampler

from pssp_opt.config.task import Params


class CandidateGPSampler(GPSampler):
    """Optuna's GP sampler, restricted to a list of candidate configs.

    It selects the one with the highest log Expected Improvement minus its penalty.
    """

    def __init__(self, candidates: Sequence[Params], penalties: NDArray[Any], seed: int) -> None:
        super().__init__(seed=seed, n_startup_trials=0)
        self._candidates = candidates
        self._penalties = penalties
        self.chosen: Params | None = None
        """The selected candidate, or None before the first trial is sampled."""

    def _optimize_acqf(self, acqf: Any, best_params: Any) -> NDArray[Any]:
        points = acqf.search_space.get_normalized_params(self._candidates, self._candidates)
        best = int(np.argmax(acqf.eval_acqf_no_grad(points) - self._penalties))
        self.chosen = self._candidates[best]
        return np.asarray(points[best])
