"""Another engine than ours, in the image that `make images` builds."""

import pytest

from cluster import apply, fetch, finished

pytestmark = pytest.mark.spoke


def test_cometbft_comes_back_from_a_crash_by_chaos_mesh(tmp_path):
    crash = {"kind": "crash", "ids": [3], "at": "2s", "for": "3s"}
    apply("cometbft", engine={"name": "cometbft"}, faults=[crash], duration="20s", load={"rate": 100})
    (run,) = fetch(finished("cometbft")["workflow"], tmp_path / "out")["runs"]
    assert run["status"] == "ok" and run["engine"] == {"name": "cometbft", "version": "0.40.1"}, run
    counts = run["transactions"]
    assert counts["pending"] == 0 and counts["unreachable"] > 0 and counts["committed"] > 1400, counts
    assert run["faults"][0]["recoveryMs"] is not None and run["orderAudit"]["validators"] == 4, run
