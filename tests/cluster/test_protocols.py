"""Protocols other than the default one, in pods."""

import pytest

from cluster import apply, fetch, finished

pytestmark = pytest.mark.spoke


def test_the_protocols_that_teams_ship_commit_everything_in_one_order(tmp_path):
    names = ["simplex", "tendermint", "bullshark", "mysticeti"]
    apply("shipped", protocol={"leaderOrder": "reputation"}, matrix={"protocol.name": names})
    runs = fetch(finished("shipped")["workflow"], tmp_path / "out")["runs"]
    assert sorted(run["parameters"]["protocol"]["name"] for run in runs) == sorted(names)
    for run in runs:
        assert run["status"] == "ok" and run["transactions"]["pending"] == 0, run
        assert run["orderAudit"]["validators"] == 4, run
