"""One committee across two clusters, from `make cloud-up` to `make cloud-down`. The tests run in order."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest

from cluster import COMMITTEE_KINDS, call, make, manifest, read, until
from scraper import scraping
from testbed import NAMESPACE, REGIONS, prepare

pytestmark = pytest.mark.cloud

SPREAD = {"maxCost": 1, "network": {"regions": list(REGIONS.values())}}


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    environment, variables = prepare(folder)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        # The other tests' Chaos Mesh serves their namespace alone.
        for node in reversed(REGIONS):
            call("kubectl", "config", "use-context", node)
            make("uninstall")
        make(
            "cloud-up",
            "TESTBED=eddsa-vs-bls",
            "ALLOW=203.0.113.5/32",
            *variables,
            helm="--set images.registry=localhost",
        )
        until("the spoke knows the hub", lambda: "ok       the hub reaches" in quorumbench("doctor", "--quick"))
        yield folder, variables


def quorumbench(*arguments, **options):
    return call("quorumbench", *arguments, "--namespace", NAMESPACE, **options)


def objects(node, kinds=COMMITTEE_KINDS):
    found = call(
        "kubectl", "--context", node, "-n", NAMESPACE, "get", kinds, "-l", "quorumbench.io/trial", "-o", "json"
    )
    return json.loads(found)["items"]


def assert_both_clean():
    until("both clusters are clean", lambda: not any(objects(node) for node in REGIONS), seconds=150)


@contextmanager
def running(name, folder, **spec):
    """Gives the workflow's name once its committee commits, and waits for the command to fail."""
    (folder / "m.yaml").write_text(manifest(name, **{**SPREAD, "duration": "10m", **spec}))
    command = [
        "quorumbench",
        "run",
        folder / "m.yaml",
        "--backend",
        "kubernetes",
        "-n",
        NAMESPACE,
        "--out",
        folder / "out",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        workflow = process.stderr.readline().split()[2].rstrip(".")

        def commits():
            assert process.poll() is None, process.stderr.read()
            return any(
                it["name"] == workflow and it["committedTps"]
                for it in json.loads(quorumbench("results", "list", "--json"))
            )

        try:
            until("the committee commits", commits)
            yield workflow
            assert process.wait(timeout=400) == 1
        finally:
            process.kill()


def test_cloud_up_installs_from_terraforms_output_with_the_nightly_suspended(cloud):
    folder, _ = cloud
    assert 'api_allowed_cidrs = ["203.0.113.5/32"]' in (folder / "testbed.auto.tfvars").read_text()
    calls = (folder / "calls").read_text()
    assert re.search(
        r"(?s)terraform \S+ apply.*engine login .* registry.example\n.*push registry.example/test/quorumbench-runner",
        calls,
    )
    assert call("kubectl", "-n", NAMESPACE, "get", "cronworkflows", "-o", "jsonpath={..spec.suspend}") == "true"
    assert "is the hub of a cloud" in make("install", f"NAMESPACE={NAMESPACE}", status=2)
    user = f"--as=quorumbench-hub:system:serviceaccount:{NAMESPACE}:quorumbench-runner"
    for question in ([NAMESPACE, "list", "secrets"], ["default", "create", "pods"]):
        assert call("kubectl", "--context", "spoke", "auth", "can-i", user, "-n", *question, status=1).startswith("no")


def test_a_run_without_a_ceiling_starts_nothing(cloud, tmp_path):
    unbounded = manifest("unbounded", network=SPREAD["network"])
    refusal = quorumbench("run", "-", "--backend", "kubernetes", "--out", tmp_path / "out", stdin=unbounded, status=1)
    assert "spec.maxCost: a cloud needs a ceiling" in refusal
    assert "for transfer" in call("quorumbench", "plan", "-", "--cloud", cloud[0] / "platform.json", stdin=unbounded)


def test_one_committee_is_measured_faulted_and_scraped_in_both_clusters(cloud, tmp_path):
    # Each fault stops all commits: the first cuts the clusters apart, and the second takes a validator of each.
    faults = [
        {"kind": "partition", "ids": [1, 3], "at": "3s", "for": "4s"},
        {"kind": "crash", "ids": [2, 3], "at": "16s", "for": "4s"},
    ]
    text = manifest("spread", **SPREAD, faults=faults, duration="32s", protocol={"timeout": "1s"})
    with scraping(tmp_path / "prometheus", NAMESPACE) as prometheus:
        quorumbench("run", "-", "--backend", "kubernetes", "--out", tmp_path / "out", stdin=text)
        scraped = prometheus.query("max by (validator, region) (max_over_time(quorumbench_validator_height[1h])) > 0")
    assert sorted((it["metric"]["validator"], it["metric"]["region"]) for it in scraped) == list(
        zip("0123", [*REGIONS.values()] * 2, strict=True)
    )
    results = read(tmp_path / "out")
    (run,) = results["runs"]
    assert run["status"] == "halted" and [it["node"] for it in run["validators"]] == ["hub", "spoke"] * 2, run
    assert (results["environment"]["instanceType"], results["environment"]["mtu"]) == ("t3.medium", 1500)
    folder = tmp_path / "out" / "runs" / run["id"]
    assert "validator 3 of run" in (folder / "logs" / "validator-3.log").read_text()

    # These regions are 200 ms apart, had they been emulated.
    (between,) = (it for it in run["network"]["links"] if len(set(it["regions"])) == 2)
    assert run["network"]["emulator"] == "none" and between["requestedRttMs"] == 0 < between["measuredRttMs"] < 150
    series = json.loads((folder / "series.json").read_text())["load"]
    print(between, run["faults"], [round(it["committedTps"]) for it in series])
    for fault in run["faults"]:
        start, end = fault["startSeconds"], fault["endSeconds"]
        assert {it["committedTps"] for it in series if start + 1 < it["seconds"] < start + 3.7} == {0}
        assert any(it["committedTps"] for it in series if end < it["seconds"])
    assert_both_clean()


def test_terminating_leaves_both_clusters_clean(cloud, tmp_path):
    with running("terminated", tmp_path, faults=[{"kind": "partition", "ids": [1]}]) as workflow:
        until("the spoke has chaos", lambda: len(objects("spoke", "networkchaos")) == 2)
        remote = objects("spoke", "pods")
        assert len(remote) == 2 and all(600 < it["spec"]["activeDeadlineSeconds"] < 2400 for it in remote)
        call("argo", "terminate", "-n", NAMESPACE, workflow)
    assert_both_clean()


def test_a_lost_cluster_fails_the_run_and_is_cleaned_when_it_returns(cloud, tmp_path):
    cable = ["FORWARD", "-o", "peer", "-j", "DROP"]
    try:
        with running("lost", tmp_path):
            call("iptables", "-I", *cable)
    finally:
        call("iptables", "-D", *cable)
    (run,) = read(tmp_path / "out")["runs"]
    assert run["status"] == "failed" and "the cluster in ap-southeast-2: it is lost" in run["reason"], run
    assert_both_clean()


def test_a_run_that_costs_more_than_its_estimate_is_stopped_at_the_ceiling(cloud, tmp_path):
    # 10 MB/s cost $0.001 a second, and the estimate for two minutes is under $0.01.
    with running("dear", tmp_path, maxCost=0.02, duration="2m", load={"rate": 200, "transactionSize": "50KB"}) as name:
        pass
    (run,) = read(tmp_path / "out")["runs"]
    assert run["status"] == "failed" and "spec.maxCost: the ceiling" in run["reason"], run
    (cost,) = (it["costUsd"] for it in json.loads(quorumbench("results", "list", "--json")) if it["name"] == name)
    assert 0.02 < cost < 0.04
    assert_both_clean()


def test_cloud_down_downloads_the_results_before_it_destroys(cloud):
    folder, variables = cloud
    stored = sorted(it["name"] for it in json.loads(quorumbench("results", "list", "--json")))
    assert "FORCE: use 1" in make("cloud-down", "FORCE=0", *variables, status=2)
    (folder / "saved").write_text("")
    refusal = make("cloud-down", *variables, status=2)
    assert "Not a directory" in refusal and "nothing was destroyed" in refusal
    assert "destroy" not in (folder / "calls").read_text()
    (folder / "saved").unlink()

    call("kubectl", "--context", "spoke", "-n", NAMESPACE, "create", "service", "loadbalancer", "stray", "--tcp=80")
    make("cloud-down", *variables)
    assert stored and (folder / "saved-by-then").read_text().split() == stored
    assert all((folder / "saved" / name / "report.html").exists() for name in stored)
    assert NAMESPACE not in (folder / "claims").read_text().split()
    assert call("kubectl", "--context", "spoke", "-n", NAMESPACE, "get", "services,roles", "-o", "name") == ""
