"""Chaos Mesh's faults and links."""

import json
import subprocess

import pytest

from cluster import apply, fetch, finished

pytestmark = pytest.mark.spoke

ROUND_TRIPS_MS = {("eu-central-1", "us-east-1"): 93, ("ap-southeast-2", "eu-central-1"): 251.5}


def kernel_has_netem():
    queues = "tc qdisc add dev lo root handle 1: prio && tc qdisc add dev lo parent 1:1 netem delay 1ms"
    return subprocess.run(["unshare", "--net", "sh", "-c", queues], capture_output=True, check=False).returncode == 0


def test_a_crash_and_a_partition_show_in_the_series_and_the_committee_recovers(tmp_path):
    # Two of four, so that each fault stops all commits.
    faults = [
        {"kind": "crash", "ids": [2, 3], "at": "3s", "for": "4s"},
        {"kind": "partition", "ids": [0, 3], "at": "22s", "for": "4s"},
    ]
    apply("faults", faults=faults, duration="38s", protocol={"timeout": "1s"}, network={"bandwidth": "50Mbit"})
    ending = finished("faults")
    (run,) = fetch(ending["workflow"], tmp_path / "out")["runs"]
    assert run["status"] == "halted" and "more than f" in run["reason"], run
    series = json.loads((tmp_path / "out" / "runs" / run["id"] / "series.json").read_text())["load"]
    print([round(it["committedTps"]) for it in series], run["faults"], run["transactions"])

    def commits(start, end):
        return [it["committedTps"] for it in series if start < it["seconds"] < end]

    crash, partition = run["faults"]
    assert (crash["ids"], partition["ids"]) == ([2, 3], [0, 3])
    for fault in run["faults"]:
        assert set(commits(fault["startSeconds"] + 1, fault["startSeconds"] + 3.7)) == {0}
    assert any(commits(0, 3)) and any(commits(crash["endSeconds"], 22)) and any(commits(partition["endSeconds"], 99))
    assert run["transactions"]["unreachable"] >= 2 * 100 * 4, "the sidecars lived through the crash"
    assert run["network"]["emulator"] == "chaos-mesh"


def test_validators_carry_out_slow_links_a_changing_network_and_misbehaviour(tmp_path):
    faults = [
        {"kind": "bad-signatures", "validators": "f"},
        {"kind": "slow", "ids": [0, 1], "delay": "100ms", "at": "2s", "for": "3s"},
        {"kind": "network", "rtt": "400ms", "at": "6s", "for": "3s"},
    ]
    apply("conditions", faults=faults, duration="10s", protocol={"voteGrace": "50ms"}, network={"rtt": "10ms"})
    (run,) = fetch(finished("conditions")["workflow"], tmp_path / "out")["runs"]
    assert (run["blocklisted"], run["transactions"]["pending"]) == (run["faults"][0]["ids"], 0), run
    assert all(fault["recoveryMs"] for fault in run["faults"]), run
    assert "`network` fault" in run["network"]["emulatorReason"]
    series = json.loads((tmp_path / "out" / "runs" / run["id"] / "series.json").read_text())["load"]
    for fault, least in zip(run["faults"][1:], [400, 800], strict=True):
        assert next(it for it in series if it["seconds"] > fault["startSeconds"] + 0.3)["meanLatencyMs"] > least


@pytest.mark.skipif(kernel_has_netem(), reason="this kernel has netem")
def test_a_kernel_without_netem_fails_the_run_and_no_other_emulator_steps_in(tmp_path):
    apply("regions", network={"profile": "aws-4-regions"})
    (run,) = fetch(finished("regions")["workflow"], tmp_path / "out")["runs"]
    objects = json.loads((tmp_path / "out" / "runs" / run["id"] / "chaos.json").read_text())
    links = {}
    for spec in (it["spec"] for it in objects):
        ends = [side["selector"]["labelSelectors"]["quorumbench.io/region"] for side in (spec, spec["target"])]
        assert (spec["action"], spec["direction"]) == ("netem", "to")
        links[tuple(ends)] = int(spec["delay"]["latency"].removesuffix("us")) / 1000
    assert len(links) == len(objects) == 12
    for (a, b), round_trip in ROUND_TRIPS_MS.items():
        assert links[a, b] == links[b, a] == pytest.approx(round_trip / 2, abs=0.1)

    # This reason comes from the daemon, after the CRD and the webhooks have accepted all twelve.
    assert run["status"] == "failed" and "lacks netem" in run["reason"] and "builtin" in run["reason"], run
