"""Usage: bench_engines.py BINARY [STUDY…]. Runs experiments/engines, and prints the tables for docs/engines.md.

A study is the name of a manifest there. Results go to results/engines, and are resumed.
"""

import json
import shlex
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

Run = dict[str, Any]
Column = Callable[[list[Run]], str]
OUT = Path("results/engines")


def mean(read: Callable[[Run], float], runs: list[Run]) -> float:
    return statistics.mean(read(run) for run in runs)


def shown(read: Callable[[Run], float], digits: int = 0) -> Column:
    return lambda runs: f"{mean(read, runs):,.{digits}f}"


def median_ms(run: Run) -> float:
    return float(run["latencyMs"]["p50"])


def cpu_ms_per_round(run: Run) -> float:
    """Of one validator."""
    cores = run["cpuSeconds"] / run["windowSeconds"] / run["parameters"]["validators"]
    return float(cores * run["roundMs"])


def statuses(runs: list[Run]) -> str:
    crowded = ", on a saturated host" if any(run["hostSaturated"] for run in runs) else ""
    return " and ".join(sorted({run["status"] for run in runs})) + crowded


def busiest_adapter(runs: list[Run]) -> str:
    return f"{max(run['adapter']['busiestPercent'] for run in runs):.0f}%" if "adapter" in runs[0] else ""


MEDIAN = {"median (ms)": shown(median_ms, 1)}
P99 = {"p99 (ms)": shown(lambda run: run["latencyMs"]["p99"], 1)}
THROUGHPUT = {"committed (tx/s)": shown(lambda run: run["throughputTps"])}
CPU = {"CPU (cores)": shown(lambda run: run["cpuSeconds"] / run["windowSeconds"], 2)}
ADAPTER = {"busiest adapter": busiest_adapter}
STUDIES: dict[str, dict[str, Column]] = {
    "ranking": {**MEDIAN, **P99, **CPU, **ADAPTER},
    "faults": {
        "after the crash (ms)": shown(lambda run: run["faults"][0]["recoveryMs"]),
        "after the partition (ms)": shown(lambda run: run["faults"][1]["recoveryMs"]),
        "longest gap (ms)": shown(lambda run: run["longestGapMs"]),
        "heights compared": shown(lambda run: run["orderAudit"]["heights"]),
    },
    "schemes": {
        **MEDIAN,
        "CPU of a validator in a round (ms)": shown(cpu_ms_per_round, 2),
        "certificate (B)": shown(lambda run: run["certificateBytes"]),
    },
    "round-time": {"round (ms)": shown(lambda run: run["roundMs"], 1), **MEDIAN},
    "cometbft-peak": {**THROUGHPUT, **CPU, **ADAPTER},
    "adapter": {**THROUGHPUT, "median (ms)": shown(median_ms, 2), **P99, **ADAPTER},
}


def contender(study: str, spec: dict[str, Any]) -> str:
    if study == "adapter":
        return f"{spec['load']['rate']} tx/s"
    words = [spec.get("engine", {"name": "quorumbench"})["name"], *spec.get("settings", {}).values()]
    if "engine" not in spec:
        words.append(spec["protocol"]["name"])
    if study == "ranking":
        words.append(f"at {spec['load']['rate']} tx/s")
    if study == "schemes":
        words.append(spec["signatures"]["scheme"])
    return " ".join(words)


def measure(binary: str, study: str) -> list[Run]:
    command = [binary, "run", f"experiments/engines/{study}.yaml", "--out", str(OUT / study)]
    if (OUT / study).exists():
        command.append("--resume")
    if study == "adapter":
        command += ["--engine", "idle=" + shlex.join([binary, "adapt", "--", sys.executable, "tools/idle_engine.py"])]
    subprocess.run(command, stdout=sys.stderr, check=True)
    runs: list[Run] = json.loads((OUT / study / "results.json").read_text())["runs"]
    return runs


def print_table(study: str, runs: list[Run]) -> None:
    repeats = defaultdict(list)
    for run in runs:
        repeats[contender(study, run["parameters"])].append(run)
    columns = STUDIES[study]
    print(f"\n| {study} | status | {' | '.join(columns)} |\n{'|---' * (2 + len(columns))}|")
    for name, own in repeats.items():
        valid = [run for run in own if run["status"] in ("ok", "halted", "saturated")]
        figures = [column(valid) if valid else "" for column in columns.values()]
        print(f"| {name} | {statuses(own)} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    for chosen in sys.argv[2:] or STUDIES:
        print_table(chosen, measure(sys.argv[1], chosen))
