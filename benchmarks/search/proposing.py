"""Time one scheduling decision in an ASHA study that has started many configs."""

import argparse
import random
import time
from dataclasses import replace

import torch

from benchmarks.simulated_studies import GroundTruth, load_builtin_definition
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.history import Outcome, Trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    n_trials, rng, history = parser.parse_args().trials, random.Random(0), []
    torch.set_num_threads(1)
    truth = GroundTruth.sample(load_builtin_definition("oclstm-quick"), "none", 0)
    for number in range(n_trials):
        params = truth.definition.space.draw(rng)
        stages = truth.simulate_stages(params, 0)
        for stage in stages:
            stage.early_scores = [(0.3, stage.curve[0] - 1), (1.2, stage.curve[0])]
        if is_paused := bool(number % 9):
            early = stages[0].early_scores[:1]
            stages = [replace(stages[0], curve=[], weights=None, early_scores=early)]
        history.append(
            Trial(number, params, Outcome.PAUSED if is_paused else Outcome.COMPLETE, stages)
        )
    for sampler in ("gp", "tpe"):
        # A prior that has not been tried would be proposed at once.
        definition = replace(truth.definition, sampler=sampler, prior=None)
        scheduler = make_scheduler(definition, Budget(2 * n_trials))
        scheduler.propose_config(history[:20])
        started = time.process_time()
        scheduler.select_action(history)
        proposal = scheduler.propose_config(history)
        seconds = time.process_time() - started
        print(f"{proposal.proposed_by}: {seconds:.2f} s of CPU to choose a config")


if __name__ == "__main__":
    main()
