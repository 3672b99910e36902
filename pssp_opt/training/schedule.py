"""Learning-rate schedules, and the length of a training under early stopping.

With `patience`, the length is always planned as if the score will not improve again, and each new
best epoch extends it. Cosine decay needs a known length. So the rate stays at its peak until
`patience` is exhausted, and decays only in the last fifth.
"""

import math
from fractions import Fraction

from pssp_opt.cache.records import StageRecord
from pssp_opt.models.settings import MAX_EPOCHS, TYPICAL_EPOCHS, GradientSettings, StageSettings

_WARMUP_FRACTION = 0.05
_DECAY_START_FRACTION = Fraction(4, 5)
# In percentage points. A converged curve varies by less between epochs.
_MIN_SIGNIFICANT_GAIN = 0.2


def plan_epochs(settings: GradientSettings, best_epoch: int = 1) -> int:
    """Return the stage's length in epochs, if no epoch after `best_epoch` is better."""
    if settings.patience is None:
        return settings.epochs
    plateau_end = best_epoch + settings.patience
    with_decay = math.ceil(plateau_end / _DECAY_START_FRACTION)
    return min(settings.epochs, with_decay if settings.schedule == "cosine" else plateau_end)


def replan_epochs(settings: GradientSettings, planned_epochs: int, best_epoch: int) -> int:
    """Return the length after a new `best_epoch`. A decay that has started is not postponed."""
    is_decaying = (
        settings.schedule == "cosine" and best_epoch > _DECAY_START_FRACTION * planned_epochs
    )
    return planned_epochs if is_decaying else plan_epochs(settings, best_epoch)


def estimate_epochs(settings: GradientSettings) -> int:
    """Return the expected length of a training that has not started."""
    return plan_epochs(settings, best_epoch=TYPICAL_EPOCHS)


def compute_learning_rate(
    settings: GradientSettings, epochs_done: float, planned_epochs: int
) -> float:
    """Return the learning rate after `epochs_done` of `planned_epochs`."""
    if settings.patience is None or settings.schedule == "constant":
        return compute_fixed_length_rate(settings, epochs_done / planned_epochs)
    warmup_fraction = epochs_done / (_WARMUP_FRACTION * min(settings.epochs, TYPICAL_EPOCHS))
    fraction_done = epochs_done / planned_epochs
    decay_fraction = max(0, fraction_done - _DECAY_START_FRACTION) / (1 - _DECAY_START_FRACTION)
    return min(1, warmup_fraction) * _compute_cosine_rate(settings, decay_fraction)


def compute_fixed_length_rate(settings: GradientSettings, fraction_done: float) -> float:
    """Return the learning rate after `fraction_done` of a training without early stopping."""
    if settings.schedule == "constant":
        return settings.learning_rate
    if fraction_done < _WARMUP_FRACTION:
        return settings.learning_rate * fraction_done / _WARMUP_FRACTION
    decay_fraction = (fraction_done - _WARMUP_FRACTION) / (1 - _WARMUP_FRACTION)
    return _compute_cosine_rate(settings, decay_fraction)


def _compute_cosine_rate(settings: GradientSettings, fraction: float) -> float:
    return settings.learning_rate * (1 + math.cos(math.pi * fraction)) / 2


def format_undertraining_advice(record: StageRecord, settings: StageSettings) -> str | None:
    """Return advice if more epochs would probably have improved a finished stage, else None.

    A late best epoch is not sufficient: it may be noise, and is typical under cosine decay. The
    score must also have risen by `_MIN_SIGNIFICANT_GAIN` in the last quarter of the epochs. Under
    cosine decay that quarter is always flat, so the second half is used.
    """
    if not isinstance(settings, GradientSettings) or len(record.curve) < settings.epochs:
        return None
    name, epoch_count = record.name, len(record.curve)
    early_stopping_advice = (
        f", or set {name}.patience=3 with {name}.epochs={MAX_EPOCHS} as its limit"
    )
    advice = f"Raise {name}.epochs{'' if settings.patience else early_stopping_advice}."
    if epoch_count == 1:
        return f"{name} had one epoch, too few to tell whether it had stopped improving. {advice}"
    late_epoch_count = max(1, epoch_count // (2 if settings.schedule == "cosine" else 4))
    gain = max(record.curve) - max(record.curve[:-late_epoch_count])
    if record.best_epoch <= _DECAY_START_FRACTION * epoch_count or gain < _MIN_SIGNIFICANT_GAIN:
        return None
    return (
        f"{name} was still improving when it ended: its validation score rose by {gain:.2f} in the "
        f"last {late_epoch_count} of its {epoch_count} epochs. {advice}"
    )
