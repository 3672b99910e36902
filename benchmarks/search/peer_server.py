"""Serves another tuner to a replay, from that tuner's own environment.

Each input line is a call, and each output line its response and CPU seconds. Every tuner has its
default options, with a reduction factor of 3 from a first step of 1.
"""

import datetime
import json
import logging
import math
import random
import sys
import time
import warnings
from collections import deque

Ranges = dict[str, tuple]
Scores = list[tuple[int, float]] | None


def compute_rungs(n_steps: int) -> list[int]:
    """Return the default rungs, without any so near the end that it only delays the winner."""
    return [3**power for power in range(1 + int(math.log(0.75 * n_steps, 3)))]


class OptunaHyperband:
    """TPE with the Hyperband pruner, as Optuna's tutorial recommends. A prior is tried first."""

    def __init__(self, _: str, ranges: Ranges, n_steps: int, seed: int, prior: dict | None) -> None:
        import optuna
        from optuna.distributions import FloatDistribution, IntDistribution

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.states, self.n_steps, self.promoted = optuna.trial.TrialState, n_steps, deque()
        self.distributions = {
            name: (IntDistribution if isinstance(low, int) else FloatDistribution)(low, high, log)
            for name, (low, high, log) in ranges.items()
        }
        # Hyperband assigns brackets by the study's name.
        self.study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.HyperbandPruner(1, compute_rungs(n_steps)[-1] + 1),
            study_name=str(seed),
        )
        if prior:
            self.study.enqueue_trial(prior)
        self.trials = {}

    def ask(self) -> tuple:
        if self.promoted:
            return self.promoted.popleft()
        trial = self.study.ask(self.distributions)
        self.trials[trial.number] = trial
        return trial.number, trial.params, 1

    def tell(self, trial_id: int, scores: Scores) -> None:
        trial = self.trials[trial_id]
        if scores is None:
            self.study.tell(trial, state=self.states.FAIL)
            return
        step, score = scores[-1]
        trial.report(score, step)
        if step == self.n_steps:
            self.study.tell(trial, score)
        elif trial.should_prune():
            self.study.tell(trial, state=self.states.PRUNED)
        else:
            until = 3 * step if 3 * step in compute_rungs(self.n_steps) else self.n_steps
            self.promoted.append((trial_id, trial.params, until))


class SyneTune:
    """A promotion-type scheduler. Its first config is the prior, or the middle of the space."""

    def __init__(
        self, method: str, ranges: Ranges, n_steps: int, seed: int, prior: dict | None
    ) -> None:
        from syne_tune import config_space
        from syne_tune.optimizer import baselines

        def make_domain(low: float, high: float, log: bool) -> object:
            if isinstance(low, int):
                return config_space.randint(low, high)
            return (config_space.loguniform if log else config_space.uniform)(low, high)

        # Hyper-Tune differs from MOBSTER in having several brackets, which must be asked for.
        brackets = len(compute_rungs(n_steps)) if method == "HyperTune" else 1
        self.scheduler = getattr(baselines, method)(
            {name: make_domain(*limits) for name, limits in ranges.items()} | {"until": n_steps},
            metric="score",
            mode="max",
            resource_attr="step",
            max_resource_attr="until",
            type="promotion",
            rung_levels=compute_rungs(n_steps),
            brackets=brackets,
            random_seed=seed,
            points_to_evaluate=[prior] if prior else None,
            search_options={"debug_log": False},
        )
        self.trials, self.n_steps = {}, n_steps

    def ask(self) -> tuple:
        from syne_tune.backend.trial_status import Trial

        suggestion = self.scheduler.suggest(len(self.trials))
        is_new = suggestion.spawn_new_trial_id
        trial_id = len(self.trials) if is_new else suggestion.checkpoint_trial_id
        self.trials[trial_id] = Trial(trial_id, suggestion.config, datetime.datetime.now())
        if is_new:
            self.scheduler.on_trial_add(self.trials[trial_id])
        return trial_id, suggestion.config, suggestion.config["until"]

    def tell(self, trial_id: int, scores: Scores) -> None:
        trial = self.trials[trial_id]
        if scores is None:
            self.scheduler.on_trial_error(trial)
            return
        for step, score in scores:
            result = {"step": step, "score": score}
            self.scheduler.on_trial_result(trial, result)
        if step == self.n_steps:
            self.scheduler.on_trial_complete(trial, result)
        else:
            self.scheduler.on_trial_remove(trial)


class PriorBand:
    """NePS's PriorBand. Its prior is pssp-opt's, or else the middle of the space."""

    def __init__(self, _: str, ranges: Ranges, n_steps: int, seed: int, prior: dict | None) -> None:
        import neps
        import numpy as np
        import torch

        for set_seed in (random.seed, np.random.seed, torch.manual_seed):
            set_seed(seed)
        space = {"until": neps.HPOInteger(1, n_steps, is_fidelity=True)}
        for name, (low, high, log) in ranges.items():
            kind = neps.HPOInteger if isinstance(low, int) else neps.HPOFloat
            centre = prior[name] if prior else kind(low, high, log=log).center
            confidence = "medium" if prior else "low"
            space[name] = kind(low, high, log=log, prior=centre, prior_confidence=confidence)
        # With a prior, the paper's PriorBand trains it to the end first.
        optimizer = neps.algorithms.priorband(
            neps.SearchSpace(space), sample_prior_first="highest_fidelity" if prior else False
        )
        self.tuner, self.running = neps.AskAndTell(optimizer), {}

    def ask(self) -> tuple:
        trial = self.tuner.ask()
        trial_id = trial.id.partition("_")[0]
        self.running[trial_id] = trial
        return trial_id, dict(trial.config), trial.config["until"]

    def tell(self, trial_id: str, scores: Scores) -> None:
        self.tuner.tell(self.running.pop(trial_id), -scores[-1][1] if scores else math.inf)


METHODS = {"Hyperband": OptunaHyperband, "PriorBand": PriorBand}


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    # The tuners print as they are imported.
    responses, sys.stdout, tuner = sys.stdout, sys.stderr, None
    for line in sys.stdin:
        (function, arguments), started, response = json.loads(line), time.process_time(), None
        if function == "begin":
            method = arguments.pop("method")
            tuner = METHODS.get(method, SyneTune)(method, **arguments)
        else:
            response = getattr(tuner, function)(**arguments)
        seconds = time.process_time() - started
        print(
            json.dumps([response, seconds], default=lambda n: n.item()), file=responses, flush=True
        )


if __name__ == "__main__":
    main()
