"""Drives the test cluster as a user would: with make, kubectl, argo and quorumbench."""

import base64
import json
import os
import subprocess
import time
from pathlib import Path

NAMESPACE = "quorumbench"
CHAOS_NAMESPACE = f"{NAMESPACE}-chaos"
# The upstream charts, with the images that were built here.
CHAOS_MESH_ARGS = (
    "--set images.registry=localhost,images.tag=test"
    " --set controllerManager.podChaos.podFailure.pauseImage=localhost/pause:test"
)
ARGO_ARGS = (
    "--set images.tag=test,controller.image.registry=localhost"
    " --set executor.image.registry=localhost,server.image.registry=localhost"
)
PROMETHEUS_ARGS = (
    "--set server.image.repository=localhost/prometheus,server.image.tag=test"
    " --set configmapReload.prometheus.image.repository=localhost/prometheus-config-reloader"
    " --set configmapReload.prometheus.image.tag=test"
)
SHORT = {"warmup": "1s", "duration": "3s", "repeats": 1, "load": {"rate": 400}}
COMMITTEE_KINDS = "pods,secrets,networkpolicies,networkchaos,podchaos"


def call(*command, status=0, stdin=None):
    # In a session of its own, since a stand-in may press Ctrl-C.
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, check=False, start_new_session=True)
    assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout + done.stderr if status else done.stdout


def kubectl(*arguments, **options):
    return call("kubectl", "-n", NAMESPACE, *arguments, **options)


def get(*arguments):
    return json.loads(kubectl("get", *arguments, "-o", "json"))


def make(target, *variables, helm="", **options):
    """Nothing can be fetched here, so each chart is a copy, and there is no Grafana."""
    offline = [
        "TAG=test",
        f"HELM_ARGS=--set images.pullPolicy=Never {helm}",
        f"CHAOS_MESH_CHART={os.environ['UPSTREAM']}/chaos-mesh",
        f"CHAOS_MESH_ARGS={CHAOS_MESH_ARGS}",
        f"ARGO_ARGS={ARGO_ARGS}",
        f"PROMETHEUS_ARGS={PROMETHEUS_ARGS}",
        "MONITORING=auto" if os.environ["PROMETHEUS_CHART"] else "MONITORING=off",
        "GRAFANA=off",
    ]
    return call("make", target, *offline, *variables, **options)


def chaos_pods():
    return json.loads(call("kubectl", "-n", CHAOS_NAMESPACE, "get", "pods", "-o", "json"))["items"]


def queues(pod):
    """The queueing disciplines of a pod on this node."""
    for namespace in Path("/run/netns").iterdir():
        inside = ["nsenter", f"--net={namespace}"]
        if f" {pod['status']['podIP']}/" in call(*inside, "ip", "address"):
            return json.loads(call(*inside, "tc", "-json", "qdisc"))
    raise AssertionError(f"no network namespace for {pod}")


def until(what, condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, (
            f"gave up waiting until {what}\n{kubectl('get', 'pods,workflows.argoproj.io')}"
        )
        time.sleep(1)
    return result


def manifest(name, **spec):
    header = {"apiVersion": "quorumbench.io/v1alpha1", "kind": "Experiment", "metadata": {"name": name}}
    return json.dumps({**header, "spec": {**SHORT, **spec}})


def apply(name, **spec):
    kubectl("apply", "-f", "-", stdin=manifest(name, **spec))


def status(name):
    return get("experiment", name).get("status", {})


def finished(name, minutes=10):
    kubectl("wait", "--for=condition=Finished", f"experiment/{name}", f"--timeout={minutes}m")
    return status(name)


def condition(status, name):
    return next(it for it in status["conditions"] if it["type"] == name)


def events(name, namespace=NAMESPACE):
    """The type, reason and message of an Experiment's Events, once the last is there."""

    def listed():
        found = call("kubectl", "events", "-n", namespace, "--for", f"experiment/{name}", "-o", "json")
        items = sorted(
            json.loads(found)["items"] if found else [], key=lambda it: int(it["metadata"]["resourceVersion"])
        )
        notices = [(it["type"], it["reason"], it["message"]) for it in items]
        return notices and notices[-1][1] in ("Invalid", "Succeeded", "Failed") and notices

    return until("it has its last Event", listed)


def submit(text):
    parameter = "manifest=" + base64.b64encode(text.encode()).decode()
    arguments = ["--from", "workflowtemplate/quorumbench", "-p", parameter, "-o", "name"]
    return call("argo", "submit", "-n", NAMESPACE, *arguments).strip()


def workflow(name):
    return get("workflows.argoproj.io", name).get("status", {})


def ended(name):
    return until(f"workflow {name} ends", lambda: workflow(name).get("finishedAt") and workflow(name))


def progress(name):
    stored = json.loads(call("quorumbench", "results", "list", "--json"))
    return next((entry for entry in stored if entry["name"] == name), {})


def await_load(name, done):
    """Waits until `done` runs are stored and the next is under load."""
    until("the committee commits", lambda: (now := progress(name)).get("done") == done and now["committedTps"])


def back_from_a_crash(validator):
    """Its pod, once Chaos Mesh has swapped its image and swapped it back."""
    for pod in get("pods", "-l", f"quorumbench.io/validator={validator}")["items"]:
        for container in pod["status"].get("containerStatuses", []):
            if container["name"] == "validator" and container["restartCount"] >= 2 and container["ready"]:
                return pod
    return None


def fetch(name, folder):
    call("quorumbench", "results", "fetch", name, "--out", folder)
    return read(folder)


def read(folder):
    return json.loads((Path(folder) / "results.json").read_text())


def leftovers():
    """All that no chart has installed."""
    not_ours = "app.kubernetes.io/component!=controller,app.kubernetes.io/managed-by!=Helm,owner!=helm"
    # Prometheus's chart does not mark its pod as Helm's.
    objects = get(COMMITTEE_KINDS, "-l", f"{not_ours},app.kubernetes.io/instance!=quorumbench-prometheus")["items"]
    return [f"{item['kind']}/{item['metadata']['name']}" for item in objects]


def assert_clean():
    until("nothing is left", lambda: not leftovers(), seconds=150)
