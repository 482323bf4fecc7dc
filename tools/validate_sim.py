"""Runs experiments/simulator's two grids locally and simulated, and writes how far the two agree.

Usage: validate_sim.py BINARY. Exits with 1 when a figure is beyond its limit.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/simulator.md"
SENTENCE = ROOT / "crates/harness/report/src/validated.txt"
MARKER = "<!-- make validate-sim writes the rest -->"
LIMITS = {"crypto-bound": 0.25, "network-bound": 0.15}
# Settings that the cores bound follow the machine's drift, and so need more repeats.
REPEATS = {"network-bound": 2, "crypto-bound": 4}
CALIBRATIONS = 2
FIGURES: dict[str, Callable[[Json], float]] = {
    "throughput (tx/s)": lambda run: run["throughputTps"],
    "median latency (ms)": lambda run: run["latencyMs"]["p50"],
    "round (ms)": lambda run: run["roundMs"],
}


@dataclass
class Setting:
    """The repeats of one setting, measured and predicted."""

    local: list[Json]
    simulated: list[Json]

    def error(self, figure: str) -> float | None:
        if "latency" in figure and self.local[0]["status"] == "saturated":
            return None
        return mean(self.simulated, figure) / mean(self.local, figure) - 1

    def worst(self) -> float:
        return max(abs(error) for figure in FIGURES if (error := self.error(figure)) is not None)

    def statuses(self) -> list[str]:
        return sorted({run["status"] for run in self.local + self.simulated})

    def cell(self, figure: str) -> str:
        error = self.error(figure)
        difference = "lower bounds" if error is None else f"{error:+.1%}"
        return f"{mean(self.local, figure):,.0f} / {mean(self.simulated, figure):,.0f} ({difference})"


def mean(runs: list[Json], figure: str) -> float:
    return statistics.mean(map(FIGURES[figure], runs))


def run(binary: str, grid: str, seed: int, *arguments: str) -> Json:
    """The results of one repeat."""
    with tempfile.TemporaryDirectory(dir=ROOT, prefix=".validate-") as out:
        manifest = ROOT / "experiments/simulator" / f"{grid}.yaml"
        once = ["--set", "repeats=1", "--set", f"seed={seed}", *arguments]
        subprocess.run([binary, "run", manifest, "--out", out, *once], check=True, stdout=subprocess.DEVNULL)
        results: Json = json.loads(Path(out, "results.json").read_text())
    return results


def by_setting(repeats: list[Json]) -> list[list[Json]]:
    return [list(runs) for runs in zip(*(results["runs"] for results in repeats), strict=True)]


def describe(spec: Json) -> str:
    network, signatures = spec["network"], spec["signatures"]
    parts = [
        f"{spec['validators']} validators",
        " ".join([signatures["scheme"], *(word for word in signatures.values() if word in ("each", "g2"))]),
        network.get("rtt", network["profile"]) + (f" ± {network['jitter']}" if network["jitter"] != "0ms" else ""),
        network.get("bandwidth"),
        f"{spec['load']['rate']:,} tx/s",
        *(fault.get("bandwidth", fault["kind"]) for fault in spec["faults"]),
    ]
    return ", ".join(filter(None, parts))


def table(settings: list[Setting], free: list[Setting]) -> list[str]:
    head = ["setting", "status", *FIGURES, *(["worst with `free-crypto`"] if free else [])]
    rows = [[describe(it.local[0]["parameters"]), " / ".join(it.statuses()), *map(it.cell, FIGURES)] for it in settings]
    for row, setting in zip(rows, free, strict=False):
        row.append(f"{setting.worst():.0%}")
    return [f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]]


def main(binary: str) -> int:
    lines, reach, holds = [], [], True
    for grid, limit in LIMITS.items():
        measured, predicted = [], []
        for seed in range(REPEATS[grid]):
            measured.append(run(binary, grid, seed))
            machine = measured[0]["environment"]
            simulate = ["--backend", "sim", "--jobs", "1", "--set", f"simulation.sharedCores={machine['cores']}"]
            predicted += [run(binary, grid, seed, *simulate) for _ in range(CALIBRATIONS)]
        local, free = by_setting(measured), []
        settings = list(map(Setting, local, by_setting(predicted)))
        if grid == "crypto-bound":
            unpaid = run(binary, grid, 0, *simulate, "--set", "simulation.costs=free-crypto")
            free = list(map(Setting, local, by_setting([unpaid])))
        holds &= all(it.worst() <= limit and len(it.statuses()) == 1 for it in settings)
        holds &= all(it.worst() > limit for it in free)
        worst, sizes = max(map(Setting.worst, settings)), [runs[0]["parameters"]["validators"] for runs in local]
        reach.append(f"{worst:.0%} in {len(settings)} {grid} settings of {min(sizes)} to {max(sizes)} validators")
        lines += ["", f"`{grid}.yaml` on {machine['cores']} cores of an {machine['cpu']}:", "", *table(settings, free)]
    SENTENCE.write_text(
        f"In settings chosen to avoid that, Jolteon was off from local runs by up to {', and '.join(reach)}. "
        "Larger committees and other protocols were not checked.\n"
    )
    PAGE.write_text("\n".join([PAGE.read_text().split(MARKER)[0] + MARKER, *lines, ""]))
    print("\n".join(lines))
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
