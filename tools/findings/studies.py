"""The runs behind docs/findings.md, and their stored results."""

import json
import shlex
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).parent.parent.parent
STORE = ROOT / "docs/findings"


@dataclass(frozen=True)
class Study:
    """A manifest in experiments/, with the settings that make it fit two cores."""

    manifest: str
    backend: str
    settings: str = ""


ONCE = "repeats=1"
SHORT = "warmup=1s duration=6s repeats=2"
STUDIES = {
    "latency": Study("eddsa-vs-bls/latency", "sim"),
    "capacity": Study(
        "eddsa-vs-bls/capacity",
        "sim",
        f"{ONCE} duration=20s load.rate=80k simulation.costs=slow-bls matrix.validators=[40,60,80]",
    ),
    "key-aggregation": Study("eddsa-vs-bls/key-aggregation", "sim", f"{ONCE} validators=100"),
    "moonshot": Study("which-signature-scheme/moonshot", "sim", f"{ONCE} validators=300 duration=6s"),
    "threshold": Study("which-signature-scheme/threshold", "sim", f"{ONCE} validators=100"),
    "line-rate": Study("jumbo/line-rate", "sim", ONCE),
    "authenticators": Study(
        "jumbo/authenticators", "sim", f"{ONCE} warmup=5s duration=12s 'matrix.validators=[16, 128]'"
    ),
    "global": Study("jumbo/global", "sim", f"{ONCE} validators=64 load.rate=40k duration=30s"),
    "bad-signatures": Study("jumbo/bad-signatures", "sim", f"{ONCE} validators=64 duration=40s"),
    "flood": Study("jumbo/flood", "sim", ONCE),
    "loss": Study("transport-protocols/loss", "local", SHORT),
    "timeouts": Study("transport-protocols/timeouts", "local", SHORT),
    "secure-channels": Study("transport-protocols/secure-channels", "local", f"{SHORT} validators=16"),
    "saturation": Study(
        "transport-protocols/saturation", "local", f"{SHORT} load.transactionSize=8B protocol.batchTransactions=25"
    ),
}


def results_file(name: str) -> Path:
    return STORE / name / "results.json"


def run(binary: str, name: str) -> None:
    study = STUDIES[name]
    settings = [word for setting in shlex.split(study.settings) for word in ("--set", setting)]
    with tempfile.TemporaryDirectory() as out:
        command = [binary, "run", f"experiments/{study.manifest}.yaml", "--backend", study.backend, "--out", out]
        subprocess.run([*command, *settings], check=True, cwd=ROOT, stdout=subprocess.DEVNULL)
        store(name, json.loads(Path(out, "results.json").read_text()))


def store(name: str, results: Json) -> None:
    results_file(name).parent.mkdir(parents=True, exist_ok=True)
    results_file(name).write_text(json.dumps(results, separators=(",", ":")) + "\n")


@cache
def stored(name: str) -> Json:
    results: Json = json.loads(results_file(name).read_text())
    return results


def at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if value else None
    return value


@dataclass(frozen=True)
class Runs:
    """Some of a study's runs. Figures are means over them."""

    runs: list[Json]

    @classmethod
    def of(cls, name: str) -> "Runs":
        return cls(stored(name)["runs"])

    def where(self, path: str, value: object) -> "Runs":
        return Runs([run for run in self.runs if at(run["parameters"], path) == value])

    def values(self, path: str) -> list[Any]:
        return list(dict.fromkeys(at(run["parameters"], path) for run in self.runs))

    def mean(self, figure: str | Callable[[Json], float]) -> float:
        return float(statistics.mean(at(run, figure) if isinstance(figure, str) else figure(run) for run in self.runs))

    @property
    def tps(self) -> float:
        return self.mean("throughputTps")

    @property
    def median(self) -> float:
        return self.mean("latencyMs.p50")

    @property
    def is_ok(self) -> bool:
        return all(run["status"] == "ok" for run in self.runs)
