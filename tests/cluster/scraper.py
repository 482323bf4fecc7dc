"""Prometheus as `make install` sets it up: with the chart's files, under the chart's account."""

import base64
import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from cluster import call
from prometheus import running

# The node has a /run of its own.
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@contextmanager
def scraping(folder, namespace):
    folder.mkdir()
    files = json.loads(call("kubectl", "-n", namespace, "get", "configmap/quorumbench-prometheus-files", "-o", "json"))
    for name, text in files["data"].items():
        (folder / name).write_text(text.replace("/etc/quorumbench", str(folder)).replace("/identity", str(folder)))
    # This Prometheus is older than `scrape_config_files`.
    header = "global: {evaluation_interval: 2s}\nrule_files: [alerts.yaml]\n"
    (folder / "prometheus.yaml").write_text(header + (folder / "scrape.yaml").read_text())

    ACCOUNT.mkdir(parents=True, exist_ok=True)
    issue = ["kubectl", "-n", namespace, "create", "token", "quorumbench-prometheus"]
    (ACCOUNT / "token").write_text(call(*issue))
    (folder / "token").write_text(call(*issue, "--audience", "quorumbench"))
    issued = call(
        "kubectl", "-n", namespace, "get", "secret/quorumbench-prometheus-tokens", "--ignore-not-found", "-o=json"
    )
    for name, token in json.loads(issued or "{}").get("data", {}).items():
        (folder / name).write_bytes(base64.b64decode(token))
    shutil.copy(Path(os.environ["STATE"]) / "ca.crt", ACCOUNT)
    server = urlsplit(call("kubectl", "config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}"))
    inside = {"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": str(server.port)}
    with running(folder / "prometheus.yaml", env={**os.environ, **inside}) as prometheus:
        yield prometheus
