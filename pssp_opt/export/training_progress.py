"""The progress output of `train` and of a refit."""

from pssp_opt.cache.records import StageRecord
from pssp_opt.training.callbacks import TrainingCallback
from pssp_opt.utils.progress_display import Bar, ProgressDisplay


class TrainingProgress(TrainingCallback):
    """Prints a line per finished epoch, and shows a bar for the current stage."""

    def __init__(self, display: ProgressDisplay, *, shows_scores: bool = True) -> None:
        self._display, self._shows_scores = display, shows_scores
        self._position: tuple[str, int] | None = None

    def on_stage_update(self, record: StageRecord) -> None:
        # A stage reports its last epoch again once it is stored.
        previous, self._position = self._position, (record.name, len(record.curve))
        if record.cached:
            score = self._format_score(record.score)
            self._display.print_line(f"{record.name}: {score}from the cache")
        elif record.curve and self._position != previous and not record.diverged:
            epoch = f"{record.name} epoch {len(record.curve)}/{record.epochs}"
            score = self._format_score(record.curve[-1])
            self._display.print_line(f"{epoch}: {score}{record.seconds:.0f} s")
        if record.weights:
            self.on_batch_start(record)

    def on_batch_start(self, record: StageRecord) -> None:
        if record.weights:
            self._display.show_final_bar(Bar(record.name, 1, 1, f"{record.name} is trained"))
        elif self._display.should_refresh():
            epoch = min(int(record.progress) + 1, record.epochs)
            text = f"{record.name} epoch {epoch}/{record.epochs}"
            self._display.show_bars([Bar(record.name, record.progress, record.epochs, text)])

    def _format_score(self, score: float | None) -> str:
        return f"{score:.2f}, " if self._shows_scores else ""
