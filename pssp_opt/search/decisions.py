"""The decisions on a running trial that has reported a score."""

from dataclasses import dataclass

from pssp_opt.search.history import Cause, Outcome


@dataclass(frozen=True)
class Continue:
    """Keep training the trial."""


@dataclass(frozen=True)
class Pause:
    """Save a checkpoint and free the worker. The config waits until it is promoted."""

    reason: str
    is_for_budget: bool = False
    """Whether only the budget paused it, so that it resumes as soon as the budget is raised."""


@dataclass(frozen=True)
class Stop:
    """End the config permanently. It is pruned, or has failed if there is a `cause`."""

    reason: str
    cause: Cause | None = None


Decision = Continue | Pause | Stop

TerminalState = tuple[Outcome, Cause | None, str]
"""The outcome, cause and reason that a trial is stored with."""


def get_terminal_state(decision: Pause | Stop) -> TerminalState:
    if isinstance(decision, Pause) and decision.is_for_budget:
        return Outcome.INTERRUPTED, Cause.STOPPED, decision.reason
    if isinstance(decision, Pause):
        return Outcome.PAUSED, None, decision.reason
    return Outcome.FAILED if decision.cause else Outcome.PRUNED, decision.cause, decision.reason
