"""Adding a verified model.onnx to a complete model directory."""

import json
import logging
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from pssp_opt.inference.description import OnnxSummary
from pssp_opt.inference.model_directory import (
    CARD_FILE,
    DESCRIPTION_FILE,
    ONNX_DATA_FILE,
    ONNX_FILE,
    list_exported_files,
    load_members,
    read_description,
)
from pssp_opt.inference.onnx_card import add_onnx_section
from pssp_opt.inference.onnx_inputs import OnnxInput, list_member_inputs
from pssp_opt.inference.trained_model import LoadedMember
from pssp_opt.models.user_networks import Plugins, load_plugins
from pssp_opt.training.devices.runtime import CPU
from pssp_opt.utils.errors import UserError, describe_exception, prefix_errors
from pssp_opt.utils.files import write_text
from pssp_opt.utils.logs import use_default_logging
from pssp_opt.utils.output_directory import lock_output_directory, replace_files

MAX_INLINE_BYTES = 10**9
"""Larger weights go in a data file. Protobuf's limit is 2 GB, and ONNX may repeat a tied weight."""
_TRACED_LENGTH = 37
_MAX_CAUSE_LENGTH = 400
_TRACING_ADVICE = (
    "A trace fixes Python values, so `forward` must not use len(), int(), .item(), `if` or a loop "
    "on a length or a tensor"
)

_log = logging.getLogger(__name__)


def require_onnx_extra() -> None:
    if missing := [name for name in ("onnx", "onnxruntime") if not find_spec(name)]:
        raise UserError(
            f"ONNX export needs {' and '.join(missing)}. Run `pip install '.[onnx]'` in a clone."
        )


@use_default_logging
def export_onnx(model: str | Path, *, plugin: Plugins = None, force: bool = False) -> Path:
    """Add model.onnx to the model directory `model`, and return its path.

    `plugin` is its plain network, or a file that defines it.
    """
    require_onnx_extra()
    load_plugins(plugin)
    directory = Path(model).expanduser()
    with prefix_errors(directory):
        for name in (ONNX_FILE, ONNX_DATA_FILE):
            if (directory / name).exists() and not force:
                raise UserError(f"{name} exists. Pass --force to replace it.")
        _convert_directory(directory, has_plugin=plugin is not None)
    return directory / ONNX_FILE


def add_onnx_to_export(out: Path) -> list[OnnxSummary]:
    """Convert each model that was just written to `out`. A failure leaves them all complete."""
    summaries, errors = [], []
    for path in sorted(p for p in list_exported_files(out) if p.name == DESCRIPTION_FILE):
        try:
            summaries.append(_convert_directory(path.parent, has_plugin=False))
        except UserError as error:
            errors.append(f"{path.parent} is complete, except for {ONNX_FILE}: {error}")
    if errors:
        raise UserError("\n".join(errors))
    return summaries


def _convert_directory(directory: Path, *, has_plugin: bool) -> OnnxSummary:
    # Before the lock, which would create a missing directory.
    read_description(directory)
    old_paths = [directory / ONNX_FILE, directory / ONNX_DATA_FILE]
    with (
        lock_output_directory(directory, force=True),
        replace_files(directory, old_paths, marker_name=DESCRIPTION_FILE) as scratch,
    ):
        description = read_description(directory)
        weight_bytes = sum(
            path.stat().st_size
            for path in list_exported_files(directory)
            if path.suffix == ".safetensors"
        )
        members = load_members(directory, description, CPU, has_plugin=has_plugin)
        inputs, summary = _write_verified_graph(
            scratch / ONNX_FILE, members, has_data_file=weight_bytes > MAX_INLINE_BYTES
        )
        card_path = directory / CARD_FILE
        card = card_path.read_text("utf-8", errors="replace") if card_path.exists() else ""
        card = add_onnx_section(card, inputs, description["states"], summary)
        write_text(scratch / CARD_FILE, card)
        stored = json.loads((directory / DESCRIPTION_FILE).read_bytes()) | {"onnx": summary}
        write_text(scratch / DESCRIPTION_FILE, json.dumps(stored, indent=2) + "\n")
    _log.info(
        f"{directory / ONNX_FILE} gives the same probabilities within "
        f"{summary['max_difference']:.1g}, on {len(summary['verified_lengths'])} random chains."
    )
    return summary


def _write_verified_graph(
    path: Path, members: Iterable[LoadedMember], *, has_data_file: bool
) -> tuple[list[OnnxInput], OnnxSummary]:
    from pssp_opt.inference.onnx_graph import OPSET, GraphBuilder
    from pssp_opt.inference.onnx_verification import OnnxVerifier, make_random_input

    builder = GraphBuilder(path, ONNX_DATA_FILE if has_data_file else None)
    verifier, inputs, has_user_code = OnnxVerifier(), list[OnnxInput](), False
    for member in members:
        member_inputs = list_member_inputs(member.config, inputs)
        inputs += [entry for entry in member_inputs if entry not in inputs]
        has_user_code |= bool(member.config.source_digest)
        with _report_failure(f"{member.config.model} cannot be converted to ONNX"):
            verifier.add_member(member, member_inputs)
            example = [make_random_input(entry, _TRACED_LENGTH) for entry in member_inputs]
            builder.add_member(member, member_inputs, example)
    inputs = builder.select_used_inputs(inputs)
    builder.save_model(member.config.states)
    if has_data_file:
        # onnx creates it with mode 0600, which a team could not read.
        shutil.copymode(path, path.with_name(ONNX_DATA_FILE))
    with _report_failure("ONNX verification failed", _TRACING_ADVICE if has_user_code else ""):
        difference = verifier.verify_file(path, inputs)
    return inputs, {
        "opset": OPSET,
        "has_data_file": has_data_file,
        "verified_lengths": verifier.lengths,
        "max_difference": difference,
    }


@contextmanager
def _report_failure(subject: str, advice: str = "") -> Iterator[None]:
    """Raise any error of the exporter, the runtime or the user's code as a short `UserError`."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, UserError) else describe_exception(error)
        cause = textwrap.shorten(cause, _MAX_CAUSE_LENGTH).rstrip(".")
        raise UserError(f"{subject}: {cause}.{f' {advice}.' if advice else ''}") from error
