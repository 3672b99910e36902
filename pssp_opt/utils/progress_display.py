"""Progress output for a notebook cell, a terminal or a log file."""

import html
import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from pssp_opt.utils.signals import is_main_thread
from pssp_opt.utils.tables import to_single_line

_BAR_WIDTH = 24


class Bar(NamedTuple):
    """The state of one progress bar."""

    label: str
    completed: float
    total: float
    description: str


class ProgressDisplay:
    """Prints lines, and the bars' descriptions once a minute. Subclasses draw the bars."""

    _REFRESH_SECONDS = 60.0

    def __init__(self, console: Console) -> None:
        self._console = console
        self._last_refresh_time = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def should_refresh(self) -> bool:
        """Return whether the refresh interval has elapsed, and if so restart it."""
        if time.monotonic() - self._last_refresh_time < self._REFRESH_SECONDS:
            return False
        self._last_refresh_time = time.monotonic()
        return True

    def print_line(self, text: str) -> None:
        stream = sys.stderr if self._console.stderr else sys.stdout
        print(to_single_line(text), file=stream, flush=True)

    def show_bars(self, bars: Sequence[Bar]) -> None:
        self.print_line("; ".join(bar.description for bar in bars))

    def show_final_bar(self, bar: Bar) -> None:
        """Show the final state, on a display whose bars remain after it closes."""


class _TerminalDisplay(ProgressDisplay):
    _REFRESH_SECONDS = 0.25

    def __enter__(self) -> Self:
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def print_line(self, text: str) -> None:
        self._console.print(Text(to_single_line(text)), soft_wrap=True)

    def show_bars(self, bars: Sequence[Bar]) -> None:
        # The first description is the longest, so it gets a line of its own.
        first, *others = bars
        rows = Table.grid(padding=(0, 2))
        for bar in (first._replace(description=""), *others):
            progress_bar = ProgressBar(bar.total or 1, bar.completed, _BAR_WIDTH)
            rows.add_row(Text(bar.label), progress_bar, Text(to_single_line(bar.description)))
        heading = Text(to_single_line(first.description), style="bold")
        self._live.update(Group(Text(), heading, rows), refresh=True)


class _NotebookDisplay(ProgressDisplay):
    """Updates one HTML output in place. Unlike a widget, it needs no extension and is saved."""

    _REFRESH_SECONDS = 0.5

    def __enter__(self) -> Self:
        self._output: Any = None
        return self

    def show_bars(self, bars: Sequence[Bar]) -> None:
        from IPython.display import display

        rows = "".join(
            f'<div><span style="display:inline-block;min-width:6em">{html.escape(bar.label)}</span>'
            f'<progress value="{bar.completed:g}" max="{bar.total or 1:g}"'
            ' style="width:14em;margin-right:1em;vertical-align:middle"></progress>'
            f"{html.escape(bar.description)}</div>"
            for bar in bars
        )
        content = {"text/html": rows, "text/plain": "\n".join(bar.description for bar in bars)}
        if self._output:
            self._output.update(content, raw=True)
        else:
            self._output = display(content, raw=True, display_id=True)  # type: ignore[no-untyped-call]

    def show_final_bar(self, bar: Bar) -> None:
        self.show_bars([bar])


class _NullDisplay(ProgressDisplay):
    def print_line(self, text: str) -> None:
        pass


def create_progress_display(*, enabled: bool = True, to_stderr: bool = False) -> ProgressDisplay:
    """Return the display that suits the output stream, or a silent one unless `enabled`."""
    console = Console(stderr=to_stderr)
    if not enabled:
        return _NullDisplay(console)
    if console.is_jupyter:
        return _NotebookDisplay(console)
    # A live display redirects standard output, which another thread may be using.
    is_live = console.is_terminal and not console.is_dumb_terminal and is_main_thread()
    return _TerminalDisplay(console) if is_live else ProgressDisplay(console)
