"""The runs behind docs/findings.md, and their stored results."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from results import ROOT, Json, Runs, carry_out

STORE = ROOT / "docs/findings"
REPEATS = 5


@dataclass(frozen=True)
class Study:
    """A manifest in experiments/, with the settings that make it fit two cores."""

    manifest: str
    backend: str
    settings: list[str]


def simulated(manifest: str, *settings: str) -> Study:
    return Study(manifest, "sim", list(settings))


def local(manifest: str, *settings: str) -> Study:
    return Study(f"transport-protocols/{manifest}", "local", ["warmup=2s", "duration=15s", *settings])


def cases(*each: str) -> str:
    return f"cases=[{', '.join(each)}]"


def overloaded(warmup: int, timeout: int) -> list[str]:
    """Times in seconds. An overloaded run is measured for three timeouts, so a longer window would only add time."""
    return [f"warmup={warmup}s", f"protocol.timeout={timeout}s", f"duration={timeout}s"]


def at_256_on_100_mbit(case: str, *settings: str) -> Study:
    return simulated("jumbo/global", "validators=256", "load.rate=60k", cases(case), *settings)


SHORT = ["warmup=4s", "duration=10s"]
CURVES = ["matrix.validators=[4, 20, 40, 60, 80]", "matrix.load.rate=[10k, 30k, 50k, 70k, 90k]"]
OUR_BLS = "simulation: {costs: calibrated}"
OPTIMISTIC = "signatures: {group: g1, verify: optimistic}"
JUMBO = "{protocol: {name: jumbo}, signatures: {scheme: bls-multi}}"
DUMBO_NG = "{protocol: {name: dumbo-ng}, signatures: {scheme: ecdsa}}"
FIN = "{protocol: {name: fin}}"
FIN_NG = "{protocol: {name: fin-ng}}"
TUSK = "{protocol: {name: tusk}}"

# The cheapest come first.
STUDIES = {
    "key-aggregation": simulated("eddsa-vs-bls/key-aggregation", "validators=100", "duration=2s"),
    "flood": simulated("jumbo/flood"),
    "better-design": simulated(
        "published/bls",
        "validators=80",
        *SHORT,
        cases(
            "{name: as published}",
            f"{{name: blst, {OUR_BLS}}}",
            f"{{name: optimistic, {OUR_BLS}, {OPTIMISTIC}}}",
            f"{{name: no delay, {OUR_BLS}, {OPTIMISTIC}, transport: {{noDelay: true}}}}",
        ),
    ),
    "threshold": simulated("which-signature-scheme/threshold", "validators=100", "duration=3s"),
    "authenticators": simulated("jumbo/authenticators", "warmup=6s", "duration=15s", "matrix.validators=[16, 64]"),
    "search-check": simulated("jumbo/line-rate", "validators=16", "matrix.load.rate=[search, 320k]"),
    "latency": simulated("eddsa-vs-bls/latency"),
    "eddsa": simulated("published/eddsa", *SHORT, *CURVES),
    "bls": simulated("published/bls", *SHORT, *CURVES),
    "timeouts": local("timeouts", "network.loss=1%"),
    "saturation": local(
        "saturation",
        "load.transactionSize=8B",
        "protocol.batchTransactions=25",
        "matrix.load.outstanding=[11200, 44800]",
    ),
    "secure-channels": local(
        "secure-channels",
        "validators=16",
        "matrix.transport=[{name: tcp, secure: false}, {name: tcp, secure: true}, {name: udp, secure: true}]",
    ),
    "global-64": simulated(
        "jumbo/global", "validators=64", "load.rate=60k", "warmup=30s", cases(JUMBO, FIN_NG, DUMBO_NG, FIN, TUSK)
    ),
    "moonshot": simulated("which-signature-scheme/moonshot", "validators=300", "warmup=2s", "duration=2s"),
    "crossover": simulated("eddsa-vs-bls/crossover"),
    "line-rate": simulated("jumbo/line-rate", "load.rate=300k", *overloaded(warmup=15, timeout=10)),
    "loss": local("loss", "matrix.network.loss=[0.25%, 1%, 2%, 4%]"),
    "crashes": simulated(
        "jumbo/line-rate",
        "network.profile=regional",
        *overloaded(warmup=8, timeout=8),
        # A third of the second load is due at validators that are down.
        cases(
            "{name: healthy, load: {rate: 600k}}",
            "{name: crashed, load: {rate: 900k}, faults: [{kind: crash, validators: f}]}",
        ),
    ),
    "bad-signatures": simulated("jumbo/bad-signatures"),
    # On 100 Mbit, a full batch takes 20 s to reach 255 peers, and a timeout must outlast a decision.
    "jumbo-256": at_256_on_100_mbit(JUMBO, *overloaded(warmup=80, timeout=60)),
    "dumbo-ng-256": at_256_on_100_mbit(DUMBO_NG, *overloaded(warmup=200, timeout=240)),
    # Each simulated second of FIN takes about seven, so its window is short. Its rate covers three timeouts all the same.
    "fin-256": at_256_on_100_mbit(FIN, "warmup=60s", "protocol.timeout=90s", "duration=10s"),
}


def results_file(name: str) -> Path:
    return STORE / name / "results.json"


def run(binary: Path, name: str) -> None:
    study = STUDIES[name]
    results = carry_out(binary, study.manifest, [f"repeats={REPEATS}", *study.settings], ["--backend", study.backend])
    # The rows of single validators would be nearly all of the file.
    for each in results["runs"]:
        each["validators"] = None
    results_file(name).parent.mkdir(parents=True, exist_ok=True)
    results_file(name).write_text(json.dumps(results, separators=(",", ":")) + "\n")
    stored.cache_clear()


@cache
def stored(name: str) -> Json:
    results: Json = json.loads(results_file(name).read_text())
    return results


def has_run(*names: str) -> bool:
    """Whether each study has stored results with enough repeats."""
    return all(results_file(name).exists() and min(runs_of(name).values("repeats")) >= REPEATS for name in names)


def runs_of(name: str) -> Runs:
    return Runs(stored(name)["runs"])
