"""`predict --plot` in a real browser, and the figure for a notebook."""

import json
from pathlib import Path

import pandas as pd
import pytest

import pssp_opt
from pssp_opt import UserError
from pssp_opt.api.prediction import plot_prediction
from pssp_opt.data.alphabets import STATES
from tests.support.browser import launch_chromium, open_checked_page
from tests.support.commands import invoke_command
from tests.support.inputs import TINY

MARKUP_ID = "</script><img/src=x/onerror=alert(1)>"
SEQUENCES = {"first": "MKTAYIAKQRQISFVKSHFSRQ", MARKUP_ID: "ACDEFGHIKLMNPQRSTVWY" * 150, "one": "M"}
CHAINS = pd.DataFrame({"id": list(SEQUENCES), "sequence": list(SEQUENCES.values())})


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_file):
    directory = tmp_path_factory.mktemp("plots")
    options = {"model": "conv_lstm", "inputs": ["one_hot"], "fixed": TINY["conv_lstm"]}
    return pssp_opt.train(out=directory / "model", data=tiny_file, folder=directory, **options)


def write_fasta():
    Path("new.fasta").write_text("".join(f">{name}\n{text}\n" for name, text in SEQUENCES.items()))


def assert_shows_chain(state_indices, confidence, rows):
    assert "".join(STATES[8][index] for index in state_indices) == "".join(rows.q8)
    assert list(confidence) == pytest.approx(list(rows.filter(like="p[q8").max(axis=1)), abs=6e-4)


def test_figure_shows_states_and_confidence_and_escapes_ids(model):
    table = model.predict(CHAINS)
    figure = plot_prediction(table)
    assert_shows_chain(figure.data[0].z[0], figure.data[1].y, table[table.id == "first"])
    _, button, _ = figure.layout.updatemenus[0].buttons
    rows = table[table.id == MARKUP_ID]
    assert_shows_chain(button.args[0]["z"][0][0], button.args[0]["y"][1], rows)
    assert "<" not in button.label + plot_prediction(rows).layout.title.text


def test_invalid_table_is_rejected_and_omitted_chains_are_reported(model, caplog):
    table = model.predict("MKT")
    for invalid in ("MKT", CHAINS, table[:0], table[1:], pd.concat([table, table])):
        with pytest.raises(UserError, match="must be"):
            plot_prediction(invalid)
    plot_prediction(pd.concat(table.assign(id=index) for index in range(51)))
    assert "first 50 of 51 chains" in caplog.text


def test_existing_page_is_rejected_before_any_file_is_written(model):
    write_fasta()
    Path("predictions.html").write_text("mine")
    with pytest.raises(UserError, match=r"predictions\.html exists"):
        pssp_opt.predict(model, "new.fasta", ".", plot=True)
    assert not list(Path().glob("*.ss2"))


@pytest.mark.slow
def test_page_and_menu_draw_each_chain_offline(model):
    write_fasta()
    directory, table = model.description["written_in"], model.predict(CHAINS)
    output = invoke_command("predict", directory, "new.fasta", "--out=out", "--plot")
    assert "out/predictions.html" in output
    plot_prediction(table).write_html("figure.html")

    def assert_page_shows_chain(name):
        data = "document.querySelector('.js-plotly-plot').data"
        page.wait_for_function(f"() => {data}[1].y.length == {len(SEQUENCES[name])}")
        strip, line = json.loads(page.evaluate(f"JSON.stringify({data}.slice(0, 2))"))
        assert_shows_chain(strip["z"][0], line["y"], table[table.id == name])

    with launch_chromium() as browser, open_checked_page(browser, "file:") as page:
        page.goto(Path("out/predictions.html").resolve().as_uri())
        for name in SEQUENCES:
            page.get_by_role("searchbox").fill(name)
            page.get_by_role("heading", name=name, exact=True).wait_for()
            assert_page_shows_chain(name)
        page.goto(Path("figure.html").resolve().as_uri())
        page.locator(".updatemenu-header").click()
        page.locator(".updatemenu-dropdown-button", has_text=MARKUP_ID).click()
        assert_page_shows_chain(MARKUP_ID)
