import json
import subprocess

import main
import points
import published
import pytest
from results import MODEL_ERROR, ROOT
from studies import STUDIES, results_file, runs_of


def test_the_page_says_what_the_stored_results_do():
    assert main.page() == main.PAGE.read_text(), "run `make findings`"


def test_the_published_page_and_the_reports_say_what_the_stored_predictions_do():
    assert published.page(points.load()) == published.PAGE.read_text(), "run `make published`"
    assert points.model_error(points.load()) == json.loads(MODEL_ERROR.read_text()), "run `make published`"


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_is_valid(name):
    study = STUDIES[name]
    settings = [word for setting in study.settings for word in ("--set", setting)]
    subprocess.run(["quorumbench", "plan", ROOT / f"experiments/{study.manifest}.yaml", *settings], check=True)


@pytest.mark.parametrize("study", [name for name in STUDIES if results_file(name).exists()])
def test_stored_results_open(study, tmp_path):
    subprocess.run(["quorumbench", "report", results_file(study).parent, "--out", tmp_path], check=True)
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 1 + len(runs_of(study).runs)
