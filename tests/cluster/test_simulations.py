"""A simulated sweep, whose runs are Argo steps side by side."""

import pytest

from cluster import apply, call, condition, fetch, finished, read, workflow

PARALLELISM = 4


@pytest.mark.spoke
def test_kubectl_apply_simulates_a_sweep_side_by_side_with_one_set_of_costs(tmp_path):
    matrix = {"validators": [4, 7, 10], "simulation.costs": ["calibrated", "free-crypto"]}
    apply("sweep", simulate=True, network={"rtt": "100ms"}, matrix=matrix)
    ending = finished("sweep")
    assert (ending["phase"], ending["runs"]) == ("Succeeded", "6/6"), ending
    assert condition(ending, "Measured")["status"] == "True" and "simulated" in ending["result"].lower(), ending

    pods = [it for it in workflow(ending["workflow"])["nodes"].values() if it["type"] == "Pod"]
    steps = [it for it in pods if it["templateName"] == "simulation"]
    assert len(steps) == 6 and {it["displayName"] for it in pods if it not in steps} == {"plan", "report", "clean-up"}
    at_once = [sum(it["startedAt"] <= step["startedAt"] < it["finishedAt"] for it in steps) for step in steps]
    assert 1 < max(at_once) <= PARALLELISM, steps

    cluster = fetch("sweep", tmp_path / "cluster")
    assert cluster["backend"] == "sim" and "(simulated)" in (tmp_path / "cluster" / "report.html").read_text()
    # Only with the very same costs does a simulation give the very same figures.
    stored = [tmp_path / "cluster" / "manifest.yaml", "--costs", tmp_path / "cluster" / "costs.json"]
    call("quorumbench", "run", *stored, "--out", tmp_path / "here")

    def figures(results):
        return [(run["id"], run["status"], run["latencyMs"]) for run in results["runs"]]

    assert figures(cluster) == figures(read(tmp_path / "here"))
    assert {run["status"] for run in cluster["runs"]} == {"ok"}
