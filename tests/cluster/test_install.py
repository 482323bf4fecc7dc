"""What `make install` leaves, with the upstream charts."""

import json
import os
import socket
import time
import urllib.error
from datetime import datetime

import pytest

from cluster import (
    CHAOS_MESH_ARGS,
    CHAOS_NAMESPACE,
    NAMESPACE,
    apply,
    await_load,
    call,
    chaos_pods,
    fetch,
    finished,
    get,
    kubectl,
    make,
    status,
    until,
)
from prometheus import Prometheus, read

OWN_GRAFANA = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: grafana, namespace: default, labels: {app.kubernetes.io/name: grafana}}
spec:
  replicas: 0
  selector: {matchLabels: {app: grafana}}
  template:
    metadata: {labels: {app: grafana}}
    spec:
      containers:
        - {name: grafana, image: grafana}
        - {name: sidecar, image: sidecar, env: [{name: LABEL, value: grafana_dashboard}, {name: NAMESPACE, value: WATCHED}]}
"""


def level(namespace):
    return get("namespace", namespace)["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]


def test_each_namespace_says_what_its_pods_need():
    assert (level(NAMESPACE), level(CHAOS_NAMESPACE)) == ("baseline", "privileged")


def test_no_night_is_scheduled_and_no_grafana_is_linked_unless_there_is_one():
    assert get("cronworkflow", "quorumbench-nightly")["spec"]["suspend"] is True
    assert json.loads(get("configmap", "quorumbench")["data"]["site.json"])["grafanaUrl"] == ""
    assert "NIGHTLY: use on or off" in make("install", "NIGHTLY=yes", status=2)


def test_other_pods_cannot_reach_the_results():
    (controller,) = get("pods", "-l", "app.kubernetes.io/component=controller")["items"]
    address = controller["status"]["podIP"]
    assert read(f"http://{address}:8080/healthz") == "ok"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        read(f"http://{address}:8080/v1/results")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((address, 8081), timeout=30)

    # The metrics have results too. This cluster's network does not enforce the policy.
    policy = get("networkpolicy", "quorumbench-controller")["spec"]
    assert policy["podSelector"]["matchLabels"].items() <= controller["metadata"]["labels"].items()
    ((only,),) = (rule["from"] for rule in policy["ingress"])
    assert only["podSelector"]["matchLabels"]["app.kubernetes.io/instance"] == "quorumbench-prometheus"
    assert "namespaceSelector" not in only


def test_the_users_role_is_enough_to_read_results(tmp_path):
    kubectl("create", "serviceaccount", "reader")
    config = tmp_path / "config"
    config.write_text(call("kubectl", "config", "view", "--flatten"))
    as_reader = ["env", f"KUBECONFIG={config}"]
    call(*as_reader, "kubectl", "config", "set-credentials", "reader", "--token", kubectl("create", "token", "reader"))
    call(*as_reader, "kubectl", "config", "set-context", "--current", "--user", "reader")
    assert "forbidden" in call(*as_reader, "quorumbench", "results", "list", status=1)
    kubectl("create", "rolebinding", "reader", "--role", "quorumbench-user", "--serviceaccount", f"{NAMESPACE}:reader")
    assert "MISSING" not in call(*as_reader, "quorumbench", "doctor", "--quick")
    kubectl("delete", "rolebinding,serviceaccount", "reader")


@pytest.mark.parametrize(("watched", "loads"), [("ALL", True), (f"'a,{NAMESPACE}'", True), ("default", False)])
def test_a_clusters_own_grafana_counts_only_if_it_loads_our_dashboards(watched, loads):
    call("kubectl", "apply", "-f", "-", stdin=OWN_GRAFANA.replace("WATCHED", watched))
    ask = "source charts/own-monitoring.sh; own_grafana_loads_dashboards"
    try:
        call("env", f"NAMESPACE={NAMESPACE}", "bash", "-c", ask, status=0 if loads else 1)
    finally:
        call("kubectl", "delete", "-n", "default", "deployment/grafana")


def test_a_second_install_disturbs_no_running_experiment(tmp_path):
    def lives():
        pods = chaos_pods() + get("pods", "-l", "app.kubernetes.io/component in (controller, validator)")["items"]
        return {
            (pod["metadata"]["uid"], it["restartCount"]) for pod in pods for it in pod["status"]["containerStatuses"]
        }

    apply("undisturbed", duration="75s", network={"bandwidth": "50Mbit"}, load={"rate": 100})
    await_load(until("it has a workflow", lambda: status("undisturbed").get("workflow")), done=0)
    before = lives()
    assert "Chaos Mesh is up to date" in make("install")
    change = f"CHAOS_MESH_ARGS={CHAOS_MESH_ARGS} --set controllerManager.qps=99"
    assert "would restart Chaos Mesh under workflow" in make("install", change, status=2)
    assert lives() == before
    assert finished("undisturbed")["phase"] == "Succeeded"
    (run,) = fetch("undisturbed", tmp_path / "out")["runs"]
    assert (run["transactions"]["committed"], run["network"]["emulator"]) == (7500, "chaos-mesh")


def test_chaos_mesh_has_not_restarted_after_five_minutes():
    created = max(datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) for pod in chaos_pods())
    time.sleep(max(0, created.timestamp() + 300 - time.time()))
    pods = chaos_pods()
    components = sorted(pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods)
    assert components == ["chaos-daemon", "controller-manager", "shaper"]
    assert [(it["ready"], it["restartCount"]) for pod in pods for it in pod["status"]["containerStatuses"]] == [
        (True, 0)
    ] * 3


@pytest.mark.skipif(not os.environ.get("ARGO_CHART"), reason="ARGO_CHART names no copy of Argo's chart")
def test_argo_comes_from_its_chart():
    """Every other test then runs its workflows on this one."""
    deployments = get("deployments", "-l", "app.kubernetes.io/instance=quorumbench-argo")["items"]
    assert [it["status"]["readyReplicas"] for it in deployments] == [1, 1]
    pods = get("pods", "-l", "app.kubernetes.io/instance=quorumbench-argo")["items"]
    assert [it["restartCount"] for pod in pods for it in pod["status"]["containerStatuses"]] == [0, 0]


@pytest.mark.skipif(not os.environ.get("PROMETHEUS_CHART"), reason="PROMETHEUS_CHART names no copy of its chart")
def test_prometheus_comes_from_its_chart_and_scrapes_a_run():
    (pod,) = get("pods", "-l", "app.kubernetes.io/instance=quorumbench-prometheus")["items"]
    admitted = get("networkpolicy", "quorumbench-controller")["spec"]["ingress"][0]["from"][0]["podSelector"]
    assert admitted["matchLabels"].items() <= pod["metadata"]["labels"].items()
    prometheus = Prometheus(f"{pod['status']['podIP']}:9090")

    apply("scraped", duration="15s")
    own = f'results="{finished("scraped")["workflow"]}"'
    until("the result is scraped", lambda: prometheus.query(f"quorumbench_run_info{{{own}}}"))
    assert len(prometheus.query(f"max_over_time(quorumbench_validator_height{{{own}}}[1h]) > 0")) == 4
    rules = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert [it["health"] for it in rules] == ["ok"] * 4


@pytest.mark.skipif(bool(os.environ.get("PROMETHEUS_CHART")), reason="the real Prometheus would scrape")
def test_a_run_waits_for_the_installed_prometheus_and_goes_on_if_it_never_scrapes(tmp_path):
    assert json.loads(get("configmap", "quorumbench")["data"]["site.json"])["isScraped"] is False
    # A chart that starts nothing.
    (tmp_path / "chart").mkdir()
    (tmp_path / "chart" / "Chart.yaml").write_text("{apiVersion: v2, name: prometheus, version: 0.0.0}")
    try:
        make("install", "MONITORING=auto", f"PROMETHEUS_CHART={tmp_path}/chart")
        apply("unscraped", network={"emulator": "builtin"})
        assert finished("unscraped")["phase"] == "Succeeded"
    finally:
        call("helm", "uninstall", "quorumbench-prometheus", "-n", NAMESPACE, "--ignore-not-found")
        make("install")
    (run,) = fetch("unscraped", tmp_path / "out")["runs"]
    steps = (tmp_path / "out" / "runs" / run["id"] / "logs" / "steps.log").read_text()
    assert run["status"] == "ok" and "Prometheus is not scraping 4 of 4 validators" in steps
