"""Small datasets from the built-in sample, and study files that use them."""

import random
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import tomli_w

from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.sources import SAMPLE_PATH

PLUGIN_DIRECTORY = Path(__file__).with_name("plugin")

SHARED_DIRECTORY = Path(__file__).parents[3] / "shared"


def _make_small_values(stage, *sizes):
    return {f"{stage}.epochs": 2} | {f"{stage}.{name}": 6 for name in sizes}


TINY = {
    "dlbls_ss": {
        "blstm.units": 6,
        "blstm.epochs": 2,
        "blstm.learning_rate": 0.02,
        "blstm.batch_residues": 300,
        "sebtcn.filters": 6,
        "sebtcn.blocks": 2,
        "sebtcn.kernel": 3,
        "sebtcn.epochs": 2,
        "sebtcn.dropout": 0.1,
        "bls.window": 5,
        "bls.feature_groups": 3,
        "bls.feature_nodes": 5,
        "bls.enhancement_nodes": 120,
    },
    "oclstm": {
        "cnn.window": 7,
        "cnn.depth": 1,
        "cnn.width": 4,
        "cnn.features": 8,
        "cnn.epochs": 2,
        "bilstm.units1": 6,
        "bilstm.units2": 4,
        "bilstm.epochs": 2,
    },
    "sebtcn": {"sebtcn.filters": 6, "sebtcn.blocks": 2, "sebtcn.kernel": 3, "sebtcn.epochs": 2},
    "dcrnn": _make_small_values("dcrnn", "embedding", "filters", "units", "dense"),
    "cnn_bigru": _make_small_values("cnn_bigru", "filters", "units", "dense"),
    "deepaclstm": _make_small_values(
        "deepaclstm", "filters", "chain_filters", "local", "units", "dense"
    ),
    "mufold_ss": _make_small_values("mufold", "filters", "dense"),
    "shufflenet_ss": _make_small_values("shufflenet", "filters", "blocks"),
    "conv_lstm": _make_small_values("conv_lstm", "units") | {"conv_lstm.optimizer": "muon"},
    "stub": {},
}


@cache
def _read_sample():
    return pq.read_table(SAMPLE_PATH)


def sample_rows(train=30, valid=10, test=10, max_length=70):
    """Return the sample's first chains of each split that are no longer than `max_length`."""
    table = _read_sample()
    rows = list(enumerate(table.select(["sequence", "split"]).to_pylist()))
    indices = []
    for split, count in (("train", train), ("valid", valid), ("test", test)):
        eligible = [
            i for i, row in rows if row["split"] == split and len(row["sequence"]) <= max_length
        ]
        indices += eligible[:count]
    return table.take(indices).to_pylist()


def write_rows(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def write_study(path, data, *, model="stub", space=None, fixed=None, top=None, **search):
    space = space or {"first.learning_rate": {"low": 0.001, "high": 0.1, "log": True}}
    fixed = {name: v for name, v in (TINY[model] | (fixed or {})).items() if name not in space}
    search = {"sampler": "random", "pruner": "none", "trials": 2, **search}
    tables = {"data": {"train": [str(data)]}, "search": search, "space": space, "fixed": fixed}
    path.write_text(tomli_w.dumps({"model": model, **(top or {}), **tables}))
    return path


def strip_optional_columns(rows):
    return [{name: row[name] for name in ("id", "sequence", "ss8", "pssm")} for row in rows]


def make_homologue(row):
    rng, letters = random.Random(row["id"]), enumerate(row["sequence"])
    mutated = "".join(rng.choice(AMINO_ACIDS) if i % 5 == 0 else letter for i, letter in letters)
    return row | {"id": row["id"] + "-like", "sequence": mutated}
