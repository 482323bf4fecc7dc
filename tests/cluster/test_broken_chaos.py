"""The ways in which Chaos Mesh has failed other people's benchmarks. None may give a wrong figure or a hang."""

import json
import time
from contextlib import contextmanager

import pytest

from cluster import (
    CHAOS_MESH_ARGS,
    CHAOS_NAMESPACE,
    NAMESPACE,
    apply,
    assert_clean,
    back_from_a_crash,
    call,
    condition,
    events,
    fetch,
    finished,
    get,
    kubectl,
    make,
    manifest,
    queues,
    until,
)

pytestmark = pytest.mark.spoke


def in_chaos_namespace(*arguments):
    return call("kubectl", "-n", CHAOS_NAMESPACE, *arguments)


@contextmanager
def daemon_without_tc():
    stub = "busybox rm /bin/tc; echo '#!/bin/busybox sh' >/bin/tc; busybox chmod +x /bin/tc"
    in_chaos_namespace("exec", "daemonset/chaos-daemon", "--", "busybox", "sh", "-c", stub)
    try:
        yield
    finally:
        in_chaos_namespace("rollout", "restart", "daemonset/chaos-daemon")
        in_chaos_namespace("rollout", "status", "daemonset/chaos-daemon")


def test_a_delay_that_is_reported_as_injected_and_does_nothing_makes_the_run_invalid(tmp_path):
    """chaos-mesh/chaos-mesh#3302."""
    with daemon_without_tc():
        apply("ineffective", network={"rtt": "400ms"})
        ending = finished("ineffective")
    (run,) = fetch("ineffective", tmp_path / "out")["runs"]
    reason = "not the 400.0 ms asked for"
    assert (run["status"], run["network"]["emulator"]) == ("invalid", "chaos-mesh") and reason in run["reason"], run

    measured = condition(ending, "Measured")
    assert (ending["phase"], measured["status"]) == ("Succeeded", "False")
    for text in (measured["message"], ending["result"], kubectl("get", "experiments"), events("ineffective")[-1][2]):
        assert reason in text
    logs = tmp_path / "out" / "runs" / run["id"] / "logs"
    assert reason in (logs / "steps.log").read_text() and "validator 0 of run" in (logs / "validator-0.log").read_text()


def test_a_crash_keeps_the_pods_chaos_and_a_lost_pod_fails_the_run(tmp_path):
    """chaos-mesh/chaos-mesh#1446."""
    crash = {"kind": "crash", "ids": [3], "at": "1s", "for": "3s"}
    apply("lost", duration="10m", network={"bandwidth": "50Mbit"}, faults=[crash])
    pod = until("the validator is back", lambda: back_from_a_crash(3))
    assert [it["options"]["rate"] for it in queues(pod) if it["kind"] == "tbf"] == [50e6 / 8]
    kubectl("delete", "pod", pod["metadata"]["name"])
    assert finished("lost")["phase"] == "Failed"
    (run,) = fetch("lost", tmp_path / "out")["runs"]
    assert run["status"] == "failed" and "validator 3" in run["reason"] and "deleted" in run["reason"], run


def test_doctor_finds_a_wrong_runtime_socket():
    """chaos-mesh/chaos-mesh#1389."""
    make("install", f"CHAOS_MESH_ARGS={CHAOS_MESH_ARGS} --set chaosDaemon.socketPath=/run/elsewhere/containerd.sock")
    try:
        findings = call("quorumbench", "doctor", status=1)
    finally:
        make("install")
    assert "MISSING  a committee commits" in findings and "runtime socket" in findings, findings


def test_a_chaos_mesh_whose_controller_is_down_fails_the_run_and_is_not_replaced(tmp_path):
    in_chaos_namespace("scale", "deployment/chaos-controller-manager", "--replicas=0")
    try:
        until("it has gone", lambda: "controller-manager" not in in_chaos_namespace("get", "pods"))
        apply("unmanaged", network={"bandwidth": "50Mbit"})
        ending = finished("unmanaged")
    finally:
        in_chaos_namespace("scale", "deployment/chaos-controller-manager", "--replicas=1")
        in_chaos_namespace("rollout", "status", "deployment/chaos-controller-manager")
    assert ending["phase"] == "Failed" and "check that Chaos Mesh's controller runs" in ending["message"], ending


def test_a_run_waits_for_a_daemon_that_starts_after_its_validators(tmp_path):
    def place_daemon(selector):
        patch = {"spec": {"template": {"spec": {"nodeSelector": selector}}}}
        in_chaos_namespace("patch", "daemonset/chaos-daemon", "--type=merge", "--patch", json.dumps(patch))

    place_daemon({"node": "not-yet"})
    try:
        until("it has gone", lambda: "chaos-daemon" not in in_chaos_namespace("get", "pods"))
        apply("early", network={"bandwidth": "50Mbit"})
        until("injection fails", lambda: json.dumps(get("networkchaos")).count("cannot find daemonIP") > 3 * 4)
    finally:
        place_daemon(None)
    assert finished("early")["phase"] == "Succeeded"
    (run,) = fetch("early", tmp_path / "out")["runs"]
    steps = (tmp_path / "out" / "runs" / run["id"] / "logs" / "steps.log").read_text()
    assert run["network"]["emulator"] == "chaos-mesh" and "waiting for Chaos Mesh's daemon" in steps


def test_host_networking_is_refused_and_chaos_that_is_stuck_on_it_is_removed():
    """chaos-mesh/chaos-mesh#3929."""
    asked = manifest("hosted", placement={"hostNetwork": True})
    assert "hostNetwork" in kubectl("apply", "-f", "-", stdin=asked, status=1)
    spec = {"hostNetwork": True, "containers": [{"name": "pause", "image": "localhost/pause:test"}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "hosted", "labels": {"hosted": "yes"}}, "spec": spec}
    assert "violates PodSecurity" in kubectl("create", "-f", "-", stdin=json.dumps(pod), status=1)

    enforce = ["kubectl", "label", "--overwrite", "namespace", NAMESPACE]
    call(*enforce, "pod-security.kubernetes.io/enforce=privileged")
    try:
        kubectl("create", "-f", "-", stdin=json.dumps(pod))
    finally:
        call(*enforce, "pod-security.kubernetes.io/enforce=baseline")
    kubectl("wait", "--for=condition=Ready", "pod/hosted", "--timeout=120s")
    chaos = {
        "apiVersion": "chaos-mesh.org/v1alpha1",
        "kind": "NetworkChaos",
        "metadata": {"name": "stuck"},
        "spec": {
            "action": "partition",
            "mode": "all",
            "selector": {"namespaces": [NAMESPACE], "labelSelectors": {"hosted": "yes"}},
            "externalTargets": ["192.0.2.1"],
        },
    }
    kubectl("create", "-f", "-", stdin=json.dumps(chaos))
    until("the injection fails", lambda: "hostNetwork" in json.dumps(get("networkchaos", "stuck").get("status")))
    kubectl("delete", "networkchaos", "stuck", "--wait=false")
    time.sleep(10)
    assert get("networkchaos", "stuck")["metadata"]["finalizers"], "Chaos Mesh does not let go by itself"

    # From here on they count as the leftovers of a workflow.
    kubectl("label", "pod/hosted", "networkchaos/stuck", "quorumbench.io/workflow-uid=gone")
    until("the chaos has gone", lambda: not get("networkchaos")["items"], seconds=150)
    until("the pod has gone", lambda: not get("pods", "-l", "hosted")["items"], seconds=150)
    assert_clean()
