"""One real experiment, watched by the documented route: `quorumbench metrics` and monitoring/prometheus.yaml."""

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from prometheus import eventually, read, running

# A folder's name is its users' text, and ends up in a label, a link and a query.
FOLDER = 'to"night\\ (1)'
BRIEF = {"duration": "1s"}
CASES = [
    # Its median, of about 580 ms, is in the middle of a bucket.
    {"network": {"rtt": "170ms"}, "warmup": "3s", "duration": "10s"},
    {
        "validators": 7,
        "signatures": {"scheme": "bls-multi"},
        "network": {"regions": ["eu-west-1", "eu-central-1"], "bandwidth": "20Mbit", "linkBandwidth": "10Mbit"},
        "load": {"failover": "2s", "bursts": [{"at": "3s", "for": "1s", "times": 1.5}]},
        "execution": {"perTransaction": "10us", "mode": "wait"},
        "protocol": {"timeout": "1s"},
        "faults": [{"kind": "crash", "validators": 1, "at": "3s", "for": "3s"}],
        "duration": "8s",
    },
    # No rate passes, which keeps the search short.
    {"load": {"rate": "search", "maxP99": "1ms", "transactionSize": "8B"}, "warmup": "0s", "duration": "1s"},
    BRIEF,
]


def run(folder, cases):
    spec = {"warmup": "1s", "repeats": 1, "load": {"rate": 1000}, "cases": cases}
    manifest = {
        "apiVersion": "quorumbench.io/v1alpha1",
        "kind": "Experiment",
        "metadata": {"name": "watched"},
        "spec": spec,
    }
    command = ["quorumbench", "run", "-", "--out", folder, "--grafana", "http://localhost:3000"]
    subprocess.run(command, input=json.dumps(manifest), text=True, check=True)


@pytest.fixture(scope="session")
def watched(tmp_path_factory):
    root, home = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("prometheus")
    exporter = subprocess.Popen(
        ["quorumbench", "metrics", root, "--listen=127.0.0.1:0"], stdout=subprocess.PIPE, text=True
    )
    try:
        address = exporter.stdout.readline().strip()
        shutil.copy("monitoring/alerts.yaml", home)
        config = home / "prometheus.yaml"
        config.write_text(Path("monitoring/prometheus.yaml").read_text().replace("127.0.0.1:9464", address))
        with running(config) as prometheus, ThreadPoolExecutor() as pool:
            start = time.time()
            run(root / "baseline", [BRIEF])
            eventually("it is scraped", lambda: len(prometheus.query("up == 1")) == 2)
            experiment = pool.submit(run, root / FOLDER, CASES)
            live = eventually(
                "a commit shows", lambda: "load_signature_wait" in (page := read(f"http://{address}/metrics")) and page
            )
            experiment.result()
            compare = ["quorumbench", "compare", root / "baseline", root / FOLDER, "--record"]
            # One repeat is too few to tell, and the comparison is recorded all the same.
            assert subprocess.run(compare, check=False).returncode == 3
            eventually("the night is scraped", lambda: prometheus.query("quorumbench_nightly_latest"))
            time.sleep(2)  # So that a step of a range query falls after that scrape.
            yield SimpleNamespace(
                prometheus=prometheus,
                folder=root / FOLDER,
                runs=json.loads((root / FOLDER / "results.json").read_text())["runs"],
                pages=[live, read(f"http://{address}/metrics/results")],
                span=(start, time.time()),
            )
    finally:
        exporter.kill()
        exporter.wait()
