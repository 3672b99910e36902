"""The utilisation of each GPU during a study."""

from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class GpuUsage:
    """One GPU's time during a study's runs, including their start-up."""

    host: str
    gpu: str
    """Its name in `CUDA_VISIBLE_DEVICES`."""
    seconds: float
    busy_seconds: float
    """The part of `seconds` in which any process had a kernel running on it."""

    @property
    def utilisation(self) -> float:
        """The busy time, in percent."""
        return 100 * self.busy_seconds / self.seconds


def sum_gpu_usage(usages: Iterable[GpuUsage]) -> list[GpuUsage]:
    """Return one summed entry for each GPU."""
    totals: dict[tuple[str, str], GpuUsage] = {}
    for usage in usages:
        if earlier := totals.get(key := (usage.host, usage.gpu)):
            usage = replace(
                usage,
                seconds=earlier.seconds + usage.seconds,
                busy_seconds=earlier.busy_seconds + usage.busy_seconds,
            )
        totals[key] = usage
    return list(totals.values())
