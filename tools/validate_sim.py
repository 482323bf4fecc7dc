"""Runs the grids of experiments/simulator on real validators and simulated, and writes how far the two agree.

Usage: validate_sim.py BINARY local|tcp. Exits with 1 when a figure is beyond its limit.
"""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).parent.parent
GRIDS = ROOT / "experiments/simulator"
PAGE = ROOT / "docs/simulator.md"
SENTENCE = ROOT / "crates/harness/report/src/validated.txt"
LIMITS = {"crypto-bound": 0.25, "network-bound": 0.15}
# Settings that the cores bound follow the machine's drift, and so need more repeats.
REPEATS = {"network-bound": 2, "crypto-bound": 4}
CALIBRATIONS = 2
TCP_LIMIT = 0.15
# Losses are random, so both sides are means. The real runs mostly wait, and go side by side.
TCP_REPEATS = {"lossless": 2, "lossy": 6}
TCP_SIMULATIONS = 20
TCP_RUNS_AT_ONCE = 6
THROUGHPUT = "throughput (tx/s)"
LATENCY = "median latency (ms)"
FIGURES: dict[str, Callable[[Json], float]] = {
    THROUGHPUT: lambda run: run["throughputTps"],
    LATENCY: lambda run: run["latencyMs"]["p50"],
    "round (ms)": lambda run: run["roundMs"],
}


@dataclass
class Setting:
    """The repeats of one setting, measured and predicted."""

    real: list[Json]
    simulated: list[Json]
    figures: tuple[str, ...] = tuple(FIGURES)

    def error(self, figure: str) -> float | None:
        if figure == LATENCY and all(run["status"] == "saturated" for run in self.real):
            return None
        return mean(self.simulated, figure) / mean(self.real, figure) - 1

    def worst(self) -> float:
        return max(abs(error) for figure in self.figures if (error := self.error(figure)) is not None)

    def statuses(self) -> list[str]:
        return sorted({run["status"] for run in self.real + self.simulated})

    def holds(self, limit: float) -> bool:
        return self.worst() <= limit and len(self.statuses()) == 1

    def cell(self, figure: str) -> str:
        error = self.error(figure)
        if error is None:
            return "unbounded"
        return f"{mean(self.real, figure):,.0f} / {mean(self.simulated, figure):,.0f} ({error:+.1%})"


def mean(runs: list[Json], figure: str) -> float:
    return statistics.mean(map(FIGURES[figure], runs))


def run(binary: str, manifest: Path | Json, *arguments: str) -> Json:
    """The results of a manifest's file, or of a spec."""
    with tempfile.TemporaryDirectory(dir=ROOT, prefix=".validate-") as folder:
        if isinstance(manifest, dict):
            header = {"apiVersion": "quorumbench.io/v1alpha1", "kind": "Experiment", "metadata": {"name": "setting"}}
            text = json.dumps(header | {"spec": manifest})
            manifest = Path(folder, "setting.yaml")
            manifest.write_text(text)
        out = Path(folder, "out")
        # A cached calibration would not follow the machine's drift.
        fresh_cache = os.environ | {"XDG_CACHE_HOME": folder}
        command = [binary, "run", str(manifest), "--out", str(out), *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=fresh_cache)
        results: Json = json.loads((out / "results.json").read_text())
    return results


def by_setting(*repeats: Json) -> list[list[Json]]:
    groups: dict[str, list[Json]] = {}
    for results in repeats:
        for it in results["runs"]:
            groups.setdefault(json.dumps(it["parameters"] | {"seed": 0}), []).append(it)
    return list(groups.values())


def describe(spec: Json) -> str:
    network = spec["network"]
    signatures = spec["signatures"]
    protocol = spec["protocol"]
    parts = [
        f"{spec['validators']} {protocol['name']}",
        " ".join([signatures["scheme"], *(word for word in signatures.values() if word in ("each", "g2"))]),
        network.get("rtt", network["profile"]) + (f" ± {network['jitter']}" if network["jitter"] != "0ms" else ""),
        network.get("loss") and f"{network['loss']} loss",
        network.get("bandwidth"),
        not spec["transport"]["noDelay"] and "Nagle",
        f"{spec['load']['rate']:,} tx/s",
        protocol["batchDelay"] != "50ms" and f"batches of {protocol['batchDelay']}",
        *(fault.get("bandwidth", fault["kind"]) for fault in spec["faults"]),
    ]
    return ", ".join(filter(None, parts))


def table(settings: list[Setting], control: str = "", controls: list[Setting] | None = None) -> list[str]:
    """`controls` are the same real runs against a model that lacks something, which `control` names."""
    head = ["setting", "status", *settings[0].figures]
    rows = [
        [describe(it.real[0]["parameters"]), " / ".join(it.statuses()), *map(it.cell, it.figures)] for it in settings
    ]
    if controls:
        head.append(f"worst {control}")
        for row, setting in zip(rows, controls, strict=True):
            row.append(f"{setting.worst():.0%}")
    return [f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]]


def write(target: str, lines: list[str]) -> None:
    start = f"<!-- make {target} writes from here -->"
    end = "<!-- to here -->"
    section = re.compile(f"{start}.*?{end}", re.DOTALL)
    PAGE.write_text(section.sub(lambda _: "\n".join([start, *lines, "", end]), PAGE.read_text()))
    print("\n".join(lines))


def check_local(binary: str) -> bool:
    lines = []
    reach = []
    holds = True
    for grid, limit in LIMITS.items():
        manifest = GRIDS / f"{grid}.yaml"
        measured = []
        predicted = []
        for seed in range(REPEATS[grid]):
            once = ["--set", "repeats=1", "--set", f"seed={seed}"]
            measured.append(run(binary, manifest, *once))
            machine = measured[0]["environment"]
            simulate = [*once, "--backend", "sim", "--jobs", "1", "--set", f"simulation.sharedCores={machine['cores']}"]
            predicted += [run(binary, manifest, *simulate) for _ in range(CALIBRATIONS)]
        real = by_setting(*measured)
        settings = list(map(Setting, real, by_setting(*predicted)))
        free = []
        if grid == "crypto-bound":
            unpaid = run(binary, manifest, *simulate, "--set", "simulation.costs=free-crypto")
            free = list(map(Setting, real, by_setting(unpaid)))
        holds &= all(it.holds(limit) for it in settings) and all(it.worst() > limit for it in free)
        worst = max(map(Setting.worst, settings))
        sizes = [runs[0]["parameters"]["validators"] for runs in real]
        reach.append(f"{worst:.0%} in {len(settings)} {grid} settings of {min(sizes)} to {max(sizes)} validators")
        title = f"`{grid}.yaml` on {machine['cores']} cores of an {machine['cpu']}:"
        lines += ["", title, "", *table(settings, "with `free-crypto`", free)]
    SENTENCE.write_text(f"It was off from local runs by up to {', and '.join(reach)}.\n")
    write("validate-sim", lines)
    return holds


def without_tcp(spec: Json) -> Json:
    return spec | {"network": spec["network"] | {"emulator": "builtin", "loss": None}, "transport": {}}


def check_tcp(binary: str) -> bool:
    figures = (THROUGHPUT, LATENCY)
    simulate = ["--backend", "sim", "--set", f"repeats={TCP_SIMULATIONS}"]
    predicted = by_setting(run(binary, GRIDS / "tcp.yaml", *simulate))
    specs = [runs[0]["parameters"] for runs in predicted]

    def measure(spec: Json) -> list[Json]:
        repeats = TCP_REPEATS["lossy" if spec["network"].get("loss") else "lossless"]
        runs: list[Json] = run(binary, spec, "--set", f"repeats={repeats}")["runs"]
        return runs

    with ThreadPoolExecutor(TCP_RUNS_AT_ONCE) as pool:
        measured = list(pool.map(measure, specs))
    settings = [Setting(real, simulated, figures) for real, simulated in zip(measured, predicted, strict=True)]
    ideal = [run(binary, without_tcp(spec), "--backend", "sim", "--set", "repeats=1")["runs"] for spec in specs]
    controls = [Setting(real, simulated, figures) for real, simulated in zip(measured, ideal, strict=True)]
    kernel = ".".join(platform.release().split(".")[:2])
    write("validate-tcp", ["", f"On Linux {kernel}:", "", *table(settings, "without the model", controls)])
    return all(it.holds(TCP_LIMIT) for it in settings) and not all(it.holds(TCP_LIMIT) for it in controls)


if __name__ == "__main__":
    check = {"local": check_local, "tcp": check_tcp}[sys.argv[2]]
    sys.exit(0 if check(sys.argv[1]) else 1)
