"""Options that are declared once for many commands: `--plugin` and `--artifacts`."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

_Command = Callable[..., None]

_COMMANDS_WITHOUT_MODELS = ("init", "status", "stop", "doctor", "score")
_COMMANDS_WITHOUT_ARTIFACTS = (*_COMMANDS_WITHOUT_MODELS, "enqueue", "predict", "dashboard")

_Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", help="A file that defines your network. Repeatable."),
]
_Artifacts = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="Share data and stages in s3://BUCKET/PREFIX or a directory. "
        "[default: $PSSP_OPT_ARTIFACTS]",
    ),
]


def add_shared_options(name: str, command: _Command) -> _Command:
    """Return the command `name` with the shared options that apply to it."""
    if name not in _COMMANDS_WITHOUT_MODELS:
        command = _add_plugin_option(command)
    return command if name in _COMMANDS_WITHOUT_ARTIFACTS else _add_artifacts_option(command)


def _add_plugin_option(command: _Command) -> _Command:
    @wraps(command)
    def run_with_plugins(plugin: list[Path] | None = None, **arguments: Any) -> None:
        if plugin:
            from pssp_opt.api.plugins import load_plugins

            load_plugins(plugin)
        command(**arguments)

    return _declare_option(run_with_plugins, "plugin", _Plugins)


def _add_artifacts_option(command: _Command) -> _Command:
    @wraps(command)
    def run_with_artifacts(artifacts: str | None = None, **arguments: Any) -> None:
        from pssp_opt.api.artifacts import use_artifacts

        with use_artifacts(artifacts):
            command(**arguments)

    return _declare_option(run_with_artifacts, "artifacts", _Artifacts)


def _declare_option(wrapper: _Command, name: str, annotation: Any) -> _Command:
    """Append the parameter `name` to the wrapped command's signature, which Typer reads."""
    signature = inspect.signature(wrapper)
    option = inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
    vars(wrapper)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), option]
    )
    wrapper.__annotations__ = wrapper.__annotations__ | {name: annotation}
    return wrapper
