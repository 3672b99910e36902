"""The tests' homology cache must return the hits of an uncached search."""

from pssp_opt.data.homology.phmmer import find_related_pairs
from tests.support import homology_cache
from tests.support.inputs import make_homologue, sample_rows


def test_empty_partial_and_full_cache_give_the_hits_of_phmmer(tmp_path, monkeypatch):
    rows = sample_rows(4, 0, 0)
    targets = [row["sequence"] for row in rows[:3]]
    queries = [make_homologue(rows[index])["sequence"] for index in (2, 3, 0)]
    monkeypatch.delenv(homology_cache.DIRECTORY_VARIABLE)
    expected = list(find_related_pairs(queries, targets, None))
    assert expected == [(0, 2), (2, 0)]

    monkeypatch.setenv(homology_cache.DIRECTORY_VARIABLE, str(tmp_path))
    assert list(find_related_pairs(queries[:1], targets, None)) == expected[:1]
    assert list(find_related_pairs(queries, targets, None)) == expected
    assert list(find_related_pairs(queries[:1], targets[::-1], None)) == [(0, 0)]
    monkeypatch.delattr(homology_cache, "_run_phmmer")
    assert list(find_related_pairs(queries, targets, None)) == expected
