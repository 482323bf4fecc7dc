"""What the tests of a cloud need around the two clusters: one kubeconfig, a volume and an object store."""

import base64
import json
import os
import subprocess
import urllib.error
from contextlib import contextmanager
from pathlib import Path

from cluster import call, until
from prometheus import read

# Not that of the other tests, so that `make install` takes over the CRDs that they have left.
NAMESPACE = "cloud"
REGIONS = {"hub": "us-east-1", "spoke": "ap-southeast-2"}
ROLE = {"quorumbench.io/role": "validator"}
STORE = f"{os.environ.get('HUB_ADDRESS')}:9000"
BUCKET = {"name": "kept", "folder": "results/test", "endpoint": f"http://{STORE}", "secret": "store"}
KEYS = {"accessKey": "tester", "secretKey": "not-a-secret"}


def terraform_output():
    def describe(place, node):
        authority = (Path(os.environ["NODES"]) / node / "ca.crt").read_bytes()
        return {
            "context": f"quorumbench-{REGIONS[node]}",
            "site": REGIONS[node],
            "endpoint": f"https://10.244.{place}.1:6443",
            "certificateAuthority": base64.b64encode(authority).decode(),
            "cidr": f"10.244.{place}.0/24",
            "maxValidators": 4,
            "mtu": 1500,
            "prices": {"nodeUsdPerHour": 1e-6},
            "eks": {
                "version": "1.34",
                "instanceType": "t3.medium",
                "systemInstanceType": "t3.medium",
                "natGateways": 0,
            },
        }

    return {
        "registry": "registry.example/test",
        "userPrefix": "quorumbench-hub:",
        "bucket": BUCKET,
        # The slow disk makes the estimate low, so that a run can cost more than it said. Nodes are next to free.
        "validators": {"nodeSelector": ROLE, "diskGiB": 0, "diskMiBPerSecond": 0.01},
        "clusters": [describe(place, node) for place, node in enumerate(REGIONS)],
    }


def merge_kubeconfigs(file):
    configs = ":".join(f"{os.environ['NODES']}/{node}/admin.conf" for node in REGIONS)
    file.write_text(call("env", f"KUBECONFIG={configs}", "kubectl", "config", "view", "--flatten"))
    return str(file)


def prepare(volume):
    for node in REGIONS:
        call("kubectl", "--context", node, "label", "--overwrite", "node", node, *map("=".join, ROLE.items()))
    volume.mkdir()
    volume.chmod(0o777)
    spec = {
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": str(volume)},
        "claimRef": {"namespace": NAMESPACE, "name": "quorumbench-results"},
    }
    objects = [
        {"kind": "PersistentVolume", "metadata": {"name": volume.parent.name}, "spec": spec},
        {"kind": "Namespace", "metadata": {"name": NAMESPACE}},
        {"kind": "Secret", "metadata": {"name": BUCKET["secret"], "namespace": NAMESPACE}, "stringData": KEYS},
    ]
    for it in objects:
        call("kubectl", "--context", "hub", "apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", **it}))


@contextmanager
def object_store(folder):
    """MinIO. Gives a function that lists the bucket's keys."""
    bucket = folder / BUCKET["name"]
    bucket.mkdir(parents=True)
    keys = {"MINIO_ROOT_USER": KEYS["accessKey"], "MINIO_ROOT_PASSWORD": KEYS["secretKey"]}
    quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}

    def is_ready():
        try:
            return read(f"http://{STORE}/minio/health/cluster") == ""
        except urllib.error.URLError:
            return False

    with subprocess.Popen(
        ["minio", "server", "--quiet", "--address", STORE, folder], env=os.environ | keys | quiet
    ) as it:
        try:
            until("the store answers", is_ready)
            yield lambda: {str(meta.parent.relative_to(bucket)) for meta in bucket.rglob("xl.meta")}
        finally:
            it.kill()
