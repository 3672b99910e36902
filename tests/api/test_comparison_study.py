"""A real study over `model` and `inputs`, from its creation to its export and paper."""

import pssp_opt
from pssp_opt.database.workspace import Workspace
from pssp_opt.workers.preparation import prepare_study
from tests.support.commands import invoke_command
from tests.support.inputs import TINY, write_study

SPACE = {
    "model": ["oclstm", "sebtcn"],
    "inputs": ["pssm", "one_hot"],
    "cnn.depth": [1, 2],
    "sebtcn.learning_rate": {"low": 0.01, "high": 0.05},
}
LABELS = {"oclstm", "sebtcn on pssm", "sebtcn on one_hot"}


def test_every_command_follows_the_variants(tiny_file, tmp_path):
    fixed = {k: v for k, v in (TINY["oclstm"] | TINY["sebtcn"]).items() if k not in SPACE}
    keywords = {"name": "study", "data": tiny_file, "space": SPACE, "fixed": fixed, "trials": 6}
    study = pssp_opt.create_study(**keywords, search={"sampler": "tpe"})
    number = study.enqueue({"inputs": "one_hot", "sebtcn.learning_rate": 0.02})
    study.run()

    status = study.status()
    assert (status["state"], status["finished"]) == ("finished", 6)
    assert {row["name"] for row in status["variants"]} == LABELS
    assert all(row["best_value"] and row["multiply_adds"] for row in status["variants"])
    assert "sebtcn on pssm" in invoke_command("status", "study")
    expected = {"model": "sebtcn", "inputs": "one_hot", "sebtcn.learning_rate": 0.02}
    assert study.optuna_study.trials[number].params == expected
    frame = study.trials_dataframe()
    assert frame["params_cnn.depth"].notna().equals(frame["params_model"] == "oclstm")

    result = study.confirm(top=3, seeds=2)
    assert len({str(row["params"].get("inputs")) for row in result["finalists"]}) == 3
    winner = pssp_opt.load_model(study.export("winner", allow_collapsed=True))
    assert winner.config.model == result["winner"]["params"]["model"]
    model = pssp_opt.load_model(study.export("enqueued", trial=number, allow_collapsed=True))
    assert model.config.inputs == ("one_hot",)
    assert model.evaluate(f"{tiny_file}:valid")["q8"] == status["trials"][number]["value"]

    assert {trace.name for trace in study.figures()["variants"].data} >= LABELS
    assert "Models and inputs" in study.report("report.html").read_text()
    paper = study.paper("paper", figures="none")
    assert "Within an equal cost of" in (paper / "methods.txt").read_text()
    assert "oclstm" in (paper / "tables/variants.tex").read_text()

    workspace, changes = Workspace.locate(None, None), {"search.warm_start": "study"}
    assert prepare_study(None, workspace, "study").definition.variants
    space, inputs = {"sebtcn.learning_rate": SPACE["sebtcn.learning_rate"]}, {"inputs": "one_hot"}
    file = write_study(tmp_path / "one.toml", tiny_file, model="sebtcn", space=space, top=inputs)
    warm_start = prepare_study(file, workspace, changes=changes).definition.warm_start
    assert {"sebtcn.learning_rate": 0.02} in warm_start.best
