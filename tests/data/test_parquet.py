import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pssp_opt.cache.shared_data import open_shared_data, write_shared_data
from pssp_opt.data import parquet
from pssp_opt.data.alphabets import STATES, decode_letters
from pssp_opt.data.formats import decompression
from pssp_opt.data.parquet import FORMAT_KEY
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, assemble_training_data
from pssp_opt.utils import arrays
from pssp_opt.utils.errors import UserError
from tests.support.files import find_mapped_file
from tests.support.inputs import sample_rows, write_rows


def test_read_returns_stored_values(tiny_file):
    rows, chains = sample_rows(), Source(tiny_file).read().chains
    assert chains.ids == [row["id"] for row in rows]
    assert chains.get_sequences() == [row["sequence"] for row in rows]
    assert decode_letters(chains.labels, STATES[8]) == "".join(row["ss8"] for row in rows)
    assert np.array_equal(chains.pssm, np.concatenate([row["pssm"] for row in rows]))


def test_sample_has_expected_split_sizes():
    sources = [Source.parse(f"sample:{split}") for split in ("train", "valid", "test")]
    assert [len(source.read(with_profiles=False).chains) for source in sources] == [1500, 250, 240]


def test_lower_case_and_non_standard_residues_are_normalized(tmp_path):
    rows = sample_rows(2, 0, 0)
    clean = "X" + rows[0]["sequence"][1:]
    rows[0]["sequence"] = "u" + clean[1:].lower()
    assert (
        Source(write_rows(tmp_path / "a.parquet", rows)).read().chains.get_sequences()[0] == clean
    )


@pytest.mark.parametrize(
    ("column", "change", "cause"),
    [
        ("pssm", lambda pssm: pssm[:-1], "its PSSM has"),
        ("pssm", lambda pssm: [row[:19] for row in pssm], "20 integers"),
        ("pssm", lambda pssm: [[300] * 20 for _ in pssm], "20 integers"),
        ("ss8", lambda states: states[:-1], "labels in ss8"),
        ("ss8", lambda states: "Q" + states[1:], "'Q' at position 1"),
        ("sequence", lambda letters: "1" + letters[1:], "'1' at position 1"),
        ("sequence", lambda _: "A" * 50_001, "1 to 50,000"),
        ("sequence", lambda _: None, "row 2 has no sequence"),
        ("id", lambda _: sample_rows()[0]["id"], "appears 2 times"),
        ("split", lambda _: "validation", "Did you mean 'valid'"),
    ],
)
def test_invalid_chain_error_names_file_and_cause(tmp_path, column, change, cause):
    rows = sample_rows(3, 0, 0)
    rows[1][column] = change(rows[1][column])
    with pytest.raises(UserError, match=f"bad.parquet.*{cause}"):
        Source(write_rows(tmp_path / "bad.parquet", rows)).read()


def test_missing_corrupt_and_newer_files_are_rejected(tmp_path, tiny_file):
    (tmp_path / "cut.parquet").write_bytes(tiny_file.read_bytes()[:-100])
    newer = pa.Table.from_pylist(sample_rows(1, 0, 0), metadata={FORMAT_KEY: "2"})
    pq.write_table(newer, tmp_path / "newer.parquet")
    for name, cause in [("missing", "no such"), ("cut", "damaged"), ("newer", "format version 2")]:
        with pytest.raises(UserError, match=f"{name}.parquet.*{cause}"):
            Source(tmp_path / f"{name}.parquet").read()


def test_dictionary_columns_are_read_across_row_groups(tmp_path):
    rows, path = sample_rows(3, 2, 2), tmp_path / "categorical.parquet"
    table = pa.Table.from_pylist(rows)
    table = table.drop_columns("split").append_column("split", table["split"].dictionary_encode())
    pq.write_table(table, path, row_group_size=2)
    assert parquet.read_dataset(path).splits.tolist() == [row["split"] for row in rows]


@pytest.mark.parametrize("column", ["sequence", "id", "pssm", "ignored"])
def test_decoded_size_is_limited(column, tmp_path, monkeypatch):
    monkeypatch.setattr(decompression, "MIN_PARQUET_LIMIT_BYTES", 100_000)
    row_count, path = 100, tmp_path / "large.parquet"
    columns = {"id": list(map(str, range(row_count))), "sequence": ["MKVLA"] * row_count}
    columns[column] = {
        "id": [name + "x" * 10_000 for name in columns["id"]],
        "pssm": [[[0] * 20] * 500] * row_count,
    }.get(column, ["MKVLA" * 2000] * row_count)
    pq.write_table(pa.table(columns), path, compression="zstd", data_page_version="1.0")
    for read in (
        lambda: parquet.read_dataset(path),
        lambda: next(parquet.iter_dataset_batches(path)),
    ):
        if column == "ignored":
            assert len(read().chains) == row_count
        else:
            with pytest.raises(UserError, match="it decodes to over"):
                read()
    if column == "sequence":
        pq.write_table(pa.table(columns), path, compression="none", use_dictionary=False)
        assert parquet.read_dataset(path).chains.lengths.sum() == 10_000 * row_count


def test_memory_mapped_data_equals_in_memory_data(tiny_file, tmp_path, cache, monkeypatch):
    other = write_rows(tmp_path / "other.parquet", sample_rows(max_length=45))
    sources = DataSources((Source(tiny_file), Source(other)))
    expected = assemble_training_data(sources, tmp_path)
    monkeypatch.setattr(arrays, "_LARGE_BYTES", 100)
    monkeypatch.setattr(arrays, "BLOCK_ROWS", 37)
    monkeypatch.setattr(parquet, "_RESIDUES_PER_BATCH", 200)
    large = assemble_training_data(sources, tmp_path)
    assert "(deleted)" in find_mapped_file(large.train.pssm.ctypes.data).name
    write_shared_data(large, cache)
    for data in (large, open_shared_data(cache, expected.digest)):
        assert data.digest == expected.digest
        np.testing.assert_equal(data.train.get_arrays(), expected.train.get_arrays())
