"""Local runs of other engines, as a user would start them."""

import json
import subprocess

# One after the other, and each within f.
CRASH_AND_PARTITION = [
    {"kind": "crash", "ids": [3], "at": "2s", "for": "2s"},
    {"kind": "partition", "ids": [0], "at": "12s", "for": "2s"},
]


def command(folder, *flags, **spec):
    header = {"apiVersion": "quorumbench.io/v1alpha1", "kind": "Experiment", "metadata": {"name": "engines"}}
    short = {"warmup": "1s", "duration": "3s", "repeats": 1, "load": {"rate": 200}}
    (folder / "m.yaml").write_text(json.dumps({**header, "spec": short | spec}))
    return ["quorumbench", "run", folder / "m.yaml", "--out", folder / "out", *flags]


def run(folder, *flags, status=0, **spec):
    """What it printed."""
    done = subprocess.run(command(folder, *flags, **spec), capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def results(folder):
    return json.loads((folder / "out/results.json").read_text())["runs"]


def assert_recovered_with_one_order(run):
    assert run["status"] in ("ok", "halted"), run["reason"]
    assert all(fault["recoveryMs"] is not None for fault in run["faults"]), run["faults"]
    assert run["transactions"]["pending"] == 0 and run["transactions"]["unreachable"] > 0, run["transactions"]
    assert run["orderAudit"]["validators"] == 4 and run["orderAudit"]["heights"] > 5, run["orderAudit"]
