"""Commands that train one config, and predict with a model directory."""

from typing import Annotated

from typer import Argument, Option

import pssp_opt
from pssp_opt.api import parse_overrides
from pssp_opt.cli import options
from pssp_opt.cli.export import Onnx
from pssp_opt.cli.output import exit_on_interrupt
from pssp_opt.utils.tables import to_single_line


def train_config(
    config: Annotated[str, Argument(metavar="CONFIG", help="A config file, or a built-in name.")],
    out: options.Out,
    data: options.Data = None,
    changes: options.Changes = None,
    onnx: Onnx = False,
    no_sequences: options.NoSequences = True,
    force: options.Force = False,
    state_directory: options.StateDirectory = None,
    cache_size: options.CacheSize = None,
    tensorboard: options.TensorBoard = None,
) -> None:
    """Train one config, and write it as a model directory."""
    from pssp_opt.api.train import format_training_summary, train

    with exit_on_interrupt():
        model = train(
            config,
            out,
            data=data or (),
            changes=parse_overrides(changes or ()),
            onnx=onnx,
            no_sequences=no_sequences,
            force=force,
            folder=state_directory,
            cache_size=cache_size,
            tensorboard=tensorboard,
        )
        print(format_training_summary(model, out, with_sequences=not no_sequences))


def predict_chains(
    model: options.Model,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="PSSM, HHM, Parquet or FASTA; or directories.")
    ],
    out: options.Out,
    formats: Annotated[
        list[str] | None,
        Option("--format", help="ss2, horiz, fasta or csv. Repeatable. [default: ss2]"),
    ] = None,
    plot: Annotated[
        bool, Option("--plot", help="Also plot each chain, in predictions.html.")
    ] = False,
    blast_db: Annotated[
        str | None, Option(metavar="DATABASE", help="Make profiles from FASTA with psiblast.")
    ] = None,
    read_as: options.ReadAs = None,
    embeddings: options.Embeddings = None,
    language_model: options.LanguageModel = None,
    force: options.Force = False,
    state_directory: options.StateDirectory = None,
) -> None:
    """Write a prediction file for each chain."""
    format_names = list(dict.fromkeys(name.lower() for name in formats or ["ss2"]))
    count, summary = pssp_opt.predict(
        model,
        inputs,
        out,
        formats=format_names,
        plot=plot,
        blast_db=blast_db,
        read_as=read_as or (),
        embeddings=embeddings or (),
        language_model=language_model,
        force=force,
        folder=state_directory,
    )
    print(f"Wrote {count:,} chain(s) to {out}, as {' and '.join(format_names)}")
    print("\n".join(map(to_single_line, summary)))


COMMANDS = {"train": train_config, "predict": predict_chains}
