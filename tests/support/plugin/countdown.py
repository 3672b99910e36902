"""A sampler that keeps its state in memory, and a pruner from a function. Both are plug-ins."""

import optuna


class Countdown(optuna.samplers.RandomSampler):
    def __init__(self, start, seed=None):
        super().__init__(seed)
        self.value = start

    def before_trial(self, study, trial):
        self.value /= 2

    def sample_independent(self, study, trial, name, distribution):
        return self.value


def create_threshold_pruner(lower):
    return optuna.pruners.ThresholdPruner(lower=lower)
