"""However an experiment ends, nothing stays behind (conftest.py checks that) and no finished run is lost."""

import json
import signal
import subprocess

import pytest

from cluster import (
    NAMESPACE,
    apply,
    assert_clean,
    await_load,
    call,
    ended,
    fetch,
    finished,
    get,
    kubectl,
    leftovers,
    manifest,
    progress,
    read,
    status,
    submit,
    until,
)

# The second run is long, and has chaos in force.
LASTING = {"duration": "10m", "network": {"bandwidth": "50Mbit"}, "faults": [{"kind": "partition", "validators": 1}]}


def start_run(name, cases, done):
    """Gives the workflow, once `done` of these runs are stored and the next is under load."""
    apply(name, cases=cases)
    workflow = until("it has a workflow", lambda: status(name).get("workflow"))
    await_load(workflow, done)
    return workflow


def start_second_run(name, second):
    workflow = start_run(name, [{"duration": "1s"}, second], done=1)
    assert any(it.startswith("NetworkChaos/") for it in leftovers())
    return workflow


def assert_keeps_the_first_run(workflow, folder):
    assert [run["transactions"]["committed"] for run in fetch(workflow, folder)["runs"]] == [400]


def test_terminating(tmp_path):
    """Argo runs no exit handler then: argoproj/argo-workflows#1405."""
    workflow = start_second_run("terminated", LASTING)
    call("argo", "terminate", "-n", NAMESPACE, workflow)
    assert "Terminate" in finished("terminated")["message"]
    assert_keeps_the_first_run(workflow, tmp_path / "out")


def stop_the_controller():
    kubectl("scale", "deployment/quorumbench", "--replicas=0")
    kubectl("wait", "--for=delete", "pods", "-l", "app.kubernetes.io/component=controller", "--timeout=120s")


def test_a_deleted_workflow_takes_its_committee_along_without_any_controller():
    name = submit(manifest("owned", **LASTING))
    await_load(name, done=0)
    stop_the_controller()
    try:
        call("argo", "delete", "-n", NAMESPACE, name)
        assert_clean()
    finally:
        kubectl("scale", "deployment/quorumbench", "--replicas=1")
        kubectl("rollout", "status", "deployment/quorumbench")


def start_first_run(name):
    return start_run(name, [LASTING, {"duration": "1s"}], done=0)


def assert_loses_the_first_run_alone(name, folder):
    """Gives what the steps of that run have logged."""
    assert finished(name)["runs"] == "2/2"
    lost, spared = fetch(name, folder)["runs"]
    assert lost["status"] == "failed" and "the step's pod ended" in lost["reason"]
    assert spared["transactions"]["committed"] == 400
    logs = folder / "runs" / lost["id"] / "logs"
    assert "validator 0 of run" in (logs / "validator-0.log").read_text()
    return (logs / "steps.log").read_text()


def test_a_lost_step_fails_its_run_alone_and_keeps_the_logs(tmp_path):
    start_first_run("lost-step")
    kubectl("delete", "pods", "-l", "app.kubernetes.io/component=runner")
    assert ": measuring" in assert_loses_the_first_run_alone("lost-step", tmp_path / "out")


@pytest.mark.spoke
def test_a_lost_step_that_argo_replaces_does_not_start_its_run_again(tmp_path):
    workflow = start_first_run("replaced")
    # Argo replaces the pod of a young step, and this one stays young however slow the machine is.
    nodes = get("workflows.argoproj.io", workflow)["status"]["nodes"]
    (step,) = (key for key, node in nodes.items() if node["displayName"] == "measure")
    patch = {"status": {"nodes": {step: {"startedAt": "2100-01-01T00:00:00Z"}}}}
    kubectl("patch", "workflows.argoproj.io", workflow, "--type=merge", "--patch", json.dumps(patch))
    kubectl("delete", "pods", "-l", "app.kubernetes.io/component=runner", "--force")
    log = assert_loses_the_first_run_alone("replaced", tmp_path / "out")
    assert ": measuring" in log and "Argo has replaced the step's pod" in log


def test_a_queued_workflow_ends_at_once_and_does_not_succeed(tmp_path):
    ahead = submit(manifest("ahead", duration="10m"))
    await_load(ahead, done=0)

    (tmp_path / "m.yaml").write_text(manifest("interrupted"))
    command = ["quorumbench", "run", tmp_path / "m.yaml", "--backend", "kubernetes", "--out", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        interrupted = process.stderr.readline().split()[2].rstrip(".")
        assert "Waiting for an earlier experiment" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=120) == 130

    apply("behind")
    until("it waits", lambda: "earlier experiment" in status("behind").get("summary", ""))
    call("argo", "terminate", "-n", NAMESPACE, status("behind")["workflow"])
    ending = finished("behind")
    assert (ending["phase"], ending["message"]) == ("Failed", "Stopped before its turn came.")

    def phases():
        return [get("workflows.argoproj.io", it)["status"]["phase"] for it in (ahead, interrupted, ending["workflow"])]

    until("Argo says so too", lambda: phases() == ["Running", "Failed", "Failed"])
    call("argo", "delete", "-n", NAMESPACE, ahead)


def test_deleting_while_the_controller_is_down(tmp_path):
    workflow = start_second_run("deleted", LASTING)
    stop_the_controller()
    kubectl("delete", "experiment", "deleted")
    kubectl("scale", "deployment/quorumbench", "--replicas=1")
    assert_clean()
    assert workflow not in kubectl("get", "workflows.argoproj.io")
    kubectl("rollout", "status", "deployment/quorumbench")
    assert_keeps_the_first_run(workflow, tmp_path / "out")


def test_restarting_the_controller(tmp_path):
    workflow = start_second_run("restarted", {"duration": "15s", "network": {"bandwidth": "50Mbit"}})
    kubectl("delete", "pods", "-l", "app.kubernetes.io/component=controller")
    ending = finished("restarted")
    assert (ending["phase"], ending["runs"], ending["workflow"]) == ("Succeeded", "2/2", workflow)
    assert [run["transactions"]["committed"] for run in fetch(workflow, tmp_path / "out")["runs"]] == [400, 6000]


def test_ctrl_c_stops_the_workflow_and_resume_carries_on(tmp_path):
    file = tmp_path / "m.yaml"
    file.write_text(manifest("stopped", cases=[{"duration": "1s"}, LASTING]))
    command = ["quorumbench", "run", file, "--backend", "kubernetes", "--out", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        workflow = process.stderr.readline().split()[2].rstrip(".")
        await_load(workflow, done=1)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=300) == 130
    assert "Stop" in ended(workflow)["message"]
    assert not [it for it in leftovers() if "/qb-" in it and not it.startswith("Secret")], "the exit handler cleans up"
    (first,) = read(tmp_path / "out")["runs"]

    file.write_text(manifest("stopped", cases=[{"duration": "1s"}, {"duration": "2s"}]))
    call(*command, "--resume")
    runs = read(tmp_path / "out")["runs"]
    assert (runs[0], runs[1]["transactions"]["committed"], progress(workflow)["done"]) == (first, 800, 2)


def test_after_two_deploys_that_find_no_room_the_rest_fail_at_once_with_the_autoscalers_event(tmp_path):
    def set_site(site):
        kubectl("patch", "configmap/quorumbench", "--patch", json.dumps({"data": {"site.json": json.dumps(site)}}))

    site = json.loads(get("configmap", "quorumbench")["data"]["site.json"])
    set_site(site | {"deployTimeoutSeconds": 12})
    try:
        apply("no-room", repeats=3, placement={"nodeSelector": {"node": "none"}})
        pod = until("a pod waits", lambda: get("pods", "-l", "quorumbench.io/validator=0")["items"])[0]
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": "no-room"},
            "involvedObject": {"kind": "Pod", "namespace": NAMESPACE, "name": pod["metadata"]["name"]},
            "source": {"component": "cluster-autoscaler"},
            "reason": "FailedScaleUp",
            "message": "InsufficientInstanceCapacity",
        }
        kubectl("create", "-f", "-", stdin=json.dumps(event))
        assert finished("no-room")["phase"] == "Failed"
    finally:
        set_site(site)
    first, second, third = (run["reason"] for run in fetch("no-room", tmp_path / "out")["runs"])
    assert "4 of 4 validators found no node" in first and "FailedScaleUp: InsufficientInstanceCapacity" in first
    assert second.startswith("the committee did not start") and third.startswith(
        "not tried, since 2 runs found no room"
    )
