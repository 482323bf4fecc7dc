"""The three ways to run an experiment."""

import base64
import gzip
import json
import re

import pytest

from cluster import (
    apply,
    call,
    condition,
    ended,
    events,
    fetch,
    finished,
    kubectl,
    make,
    manifest,
    read,
    submit,
    until,
    workflow,
)

SCHEMES = {"signatures.scheme": ["ed25519", "bls-multi"]}


def assert_compares_the_schemes(results, folder):
    assert results["backend"] == "kubernetes" and results["environment"]["imageDigest"].startswith("sha256:")
    assert [run["certificateBytes"] for run in results["runs"]] == [193, 49]
    for run in results["runs"]:
        assert run["transactions"]["committed"] == run["transactions"]["offered"] == 1200, run
        assert [(it["node"], bool(it["cpu"])) for it in run["validators"]] == [("hub", True)] * 4
        assert "validator 2 of run" in (folder / "runs" / run["id"] / "logs" / "validator-2.log").read_text()
    assert "bls-multi" in (folder / "report.html").read_text()
    assert not list(folder.glob(".*")), "the steps' state has the committee's keys"


def test_kubectl_apply_and_argo_submit_queue_and_both_compare_the_schemes(tmp_path):
    make("install", helm="--set monitoring.grafanaUrl=http://localhost:3000")
    apply("applied", matrix=SCHEMES, resources={"cpu": "300m", "memory": "256Mi"})
    until(
        "it shows how far it is", lambda: re.search(r"Running +0/2 .*ed25519.*: \w+ing", kubectl("get", "experiments"))
    )
    submitted = submit(manifest("submitted", matrix=SCHEMES))
    until("the second waits", lambda: "lock" in workflow(submitted).get("message", ""))

    first = finished("applied")
    assert (first["phase"], first["runs"]) == ("Succeeded", "2/2"), first
    assert re.search(r"applied +Succeeded +2/2 .*ed25519.*\d ms", kubectl("get", "experiments"))
    assert first["summary"] == first["result"] and "bls-multi" in first["result"]
    assert condition(first, "Measured")["status"] == "True", first
    assert [reason for _, reason, _ in events("applied")] == ["Queued", "Running", *["RunFinished"] * 2, "Succeeded"]
    links = [it["url"] for it in first["dashboards"]]
    second = ended(submitted)
    assert second["phase"] == "Succeeded", second
    steps = sorted((it["startedAt"], it["displayName"]) for it in second["nodes"].values() if it["type"] == "Pod")
    assert [name for _, name in steps] == ["plan", "measure", "measure", "report", "clean-up"]
    assert steps[0][0] >= workflow(first["workflow"])["finishedAt"]
    assert_the_most_runs_fit(second["nodes"])

    kubectl("delete", "experiment", "applied")
    for name in ("applied", submitted):
        assert_compares_the_schemes(fetch(name, tmp_path / name), tmp_path / name)
    runs = read(tmp_path / "applied")["runs"]
    assert all(it["throttledSeconds"] is not None for it in runs[0]["validators"])
    assert links == [run["dashboard"] for run in runs] and f"var-results={first['workflow']}&" in links[0]
    make("install")


def assert_the_most_runs_fit(nodes):
    """Argo stores a large status as base64 of gzip. Each further run adds about what the second did."""
    too_many = manifest("large", repeats=100, matrix={"seed": list(range(50))})
    refusal = call("quorumbench", "plan", "-", "--backend", "kubernetes", stdin=too_many, status=2)
    limit = int(re.search(r"a workflow holds (\d+)", refusal)[1])

    def size(some):
        return len(base64.b64encode(gzip.compress(json.dumps(some, separators=(",", ":")).encode())))

    each = size(nodes) - size({key: node for key, node in nodes.items() if "run(1:1)" not in node["name"]})
    print(f"a run adds {each} bytes to the status, and a workflow may have {limit} runs")
    # A run that fails has a second step.
    assert limit >= 300 and 0 < 2 * each * limit < 0.9 * 2**20


def test_the_command_line_shows_that_a_chaos_mesh_cap_bounds_throughput(tmp_path):
    network = {"bandwidth": "8Mbit", "emulator": "chaos-mesh"}
    spec = {"network": network, "load": {"rate": 10_000}, "protocol": {"batchSize": "20KB", "timeout": "2s"}}
    arguments = ["run", "-", "--backend", "kubernetes", "--out", tmp_path / "out", "--set", "duration=6s"]
    assert "report.html" in call("quorumbench", *arguments, stdin=manifest("capped", warmup="3s", **spec))
    (run,) = read(tmp_path / "out")["runs"]
    # Each validator sends its quarter of the load to three others.
    line_rate = 8e6 / 8 / 512 * 4 / 3
    assert run["status"] == "saturated" and run["throughputTps"] < run["offeredTps"] / 2, run
    series = json.loads((tmp_path / "out" / "runs" / run["id"] / "series.json").read_text())["load"]
    # From the start of load, since a short window also commits what was sent before it.
    assert 0.4 * line_rate < sum(it["committedTps"] for it in series) / len(series) < line_rate
    assert any(it["committedTps"] for it in series[-10:]), "overload must not end in a stall"
    assert run["network"]["emulator"] == "chaos-mesh" and run["network"]["measuredLossPercent"] == 0
    print(f"{run['throughputTps']:.0f} of {line_rate:.0f} tx/s; {run['network']}")


@pytest.mark.spoke
def test_hotstuff_commits_over_tcp_and_a_datagram_transport(tmp_path):
    transports = [{"name": "tcp"}, {"name": "rudp", "secure": True}]
    apply("transports", protocol={"name": "hotstuff"}, matrix={"transport": transports})
    runs = fetch(finished("transports")["workflow"], tmp_path / "out")["runs"]
    found = [(run["parameters"]["transport"]["name"], run["transactions"]["committed"]) for run in runs]
    assert found == [("tcp", 1200), ("rudp", 1200)], runs


def test_jumbo_commits_and_its_traffic_is_split_by_content(tmp_path):
    apply("jumbo", protocol={"name": "jumbo"}, signatures={"scheme": "bls-multi"})
    (run,) = fetch(finished("jumbo")["workflow"], tmp_path / "out")["runs"]
    assert run["transactions"]["committed"] == 1200 and run["sentBytesByContent"]["authenticators"] > 0, run


def test_a_bad_manifest_is_explained_and_its_text_is_never_expanded():
    assert "validtors" in kubectl("apply", "-f", "-", stdin=manifest("typo", validtors=4), status=1)
    assert "bls-multi" in kubectl("explain", "experiment.spec.signatures.scheme")
    hostile = "{{workflow.name}} $(NAMESPACE) `id`"
    call("kubectl", "apply", "-n", "default", "-f", "-", stdin=manifest("elsewhere", signatures={"scheme": hostile}))
    call("kubectl", "wait", "-n", "default", "--for=condition=Failed", "experiment/elsewhere", "--timeout=120s")
    described = call("kubectl", "describe", "-n", "default", "experiment/elsewhere")
    assert "Invalid" in described and f"spec.signatures.scheme: unknown value `{hostile}`" in described
    assert "unknown value" in call("kubectl", "get", "-n", "default", "experiments")
    ((kind, reason, message),) = events("elsewhere", "default")
    assert (kind, reason) == ("Warning", "Invalid") and hostile in message
    call("kubectl", "delete", "-n", "default", "experiment/elsewhere")

    refused = ended(submit(manifest("hostile", signatures={"scheme": hostile})))
    assert refused["phase"] == "Failed"
    assert any(f"unknown value `{hostile}`" in node.get("message", "") for node in refused["nodes"].values())


def test_an_image_that_cannot_start_fails_its_run_and_spares_the_rest(tmp_path):
    apply(
        "images",
        matrix={"image": ["localhost/absent:1", "localhost/crashing:test", "localhost/quorumbench-validator:test"]},
    )
    ending = finished("images")
    assert (ending["phase"], ending["runs"]) == ("Failed", "3/3") and "localhost/absent:1" in ending["message"], ending
    absent, crashing, good = fetch(ending["workflow"], tmp_path / "out")["runs"]
    assert absent["status"] == "failed" and "ErrImageNeverPull" in absent["reason"]
    assert (
        crashing["status"] == "failed" and "status 3" in crashing["reason"] and "no licence key" in crashing["reason"]
    )
    logs = tmp_path / "out" / "runs" / crashing["id"] / "logs"
    assert all("no licence key" in (logs / name).read_text() for name in ("steps.log", "validator-0.log"))
    assert good["transactions"]["committed"] == 1200


def test_a_missed_requirement_fails_the_experiment_and_the_command(tmp_path):
    strict = {"network": {"rtt": "100ms", "emulator": "builtin"}, "require": {"p99": "50ms"}}
    apply("strict", **strict)
    ending = finished("strict")
    met = condition(ending, "RequirementsMet")
    assert (ending["phase"], met["status"], condition(ending, "Measured")["status"]) == ("Failed", "False", "True")
    assert "is over 50ms" in met["message"] and "is over 50ms" in kubectl("get", "experiments")

    (tmp_path / "kept.yaml").write_text(kubectl("get", "experiments", "-o", "yaml", "--show-managed-fields"))
    command = ["quorumbench", "run", tmp_path / "kept.yaml", "--backend", "kubernetes", "--out", tmp_path / "out"]
    assert "missed a requirement" in call(*command, status=3)


@pytest.mark.spoke
def test_a_search_has_several_trials_in_one_run(tmp_path):
    # No rate passes, which keeps the search short.
    apply("search", duration="1s", load={"rate": "search", "maxP99": "1ms", "transactionSize": "8B"})
    assert finished("search")["runs"] == "1/1"
    (run,) = fetch("search", tmp_path / "out")["runs"]
    assert len({trial["offeredTps"] for trial in run["trials"]}) > 1 and "No rate passed" in run["reason"]
