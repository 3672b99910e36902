"""The methods paragraph's sentences on the hardware and software that ran the trials."""

from collections import defaultdict
from collections.abc import Iterator

from pssp_opt.reports.paper.citations import cite
from pssp_opt.reports.paper.formatting import format_list
from pssp_opt.reports.study_view import StudyView
from pssp_opt.utils.tables import to_single_line

_PYTORCH = cite("paszke2019pytorch")


def describe_environment(view: StudyView) -> Iterator[str]:
    children = list(filter(None, (view.confirmation_view, *view.sweep_views)))
    retraining = list(dict.fromkeys(d for child in children for d in _describe_devices(child)))
    if (devices := _describe_devices(view)) and retraining and set(retraining) != set(devices):
        yield (
            f"The search ran on {format_list(devices)}, and the retraining on "
            f"{format_list(retraining)}."
        )
    elif devices:
        yield f"Training ran on {format_list(devices)}."
    versions: dict[str, dict[str, None]] = defaultdict(dict)
    is_complete = not view.metadata.trusts_families
    for study in (view, *children):
        for trial in study.history:
            environments = study.metadata.get_trial_environments(trial)
            is_complete &= bool(environments)
            for environment in environments:
                for name, version in environment.versions.items():
                    versions[name][version] = None
    if not versions:
        yield f"It used PyTorch{_PYTORCH}; the software's versions were not recorded."
        return
    packages = (
        f"{name} {'/'.join(numbers)}{_PYTORCH * (name == 'PyTorch')}"
        for name, numbers in versions.items()
    )
    caveat = "" if is_complete else "; earlier runs recorded no versions"
    yield f"It used {format_list(packages)}{caveat}."


def _describe_devices(view: StudyView) -> list[str]:
    devices = []
    for trial in (trial for trial in view.history if trial.machine.device):
        # Strip the GPU's index or UUID, which is specific to the host.
        name = to_single_line(trial.machine.device).partition(" (GPU ")[0]
        processors = [entry.processor for entry in view.metadata.get_trial_environments(trial)]
        if name != "cpu":
            devices.append(f"the GPU {name}")
        else:
            devices.append(f"the CPU {processors[-1]}" if processors else "a CPU")
    return list(dict.fromkeys(devices))
