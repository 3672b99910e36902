"""The `gp` and `tpe` samplers, which fit one of Optuna's models afresh for each proposal."""

from collections.abc import Callable
from importlib import import_module

import optuna
from optuna.trial import TrialState, create_trial

from pssp_opt.config.task import Params
from pssp_opt.search.history import Proposal
from pssp_opt.search.optuna_components import create_in_memory_study
from pssp_opt.search.optuna_internals import CandidateGPSampler
from pssp_opt.search.optuna_logging import suppress_optuna_logs
from pssp_opt.search.samplers.base import Sampler, SamplingContext, compute_penalty_values


class GpSampler(Sampler):
    """Takes the candidate with the highest Expected Improvement under a Gaussian process."""

    def sample(self, context: SamplingContext) -> Proposal:
        if proposal := context.propose_exploratory():
            return proposal
        candidates = context.draw_candidates()
        if len(candidates) == 1:
            return Proposal(candidates[0], "gp")
        penalties = context.compute_cost_penalties(candidates)
        # Optuna's GP would ignore a hyperparameter that some trials lack.
        impute = context.space.impute_params
        sampler = CandidateGPSampler(list(map(impute, candidates)), penalties, context.seed)
        _ask_optuna(sampler, context, impute)
        # Optuna does not evaluate the acquisition function if no trial has finished.
        return Proposal(context.space.resolve_params(sampler.chosen or candidates[0]), "gp")

    def is_slow(self, context: SamplingContext) -> bool:
        return context.is_past_startup()

    def warm_up(self) -> None:
        # Optuna would spend seconds importing these in its first proposal.
        for module in ("torch", "scipy.optimize", "scipy.stats.qmc"):
            import_module(module)


class TpeSampler(Sampler):
    """Takes the choice of a tree-structured Parzen estimator."""

    def sample(self, context: SamplingContext) -> Proposal:
        if proposal := context.propose_exploratory():
            return proposal
        sampler = optuna.samplers.TPESampler(seed=context.seed, n_startup_trials=0)
        return context.propose_nearest(context.space.find_nearest(_ask_optuna(sampler, context)))


@suppress_optuna_logs()
def _ask_optuna(
    sampler: optuna.samplers.BaseSampler,
    context: SamplingContext,
    transform: Callable[[Params], Params] = dict,
) -> Params:
    """Ask `sampler` for one point, in a temporary study of the context's observations.

    Pruned and failed trials are complete in that study, with penalty values. `transform` is
    applied to each observation's params.
    """
    study = create_in_memory_study(context.definition.directions, sampler)
    observations, distributions = context.observations, context.space.to_distributions()
    known_values = [values for _, values, _ in observations if values]
    penalty_values = compute_penalty_values(context.definition, known_values)
    latest = {context.space.get_key(row.params): row for row in observations}
    for params, values, is_pending in latest.values():
        point = transform(params)
        trial = create_trial(
            state=TrialState.RUNNING if is_pending else TrialState.COMPLETE,
            values=None if is_pending else values or penalty_values,
            params=point,
            distributions={name: distributions[name] for name in point},
        )
        study.add_trial(trial)
    return study.ask(distributions).params
