"""Times the simulator on one core, in turn with another binary if one is given.

Usage: bench_sim.py BINARY [OTHER]. Each binary calibrates first, and that is not timed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MANIFEST = Path(__file__).parent.parent / "experiments/simulator/large-committees.yaml"


@dataclass(frozen=True)
class Case:
    validators: int
    batch_delay: str
    duration: str
    turns: int
    is_compared: bool


CASES = [Case(256, "50ms", "10s", 5, True), Case(1000, "200ms", "20s", 1, False)]


@dataclass(frozen=True)
class Timing:
    seconds: float
    most_mib: float
    # The warm-up, the window, and the drain or extension that the run needed.
    simulated_seconds: float


def simulate(binary: str, case: Case, out: Path, *arguments: str) -> Timing:
    setting = {"validators": case.validators, "protocol": {"batchDelay": case.batch_delay}}
    command = [binary, "run", str(MANIFEST), "--backend", "sim", "--jobs", "1", "--out", str(out)]
    command += ["--set", f"cases={json.dumps([setting])}", *arguments]
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{binary} failed")
    seconds = time.monotonic() - start
    (series,) = out.glob("runs/*/series.json")
    return Timing(seconds, usage.ru_maxrss / 1024, json.loads(series.read_text())["load"][-1]["seconds"])


def main(binaries: list[str]) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for case in CASES:
        contenders = binaries if case.is_compared else binaries[:1]
        timings: list[list[Timing]] = [[] for _ in contenders]
        with tempfile.TemporaryDirectory() as folder:
            for number, binary in enumerate(contenders):
                idle = ["--set", "load.rate=1", "--set", "warmup=0s", "--set", "duration=1s"]
                simulate(binary, case, Path(folder, str(number)), *idle)
            for turn in range(case.turns):
                for number, binary in enumerate(contenders):
                    costs = f"simulation.costs={folder}/{number}/costs.json"
                    # A run may need an extension or not, so each turn has a seed of its own.
                    timed = ["--set", costs, "--set", f"duration={case.duration}", "--set", f"seed={turn}"]
                    timings[number].append(simulate(binary, case, Path(folder, f"{number}-{turn}"), *timed))
        print(f"{case.duration} of {case.validators} validators with batchDelay {case.batch_delay}:")
        medians = [statistics.median(it.seconds for it in turns) for turns in timings]
        for binary, turns, median in zip(contenders, timings, medians, strict=True):
            each = ", ".join(f"{it.seconds:.1f}" for it in turns)
            print(f"  {binary}: {median:.1f} s ({each}), {max(it.most_mib for it in turns):,.0f} MiB")
            simulated = ", ".join(f"{it.simulated_seconds:.0f}" for it in turns)
            print(f"    seconds simulated: {simulated}")
        if len(medians) == 2:
            print(f"  the first is {medians[1] / medians[0]:.2f} times as fast")


if __name__ == "__main__":
    main(sys.argv[1:])
