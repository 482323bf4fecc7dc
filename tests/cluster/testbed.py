"""Takes the two clusters for a cloud. Terraform, AWS's client and the image builder are stand-ins that note their calls."""

import base64
import json
import os
from pathlib import Path

from cluster import call

# Not that of the other tests, so that `make install` takes over the CRDs that they have left.
NAMESPACE = "cloud"
REGIONS = {"hub": "us-east-1", "spoke": "ap-southeast-2"}
STAND_IN = """#!/bin/bash
echo "${0##*/} $*" >>FOLDER/calls
case "$*" in
*"output -json platform") cat FOLDER/output.json ;;
*" destroy") ls FOLDER/saved >FOLDER/saved-by-then; kubectl get pvc -A -o "jsonpath={..namespace}" >FOLDER/claims ;;
"eks update-kubeconfig"*) kubectl config use-context "${@: -1}" ;;
login*) cat ;;
esac
"""


def describe(place, node):
    authority = (Path(os.environ["NODES"]) / node / "ca.crt").read_bytes()
    return {
        "region": REGIONS[node],
        "name": node,
        "endpoint": f"https://10.244.{place}.1:6443",
        "certificateAuthority": base64.b64encode(authority).decode(),
        "cidr": f"10.244.{place}.0/24",
        "instanceType": "t3.medium",
        "maxValidators": 3,
        "systemInstanceType": "t3.medium",
        "systemNodes": 1,
        "natGateways": 0,
        "mtu": 1500,
    }


def prepare(folder):
    """Gives the environment and the variables for `make`."""
    role = {"quorumbench.io/role": "validator"}
    # The slow disk makes the estimate low, so that a run can cost more than it said. Nodes are next to free.
    nodes = {
        "nodeSelector": role,
        "tolerations": [],
        "onePerNode": False,
        "diskGiB": 0,
        "diskMiBPerSecond": 0.01,
        "usdPerHour": 1e-6,
    }
    output = {
        "name": "test",
        "hub": REGIONS["hub"],
        "registry": "registry.example/test",
        "identity": {"userPrefix": "quorumbench-hub:"},
        "validators": nodes,
        "clusters": [describe(place, node) for place, node in enumerate(REGIONS)],
    }
    (folder / "output.json").write_text(json.dumps(output))
    for name in ("terraform", "aws", "engine"):
        (folder / name).write_text(STAND_IN.replace("FOLDER", str(folder)))
        (folder / name).chmod(0o755)
    configs = ":".join(f"{os.environ['NODES']}/{node}/admin.conf" for node in REGIONS)
    (folder / "kubeconfig").write_text(call("env", f"KUBECONFIG={configs}", "kubectl", "config", "view", "--flatten"))
    for node in REGIONS:
        call(
            "kubectl",
            "--kubeconfig",
            folder / "kubeconfig",
            "--context",
            node,
            "label",
            "--overwrite",
            "node",
            node,
            *map("=".join, role.items()),
        )
    volume = folder / "volume"
    volume.mkdir()
    volume.chmod(0o777)
    spec = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(volume)}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": folder.name}, "spec": spec}
    call("kubectl", "apply", "-f", "-", stdin=json.dumps(claim))
    environment = {"KUBECONFIG": str(folder / "kubeconfig"), "PATH": f"{folder}:{os.environ['PATH']}"}
    files = [f"CLOUD={folder}/platform.json", f"SETTINGS={folder}/testbed.auto.tfvars", f"OUT={folder}/saved"]
    return environment, [
        f"NAMESPACE={NAMESPACE}",
        f"ENGINE={folder}/engine",
        "AUTOSCALER=off",
        "MONITORING=off",
        *files,
    ]
