"""The experiments behind docs/results.md."""

import json
import math
import tomllib

import pytest
import tomli_w

from benchmarks.papers import best, best_tables, claims, compared_models, tables
from benchmarks.papers.claims import Gap
from pssp_opt.config.documents import read_document
from pssp_opt.planning.default_space import add_default_space
from pssp_opt.planning.study_file import check_study
from pssp_opt.utils.files import get_builtin_study_path
from tests.support.files import write_file


@pytest.mark.parametrize(
    ("chains", "seeds", "expected"),
    [
        ((1, 0.01), (1, 0.04), "Holds"),
        ((-1, 0.01), (-1, 0.04), "Reversed"),
        ((1, 0.01), (1, 0.06), "Not shown"),
        ((1, 0.06), (1, 0.01), "Not shown"),
        ((1, 0.01), (-1, 0.01), "Not shown"),
    ],
)
def test_claim_needs_agreement_of_chains_and_seeds(chains, seeds, expected):
    assert claims.classify_claim(*(Gap(size, [], p) for size, p in (chains, seeds))) == expected


def test_gap_over_chains_has_claims_sign_and_larger_p_value():
    test = {"measure": "q8", "first": "a", "second": "b", "difference": 2, "interval": [1, 4]}
    comparison = {"tests": [test | {"t_test_p_holm": 0.01, "bootstrap_p_holm": 0.2}]}
    assert claims.compute_gap_over_chains(comparison, "a", "b", "q8") == (2, [1, 4], 0.2)
    assert claims.compute_gap_over_chains(comparison, "b", "a", "q8") == (-2, [-4, -1], 0.2)


def test_gap_over_seeds_has_students_interval():
    gap = claims.compute_gap_over_seeds([71, 72, 73], [68, 69, 70])
    # Equal variances of 1 leave four degrees of freedom, whose tabled t is 2.776.
    half_width = 2.776 * math.sqrt(2 / 3)
    assert gap.interval == pytest.approx([3 - half_width, 3 + half_width], abs=1e-3)


@pytest.mark.parametrize("size", ["small", "paper"])
@pytest.mark.parametrize("name", compared_models.NAMES)
def test_every_model_has_search_space_at_both_sizes(name, size):
    path = write_file("start.toml", tomli_w.dumps(compared_models.build_initial_config(name, size)))
    unsearched = compared_models.get_fixed_overrides(name, size)
    document = read_document(path, changes=unsearched)
    add_default_space(document)
    space = set(check_study(document).definition.space)
    assert space
    assert not space & set(unsearched)


def test_page_shows_stored_results():
    page = tables.PAGE.read_text()
    assert page == tables.render_page(page)
    assert all(text in page for text in tables.build_blocks(tables.RESULTS_DIRECTORY).values())


def load_result(step):
    return json.loads((tables.RESULTS_DIRECTORY / f"{step}.json").read_text())


def test_builtin_best_configs_equal_searched_and_scored_configs():
    configs = {
        f"best-{x}": best.build_winning_config(x, load_result(f"search-{x}")) for x in best.SEARCHES
    }
    configs["best-esm"] = best.add_profiles(configs["best-sequence"])
    for name, config in configs.items():
        assert (
            config
            == tomllib.loads(get_builtin_study_path(name).read_text())
            == load_result(name)["config"]
        )
    assert load_result("pssm-papers-rule")["config"] == configs["best-pssm"]


def test_pooled_score_is_weighted_by_residues():
    result = {"test": {"a": {"q3": 80, "residues": 300}, "b": {"q3": 60, "residues": 100}}}
    assert best_tables.compute_pooled_score(result, ["a", "b"], "q3") == 75


def test_no_table_depends_on_the_faulty_casp14_file(tmp_path):
    for path in tables.RESULTS_DIRECTORY.glob("*.json"):
        result = json.loads(path.read_text())
        if faulty_scores := result.get("test", {}).get("casp14_entries"):
            faulty_scores.update(q3=0.0, q8=0.0)
        (tmp_path / path.name).write_text(json.dumps(result))
    blocks = tables.build_blocks(tables.RESULTS_DIRECTORY)
    assert tables.build_blocks(tmp_path) == blocks
    assert "CASP14" not in blocks["sequence-scores"]
