import subprocess

import main
import pytest
from studies import STUDIES, results_file


def test_the_page_says_what_the_stored_results_do():
    assert main.page() == main.PAGE.read_text(), "run `make findings`"


@pytest.mark.parametrize("study", STUDIES)
def test_stored_results_open(study, tmp_path):
    subprocess.run(["quorumbench", "report", results_file(study).parent, "--out", tmp_path], check=True)
    runs = main.Runs.of(study).runs
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 1 + len(runs)
