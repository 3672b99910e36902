"""The registry of built-in models, plug-ins from installed packages, and plain networks."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, NamedTuple

from pssp_opt.models.source_digest import compute_source_digest
from pssp_opt.models.user_networks import find_network, list_changed_globals, list_network_names
from pssp_opt.utils.errors import UserError, build_unknown_name_error

if TYPE_CHECKING:
    from pssp_opt.models.stages import Model

ENTRY_POINT_GROUP = "pssp_opt.models"
BUILT_IN = {
    name: f"pssp_opt.models.{name}:MODEL"
    for name in (
        "dlbls_ss",
        "oclstm",
        "sebtcn",
        "dcrnn",
        "cnn_bigru",
        "deepaclstm",
        "mufold_ss",
        "shufflenet_ss",
        "conv_lstm",
    )
}


class _LoadedModel(NamedTuple):
    model: "Model"
    entry_point: EntryPoint
    source_digest: str | None


def get_model(name: str) -> "Model":
    return (find_network(name) or _load_model(name)).model


def get_source_digest(name: str) -> str | None:
    """Return the digest of a plug-in's code as this process loaded it, or None for a built-in."""
    network = find_network(name)
    return network.digest if network else _load_model(name).source_digest


def is_installed_model(name: str) -> bool:
    return name in BUILT_IN or name in entry_points(group=ENTRY_POINT_GROUP).names


def validate_source_digest(model: str, expected_digest: str | None, advice: str) -> None:
    """Raise `UserError`, ending in `advice`, unless the plug-in has `expected_digest` (if any)."""
    digest = get_source_digest(model)
    if expected_digest not in (None, digest):
        fix = "Pass that code as the plugin" if find_network(model) else "Reinstall that code"
        if names := list_changed_globals(str(expected_digest), str(digest)):
            fix = f"The value of `{'`, `'.join(names)}` has changed. Restore it"
        raise UserError(
            f"the code of the plug-in {model!r} differs from the code that this study or model was "
            f"created with. {fix}, or {advice}."
        )


def validate_loaded_source(model: str) -> None:
    """Raise `UserError` if the source files of the plug-in `model` changed after it was loaded.

    After `importlib.reload` or IPython's autoreload, the process may run either version, or parts
    of both, under the first one's digest.
    """
    loaded_digest = None if find_network(model) else get_source_digest(model)
    if loaded_digest and loaded_digest != compute_source_digest(_load_model(model).entry_point):
        raise UserError(
            f"the code of the plug-in {model!r} was edited after this process loaded it. Restart "
            "Python, or the notebook's kernel."
        )


@cache
def _load_model(name: str) -> _LoadedModel:
    if name in BUILT_IN:
        entry_point = EntryPoint(name, BUILT_IN[name], ENTRY_POINT_GROUP)
        return _LoadedModel(entry_point.load(), entry_point, None)
    plug_ins = {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}
    if name not in plug_ins:
        names = [*list_network_names(), *plug_ins, *BUILT_IN]
        raise UserError(
            f"{build_unknown_name_error('model', name, names)} For a network of your own, pass "
            "--plugin FILE.py, or plugin= in Python."
        )
    entry_point = plug_ins[name]
    return _LoadedModel(entry_point.load(), entry_point, compute_source_digest(entry_point))
