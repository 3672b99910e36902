"""Result types: dictionaries that equal the commands' JSON, and convert to DataFrames."""

import html
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from pssp_opt.metrics.scores import MEASURES
from pssp_opt.utils.tables import format_cell

if TYPE_CHECKING:
    import pandas as pd

    from pssp_opt.database.confirmation_result import ConfirmationResult
    from pssp_opt.sweeps.results import SweepResult

SEQUENCES_NOTE = "It holds the training sequences, so share it only if they are public."


class ScoresByData(dict[str, Any]):
    """The JSON of `evaluate` or `score`: the scores on each dataset, by its name."""

    def scores_dataframe(self) -> "pd.DataFrame":
        """Return a row per dataset, and one for its unrelated chains if it has related ones."""
        return _build_scores_dataframe(self, "data")

    def _repr_html_(self) -> str:
        return _to_html(self.scores_dataframe())


class Comparison(dict[str, Any]):
    """The JSON of `compare`: each model's scores under "models", and the paired "tests"."""

    def scores_dataframe(self) -> "pd.DataFrame":
        """Return a row per model, and one for the unrelated chains if some are related to it."""
        return _build_scores_dataframe(self["models"], "model")

    def tests_dataframe(self) -> "pd.DataFrame":
        """Return a row per measure and pair of models."""
        return _to_dataframe([_flatten_interval(test) for test in self["tests"]])

    def _repr_html_(self) -> str:
        tests = self.tests_dataframe().to_html(float_format="{:.3g}".format, index=False, border=0)
        return _to_html(self.scores_dataframe()) + str(tests)


class Confirmed(dict[str, Any]):
    """The JSON of `confirm`: the "winner", the "finalists", and the winner's "test" scores."""

    def finalists_dataframe(self) -> "pd.DataFrame":
        """Return a row per finalist, winner first, with its validation scores."""
        return _to_dataframe([_flatten_interval(flatten_params(row)) for row in self["finalists"]])

    def scores_dataframe(self) -> "pd.DataFrame":
        """Return the test scores of the winner's seed that `export` writes."""
        return _build_scores_dataframe(self["test"], "data")

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Print a summary, since a notebook saves it and the full result names hosts and paths."""
        from pssp_opt.reports import confirmation_text

        printer.text(
            " ".join(confirmation_text.describe_confirmation(cast("ConfirmationResult", self)))
        )

    def _repr_html_(self) -> str:
        from pssp_opt.reports import confirmation_text

        result = cast("ConfirmationResult", self)
        sentences = html.escape(" ".join(confirmation_text.describe_confirmation(result)))
        parts = [_render_rows(confirmation_text.build_finalist_rows(result)), f"<p>{sentences}</p>"]
        if test_rows := confirmation_text.build_test_rows(result):
            parts += [
                _render_rows(test_rows),
                f"<p>{html.escape(confirmation_text.format_test_note(result))}</p>",
            ]
        return "".join(parts)


class Swept(dict[str, Any]):
    """The JSON of `sweep`: a curve and its conclusions for each of the "hyperparameters"."""

    def scores_dataframe(self) -> "pd.DataFrame":
        """Return a row per hyperparameter and value, with its mean validation score over seeds."""
        return _to_dataframe(
            [
                {"hyperparameter": name, "value": value, "mean": mean}
                | _get_interval_columns("", interval)
                | {"tied": value in curve["tied"]}
                for name, curve in self["hyperparameters"].items()
                for value, mean, interval in zip(
                    curve["values"], curve["means"], curve["intervals"], strict=True
                )
            ]
        )

    def _repr_html_(self) -> str:
        from pssp_opt.reports.sweep_text import build_effect_rows

        return _render_rows(build_effect_rows([cast("SweepResult", self)]))


def _render_rows(rows: list[tuple[object, ...]]) -> str:
    cells = [dict(zip(map(str, rows[0]), map(format_cell, row), strict=True)) for row in rows[1:]]
    return str(_to_dataframe(cells).to_html(index=False, border=0))


def flatten_params(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return `row` with a `params_NAME` column per hyperparameter, as Optuna names them."""
    columns = {key: value for key, value in row.items() if key != "params"}
    return columns | {f"params_{name}": value for name, value in row["params"].items()}


def _flatten_interval(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return `row` with `low` and `high` in place of `interval`."""
    columns: dict[str, Any] = {}
    for key, value in row.items():
        is_interval = key == "interval"
        columns |= _get_interval_columns("", value) if is_interval else {key: value}
    return columns


def _get_interval_columns(prefix: str, interval: list[float] | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {f"{prefix}low": low, f"{prefix}high": high}


def _build_scores_dataframe(scores_by_name: Mapping[str, Any], index: str) -> "pd.DataFrame":
    rows = []
    for name, scores in scores_by_name.items():
        rows.append({index: name} | _get_score_columns(scores))
        if scores.get("related") and scores["unrelated"]:
            unrelated = scores["unrelated"] | {"related": 0}
            rows.append({index: f"{name}, unrelated"} | _get_score_columns(unrelated))
    return _to_dataframe(rows or {index: []}).set_index(index)


def _get_score_columns(scores: Mapping[str, Any]) -> dict[str, Any]:
    counts = ("chains", "families", "residues", "related", "missing")
    cells = {key: scores[key] for key in counts if key in scores}
    for measure in (measure for measure in MEASURES if scores[measure] is not None):
        cells |= {measure: scores[measure]} | _get_interval_columns(
            f"{measure}_", scores["intervals"][measure]
        )
    return cells


def _to_dataframe(rows: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


def _to_html(frame: "pd.DataFrame") -> str:
    return str(frame.to_html(float_format="{:.2f}".format, border=0))
