"""Runs manifests so that they can be resumed, and reads figures from their results."""

import hashlib
import json
import math
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from intervals import Interval

Json = dict[str, Any]
# A dotted path into a run, or a function of it.
Figure = str | Callable[[Json], float]

ROOT = Path(__file__).parent.parent.parent
WORK = ROOT / "results/studies"
MODEL_ERROR = ROOT / "crates/harness/report/src/model_error.json"
TPS, MEAN = "throughputTps", "latencyMs.mean"


def carry_out(binary: Path, manifest: str, settings: Sequence[str], options: Sequence[str]) -> Json:
    """Gives the results of a manifest in experiments/. Runs that the same program has finished are kept."""
    path = ROOT / f"experiments/{manifest}.yaml"
    arguments = [word for setting in settings for word in ("--set", setting)] + list(options)
    inputs = hashlib.sha256(binary.read_bytes() + path.read_bytes() + repr(arguments).encode())
    out = WORK / f"{path.stem}-{inputs.hexdigest()[:12]}"
    resume = ["--resume"] if (out / "results.json").exists() else []
    command = [str(binary), "run", str(path), "--out", str(out), *resume, *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    results: Json = json.loads((out / "results.json").read_text())
    return results


def at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if value else None
    return value


def read(run: Json, figure: Figure) -> float:
    """A figure that the run lacks is 0, such as the latency where nothing committed."""
    return float((at(run, figure) or 0) if isinstance(figure, str) else figure(run))


@dataclass(frozen=True)
class Runs:
    """Some of a study's runs."""

    runs: list[Json]

    def where(self, path: str, value: object) -> "Runs":
        return Runs([run for run in self.runs if at(run["parameters"], path) == value])

    def values(self, path: str) -> list[Any]:
        return list(dict.fromkeys(at(run["parameters"], path) for run in self.runs))

    def by_repeat(self, figure: Figure) -> list[float]:
        """Fails unless these are the repeats of one setting."""
        values = {run["repeat"]: read(run, figure) for run in self.runs}
        if not values or len(values) != len(self.runs):
            raise ValueError(f"{len(self.runs)} runs are not the repeats of one setting")
        return [values[repeat] for repeat in sorted(values)]

    def mean(self, figure: Figure) -> float:
        return statistics.mean(self.by_repeat(figure))

    def interval(self, figure: Figure) -> Interval:
        return Interval.of(self.by_repeat(figure))

    @property
    def is_ok(self) -> bool:
        return all(run["status"] == "ok" for run in self.runs)

    @property
    def measured_the_host(self) -> bool:
        return any(run["hostSaturated"] for run in self.runs)


def ratio(figure: Figure, runs: Runs, baseline: Runs) -> Interval:
    """Repeat by repeat, since repeats of one number had the same leaders."""
    pairs = list(zip(runs.by_repeat(figure), baseline.by_repeat(figure), strict=True))
    if any(base == 0 for _, base in pairs):
        return Interval(math.nan, 0.0, math.inf)
    interval = Interval.of([value / base for value, base in pairs])

    # A run that filled the host's cores shows only a floor of throughput, and a ceiling of latency.
    is_floor, is_ceiling = runs.measured_the_host, baseline.measured_the_host
    if figure != TPS:
        is_floor, is_ceiling = is_ceiling, is_floor
    interval = unbounded(interval, "it measured the host's cores", is_floor, is_ceiling)
    if figure == MEAN:
        interval = unbounded(interval, "a committee did not keep up", not runs.is_ok, not baseline.is_ok)
    return interval


def unbounded(interval: Interval, doubt: str, is_floor: bool, is_ceiling: bool) -> Interval:
    if not (is_floor or is_ceiling):
        return interval
    return interval.doubted(doubt, below=math.inf if is_ceiling else 0, above=math.inf if is_floor else 0)


def scheme_error() -> float:
    """How far the simulator's ratio of two schemes' latencies was from the published one."""
    return float(json.loads(MODEL_ERROR.read_text())["schemes"]["p90"])


def simulated_latency_ratio(runs: Runs, baseline: Runs) -> Interval:
    interval = ratio(MEAN, runs, baseline)
    error = scheme_error() * interval.mean
    return interval.doubted(interval.doubt or "it is within the model's error of the limit", error, error)
