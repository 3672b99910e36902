import pytest

from pssp_opt.data.folds import build_family_folds
from pssp_opt.data.homology.family_splits import split_by_family
from pssp_opt.data.parquet import SPLITS
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, assemble_training_data
from pssp_opt.metrics.relatives import Relatives
from pssp_opt.utils.errors import UserError
from tests.support.inputs import make_homologue, sample_rows, strip_optional_columns, write_rows


def test_declared_splits_are_kept_and_test_chains_excluded(tiny_data):
    ids = [row["id"] for row in sample_rows()]
    assert (tiny_data.train.ids, tiny_data.valid.ids) == (ids[:30], ids[30:40])


def test_capitalized_split_column_is_rejected_unless_families_are_trusted(tmp_path):
    rows = [
        strip_optional_columns([row])[0] | {"Split": row["split"]} for row in sample_rows(10, 2, 2)
    ]
    sources = DataSources((Source(write_rows(tmp_path / "mine.parquet", rows)),))
    with pytest.raises(UserError, match="'Split' would be ignored"):
        assemble_training_data(sources, tmp_path)
    data = assemble_training_data(sources, tmp_path, trust_families=True)
    assert len(data.get_sequences()) == len(rows)


def test_generated_split_keeps_homologues_together(tmp_path):
    rows = strip_optional_columns(sample_rows(30, 0, 0))
    path = write_rows(tmp_path / "unsplit.parquet", rows + [make_homologue(row) for row in rows])
    data = assemble_training_data(DataSources((Source(path),)), tmp_path)
    assert (len(data.train), len(data.valid)) == (54, 6)
    train, valid = ({i.removesuffix("-like") for i in c.ids} for c in (data.train, data.valid))
    assert not train & valid


def test_file_without_valid_split_adds_only_training_chains(tmp_path, tiny_file, tiny_data):
    rows = strip_optional_columns(sample_rows(44, 0, 0))[30:]
    leak = make_homologue(strip_optional_columns(sample_rows())[30])
    extra = write_rows(tmp_path / "extra.parquet", [*rows, leak])
    data = assemble_training_data(DataSources((Source(extra), Source(tiny_file))), tmp_path)
    assert data.valid.ids == tiny_data.valid.ids
    assert data.train.ids == [row["id"] for row in rows] + tiny_data.train.ids


def test_relatives_of_test_chains_are_excluded_and_counted(tmp_path, tiny_file):
    rows = strip_optional_columns(sample_rows())
    test = write_rows(
        tmp_path / "test.parquet", [rows[0], make_homologue(rows[1]), make_homologue(rows[30])]
    )
    data = assemble_training_data(DataSources((Source(tiny_file),), test=(Source(test),)), tmp_path)
    assert data.n_excluded == 3
    assert not {rows[i]["id"] for i in (0, 1, 30)} & {*data.train.ids, *data.valid.ids}


def test_fractions_that_leave_no_training_chains_are_rejected(tiny_file, tmp_path):
    with pytest.raises(UserError, match=r"--valid 0\.6 and --test 0\.4 leave nothing"):
        split_by_family(Source(tiny_file).read(), 0.6, 0.4, tmp_path, 0)


def test_training_on_test_split_is_rejected(tmp_path):
    with pytest.raises(UserError, match="may not train"):
        assemble_training_data(DataSources((Source.parse("sample:test"),)), tmp_path)


def use_ids_as_families(rows, **columns):
    return [row | {"family": row["id"]} | columns for row in rows]


def find_shared_families(first, second):
    return {i.removesuffix("-like") for i in first.ids} & {
        i.removesuffix("-like") for i in second.ids
    }


def test_family_column_cannot_separate_homologues(tmp_path):
    rows = strip_optional_columns(sample_rows(30, 0, 0))
    path = write_rows(
        tmp_path / "ids.parquet", use_ids_as_families([*rows, *map(make_homologue, rows)])
    )
    split = split_by_family(Source(path).read(), 0.2, 0.2, tmp_path, 0)
    train, valid, test = (split.chains.select(split.splits == name) for name in SPLITS)
    data = assemble_training_data(DataSources((Source(path),)), tmp_path)
    pairs = [(train, valid), (train, test), (valid, test), (data.train, data.valid)]
    pairs += [(fold.train, fold.valid) for fold in build_family_folds(data, 3, tmp_path)]
    assert min(len(valid), len(test), len(data.valid)) > 4
    assert not any(find_shared_families(*pair) for pair in pairs)


def test_declared_splits_are_searched_unless_families_are_trusted(tmp_path):
    rows = sample_rows()
    leaks = [
        make_homologue(rows[30]) | {"split": "train"},
        make_homologue(rows[40]) | {"split": "train"},
    ]
    sources = DataSources(
        (Source(write_rows(tmp_path / "a.parquet", use_ids_as_families(rows + leaks))),)
    )
    assert assemble_training_data(sources, tmp_path).train.ids == [row["id"] for row in rows[:30]]
    assert len(assemble_training_data(sources, tmp_path, trust_families=True).train) == 32


def test_family_column_groups_non_homologous_chains(tmp_path):
    rows = [
        row | {"family": n // 5}
        for n, row in enumerate(strip_optional_columns(sample_rows(30, 0, 0)))
    ]
    dataset = Source(write_rows(tmp_path / "a.parquet", rows)).read()
    splits = split_by_family(dataset, 0.2, 0.2, tmp_path, 0).splits.reshape(6, 5)
    assert [len(set(family)) for family in splits] == [1] * 6


def test_sample_is_assembled_without_search_and_has_stored_digest(tmp_path):
    data = assemble_training_data(DataSources((Source.parse("sample"),)), tmp_path)
    assert (len(data.train), data.digest) == (1500, "1b15511558bf0f9cb308b62d88a7e8d4")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_sample_test_chains_have_no_relatives_in_other_splits(tmp_path):
    data = assemble_training_data(DataSources((Source.parse("sample"),)), tmp_path)
    test_chains = Source.parse("sample:test").read().chains
    assert not Relatives.find(test_chains, data.get_sequences(), None).is_related.any()
