"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pssp_opt.api import MAX_FINALISTS, MAX_FOLDS, MAX_SEEDS

Study = Annotated[
    str, Argument(metavar="STUDY", help="A study file, a built-in name, or a stored study.")
]
AnyStudy = Annotated[
    str | None,
    Argument(
        metavar="[STUDY]",
        help="A study file, a built-in name, or a stored study. [default: that of --name]",
    ),
]
StudyName = Annotated[str, Argument(metavar="NAME", help="The study's name.")]
Model = Annotated[str, Argument(metavar="MODEL", help="A directory from export or train.")]
SingleDataset = Annotated[str, Argument(metavar="DATA", help="A file or sample, or DATA:test.")]

StateDirectory = Annotated[
    Path | None,
    Option("--dir", help="The state directory. [default: $PSSP_OPT_DIR or ./pssp-runs]"),
]
Storage = Annotated[
    str | None,
    Option(
        metavar="URL", help="A database URL, or @FILE holding one. [default: $PSSP_OPT_STORAGE]"
    ),
]
Data = Annotated[
    list[str] | None,
    Option("--data", metavar="DATA", help="Train on this file instead. Repeatable."),
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override the file's value, as in blstm.epochs=5."),
]
Name = Annotated[str | None, Option(help="The study's name. [default: the file's stem]")]
Trials = Annotated[int | None, Option(min=1, help="Configs to try, over all workers and restarts.")]
Workers = Annotated[int | None, Option(min=1, help="Workers on this host. [default: one per GPU]")]
Gpus = Annotated[
    str | None, Option(metavar="0,1", help="Which visible GPUs to use, or none. [default: all]")
]
CacheSize = Annotated[
    str | None,
    Option(metavar="SIZE", help="The cache's size limit. [default: $PSSP_OPT_CACHE_SIZE or 50GB]"),
]
ReadAs = Annotated[
    list[str] | None,
    Option(metavar="FORMAT", help="The format of an ambiguous file. Repeatable."),
]
Out = Annotated[Path, Option(help="The output directory.")]
Force = Annotated[bool, Option("--force", help="Overwrite existing output.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]
NoSequences = Annotated[
    bool,
    Option(
        "--no-sequences/--with-sequences", help="Whether the model holds its training sequences."
    ),
]
Timeout = Annotated[str | None, Option(metavar="2h", help="Save and exit after this duration.")]
WaitForStorage = Annotated[
    str | None,
    Option(metavar="10m", help="Wait this long for the database, and for the last uploads."),
]
TensorBoard = Annotated[
    Path | None, Option(metavar="DIR", help="Write curves and hyperparameters for TensorBoard.")
]
StopsSeen = Annotated[int | None, Option(hidden=True)]
Top = Annotated[int, Option(metavar="K", min=1, max=MAX_FINALISTS, help="Finalists to confirm.")]
Seeds = Annotated[
    int, Option(metavar="N", min=2, max=MAX_SEEDS, help="New seeds for each finalist.")
]
Folds = Annotated[
    int | None,
    Option(metavar="K", min=2, max=MAX_FOLDS, help="Cross-validate each seed by family."),
]
Within = Annotated[
    float | None,
    Option(metavar="POINTS", help="With a cost: the cheapest trial within POINTS of the best."),
]
Finalists = Annotated[
    list[int] | None, Option("--trial", help="A finalist, in place of the best. Repeatable.")
]
LanguageModel = Annotated[
    str | None, Option(metavar="DIR", help="The path of the model's ESM-2, if it has moved.")
]
Embeddings = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="Per-residue embeddings: .h5, .npz or .safetensors. Repeatable."),
]
Tests = Annotated[
    list[str] | None,
    Option("--test", metavar="DATA", help="Another test set for `confirm`. Repeatable."),
]
Over = Annotated[
    list[str] | None,
    Option(
        metavar="KEY[,KEY]",
        help="A hyperparameter to sweep, or a grid of two. Repeatable. [default: all searched]",
    ),
]
Values = Annotated[
    list[str] | None,
    Option(metavar="KEY=LIST", help="The values to sweep, as in cnn.depth=[1,2,4]. Repeatable."),
]
MaxSeeds = Annotated[
    int | None,
    Option(
        metavar="N",
        min=2,
        max=MAX_SEEDS,
        help="A sweep adds seeds up to this, while inconclusive. [default: 4 x --seeds]",
    ),
]
