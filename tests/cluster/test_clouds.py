"""One committee across two clusters: from `make cloud-up` to `make cloud-down`, and then as a team's own.

The tests run in order.
"""

import json
import os
import re
import subprocess
import tarfile
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from account import ADDRESS, Account, check_out
from cluster import COMMITTEE_KINDS, call, make, manifest, read, until
from registry import Repository, serving
from scraper import scraping
from two_clusters import BUCKET, NAMESPACE, REGIONS, merge_kubeconfigs, object_store, prepare, terraform_output

pytestmark = pytest.mark.cloud

SPREAD = {"maxCost": 1, "network": {"regions": list(REGIONS.values())}}
HUB = REGIONS["hub"]
VARIABLES = [f"NAMESPACE={NAMESPACE}", "AUTOSCALER=off", "MONITORING=off", "TERRAFORM_ARGS=-auto-approve"]
# The first example of docs/clusters.md.
OWN_CLUSTERS = """{
  "clusters": [
    {"context": "hub", "site": "paris", "cidr": "10.244.0.0/24"},
    {"context": "spoke", "site": "tokyo", "cidr": "10.244.1.0/24"}
  ]
}"""
PROMETHEUS = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: quorumbench-prometheus}
spec:
  selector: {matchLabels: {app: history}}
  template:
    metadata: {labels: {app: history}}
    spec:
      containers:
        - name: prometheus-server
          image: localhost/pause:test
          volumeMounts: [{name: data, mountPath: /data/wal}]
      volumes: [{name: data, emptyDir: {}}]
"""


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    account = Account(folder)
    account.set(platform=terraform_output(), test_clusters={region: node for node, region in REGIONS.items()})
    checkout = check_out(folder / "checkout")
    (checkout / "terraform/testbeds/two.tfvars").write_text(f"regions = {json.dumps(list(REGIONS.values()))}\n")
    with pytest.MonkeyPatch.context() as patch, object_store(folder / "store") as stored_keys:
        for name, value in (account.environment | {"KUBECONFIG": merge_kubeconfigs(folder / "kubeconfig")}).items():
            patch.setenv(name, value)
        prepare(folder / "volume")
        # The other tests' Chaos Mesh serves their namespace alone.
        for node in reversed(REGIONS):
            call("kubectl", "config", "use-context", node)
            make("uninstall")
        choice = ["TESTBED=two", f"ALLOW={ADDRESS}", "EMAIL=ops@example.org"]
        make("cloud-up", "-C", checkout, *choice, *VARIABLES, helm="--set images.registry=localhost")
        with account.region(HUB) as hub:
            hub["volumes"] = {"vol-results": NAMESPACE}
        until("the spoke knows the hub", lambda: "ok       the hub reaches" in quorumbench("doctor", "--quick"))
        yield SimpleNamespace(
            folder=folder, account=account, made=account.read(), checkout=checkout, stored_keys=stored_keys
        )


def quorumbench(*arguments, **options):
    return call("quorumbench", *arguments, "--namespace", NAMESPACE, **options)


def objects(node, kinds=COMMITTEE_KINDS):
    found = call(
        "kubectl", "--context", node, "-n", NAMESPACE, "get", kinds, "-l", "quorumbench.io/trial", "-o", "json"
    )
    return json.loads(found)["items"]


def files(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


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
    assert "testbeds/quorumbench/nothing-to-save" not in cloud.account.objects()
    calls = "\n".join(cloud.account.read()["calls"])
    assert re.search(
        r"(?s)engine build.*create-bucket.*-chdir=terraform apply.*engine login .* registry.example\n.*push registry.example/test/quorumbench-runner",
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
    planned = call("quorumbench", "plan", "-", "--cloud", cloud.checkout / "terraform/platform.json", stdin=unbounded)
    assert "for transfer" in planned and "has left EKS's standard support" in planned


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
    assert min(results["environment"]["socketBuffers"].values()) > 0
    copies = {f"{BUCKET['folder']}/{results['environment']['storedAs']}/{file}" for file in files(tmp_path / "out")}
    assert copies == cloud.stored_keys()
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
        assert len(remote) == 2 and all(600 < it["spec"]["activeDeadlineSeconds"] < 3600 for it in remote)
        assert all(it["metadata"]["ownerReferences"] for it in remote), "EKS fences no pod without an owner"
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


def test_doctor_and_the_next_run_say_what_idling_has_cost(cloud, tmp_path):
    for progress in (cloud.folder / "volume").glob("*/progress.json"):
        os.utime(progress, (time.time() - 36_000,) * 2)
    # Two clusters in extended support at $0.60, and their system nodes.
    idle = re.compile(r"idle for 10\.0 h, which has cost about \$13\.[12]\d at \$1\.31 an hour")
    assert idle.search(quorumbench("doctor", "--quick"))
    call("kubectl", "-n", NAMESPACE, "apply", "-f", "-", stdin=manifest("after", maxCost=1))
    assert until(
        "it says so", lambda: idle.search(call("kubectl", "events", "-n", NAMESPACE, "--for=experiment/after"))
    )
    call("kubectl", "-n", NAMESPACE, "delete", "experiment/after")
    until("its workflow has gone", lambda: "after" not in call("kubectl", "-n", NAMESPACE, "get", "pods"))
    assert_both_clean()


@pytest.fixture
def cloud_down(cloud, tmp_path):
    """The stand-in destroys no real cluster, so each test starts from the account as `cloud-up` left it."""
    cloud.account.write(**cloud.made)
    stored = sorted(it["name"] for it in json.loads(quorumbench("results", "list", "--json")))
    saved = tmp_path / "saved"

    def cloud_down(*variables, status=0):
        said = make("cloud-down", "-C", cloud.checkout, f"OUT={saved}", *VARIABLES, *variables, status=status)
        if status == 0:
            assert cloud.account.resources() == []
            assert len(stored) >= 4 and sorted(it.parent.name for it in saved.glob("*/results.json")) == stored
        else:
            assert "Billed until" in said
        return said

    return cloud_down


def test_cloud_down_destroys_nothing_while_the_results_cannot_be_stored(cloud, cloud_down, tmp_path):
    (tmp_path / "saved").write_text("")
    assert "nothing was destroyed" in cloud_down(status=2)
    assert (HUB, "cluster") in cloud.account.resources()


def test_cloud_down_after_a_change_of_address_saves_the_results_and_prometheuss_history(cloud, cloud_down, tmp_path):
    call("kubectl", "-n", NAMESPACE, "apply", "-f", "-", stdin=PROMETHEUS)
    call("kubectl", "-n", NAMESPACE, "rollout", "status", "deployment/quorumbench-prometheus")
    cloud.account.set(address="198.51.100.9/32")
    assert "make cloud-down ALLOW=" in cloud_down(status=2)
    cloud_down("ALLOW=198.51.100.9/32")
    with tarfile.open(tmp_path / "saved" / "prometheus.tar") as history:
        assert "./wal" in history.getnames()
    call("kubectl", "-n", NAMESPACE, "delete", "deployment/quorumbench-prometheus")


def test_cloud_down_after_the_loss_of_a_spoke(cloud_down):
    cables = [[chain, "-o", "peer", "-j", "DROP"] for chain in ("FORWARD", "OUTPUT")]
    for cable in cables:
        call("iptables", "-I", *cable)
    try:
        cloud_down()
    finally:
        for cable in cables:
            call("iptables", "-D", *cable)


def test_cloud_down_after_a_second_cloud_up_has_failed(cloud, cloud_down):
    cloud.account.set(trouble="apply fails")
    assert "Billed until" in make("cloud-up", "-C", cloud.checkout, *VARIABLES, status=2)
    cloud_down()


def test_cloud_down_after_an_interrupted_destroy(cloud, cloud_down):
    cloud.account.set(trouble="destroy is interrupted")
    assert "interrupted" in cloud_down(status=-2)
    assert (HUB, "cluster") not in cloud.account.resources() and (HUB, "volumes") in cloud.account.resources()
    cloud_down()


@pytest.fixture(scope="module")
def own(cloud):
    """The same clusters from a file of four lines, with images from a registry. Gives the file, the images and `make install`."""
    file = cloud.folder / "platform.json"
    file.write_text(OWN_CLUSTERS)
    repositories = [Repository(f"quorumbench-{name}") for name in ("runner", "validator")]
    with serving(*repositories) as registry:

        def install(change=None):
            digests = [it.push("main", change) for it in repositories]
            pulled = "--set images.pullPolicy=IfNotPresent"
            make("install", f"CLOUD={file}", f"REGISTRY={registry}", "TAG=main", *VARIABLES, helm=pulled)
            return digests

        call("kubectl", "config", "use-context", "hub")
        assert "ImagePullBackOff" in make(
            "install",
            f"CLOUD={file}",
            "REGISTRY=127.0.0.1:1",
            *VARIABLES,
            helm="--set images.pullPolicy=IfNotPresent",
            status=2,
        )
        install()
        yield file, install


def test_doctor_tries_a_teams_own_clusters_and_finds_where_the_policies_do_not_hold(own):
    # These clusters enforce no policy. This rule stands for one that guards the controller's port from the spoke.
    guard = ["FORWARD", "-i", "peer", "-p", "tcp", "--dport", "8080", "-j", "DROP"]
    call("iptables", "-I", *guard)
    try:
        findings = quorumbench("doctor", "--cloud", own[0])
    finally:
        call("iptables", "-D", *guard)
    assert "ok       the installation follows the file" in findings
    assert "ok       a committee commits across all clusters" in findings and "idle" not in findings
    assert (
        "limited  NetworkPolicies fence the validators in\n         a validator reaches the results' metrics, "
        "a validator reaches a pod outside its committee, a validator in tokyo reaches its cluster's API;"
    ) in findings


def test_a_second_install_with_a_changed_binary_runs_it_everywhere(cloud, own, tmp_path):
    earlier = read(max((cloud.folder / "volume").glob("doctor-*"), key=os.path.getmtime))["environment"]
    changed = "c" * len(earlier["commit"])
    runner, validator = own[1](lambda binary: binary.replace(earlier["commit"].encode(), changed.encode()))

    text = manifest("own", network={"regions": ["paris", "tokyo"], "emulator": "none"}, duration="8s")
    with scraping(tmp_path / "prometheus", NAMESPACE) as prometheus:
        quorumbench("run", "-", "--backend", "kubernetes", "--out", tmp_path / "out", stdin=text)
        scraped = prometheus.query("count by (region) (max_over_time(quorumbench_validator_height[1h]))")
    assert {it["metric"]["region"]: it["value"][1] for it in scraped} == {"paris": "2", "tokyo": "2"}
    results = read(tmp_path / "out")
    (run,) = results["runs"]
    assert run["transactions"]["committed"] == 3200
    assert results["environment"]["commit"] == changed and earlier["imageDigest"] != validator
    assert [(it["node"], it["imageDigest"]) for it in run["validators"]] == [
        ("hub", validator),
        ("spoke", validator),
    ] * 2
    standing = call(
        "kubectl", "get", "pods", "-A", "-l", "app.kubernetes.io/component in (controller, shaper)", "-o=json"
    )
    running = {pod["status"]["containerStatuses"][0]["imageID"].split("@")[1] for pod in json.loads(standing)["items"]}
    assert running == {runner, validator}
