"""Published measurements beside their predictions, and the errors between them."""

import json
import math
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from results import ROOT, Json

STORE = ROOT / "docs/published"


@dataclass(frozen=True)
class Figures:
    latency_ms: float
    tps: float


@dataclass(frozen=True)
class Point:
    id: str
    study: str
    protocol: str
    validators: int
    faults: int
    offered_tps: int
    is_steady: bool
    measured: Figures
    predicted: Figures

    @property
    def error(self) -> float:
        return self.predicted.latency_ms / self.measured.latency_ms - 1


def save(points: list[Point]) -> None:
    STORE.mkdir(exist_ok=True)
    lines = ",\n".join(json.dumps(asdict(point), separators=(",", ":")) for point in points)
    (STORE / "predictions.json").write_text(f"[\n{lines}\n]\n")


def load() -> list[Point]:
    rows = json.loads((STORE / "predictions.json").read_text())
    return [Point(**row | {side: Figures(**row[side]) for side in ("measured", "predicted")}) for row in rows]


def steady(points: Iterable[Point]) -> list[Point]:
    return [point for point in points if point.is_steady]


def summarise(errors: Iterable[float]) -> Json:
    sizes = sorted(map(abs, errors))
    p90 = sizes[math.ceil(0.9 * len(sizes)) - 1]
    return {"rows": len(sizes), "median": round(statistics.median(sizes), 3), "p90": round(p90, 3)}


def collapses(points: list[Point], side: str) -> list[Point]:
    """Where latency was over twice the lowest of its study with as many faults, or a fifth of the load was left."""

    def has_collapsed(point: Point) -> bool:
        alike = [it for it in points if (it.study, it.faults) == (point.study, point.faults)]
        lowest = min(getattr(it, side).latency_ms or math.inf for it in alike)
        own: Figures = getattr(point, side)
        return bool(own.latency_ms > 2 * lowest or own.tps < 0.8 * point.offered_tps)

    return list(filter(has_collapsed, points))


def scheme_errors(points: list[Point]) -> list[float]:
    """The errors of BLS's latency over EdDSA's, where both are steady."""
    eddsa = {(it.validators, it.offered_tps): it for it in steady(points) if it.study == "eddsa"}
    pairs = [(it, eddsa.get((it.validators, it.offered_tps))) for it in steady(points) if it.study == "bls"]
    return [(1 + bls.error) / (1 + other.error) - 1 for bls, other in pairs if other]


def model_error(points: list[Point]) -> Json:
    """What reports say of the simulator, and what their verdicts allow for."""
    kinds: dict[tuple[str, bool], list[float]] = {}
    for point in steady(points):
        kinds.setdefault((point.protocol, point.faults > 0), []).append(point.error)
    measured, predicted = collapses(points, "measured"), collapses(points, "predicted")
    return {
        "all": summarise(point.error for point in steady(points)),
        "kinds": [
            {"protocol": protocol, "faults": faults, "errors": summarise(errors)}
            for (protocol, faults), errors in sorted(kinds.items())
        ],
        "schemes": summarise(scheme_errors(points)),
        "collapses": {"measured": len(measured), "predicted": sum(it in predicted for it in measured)},
    }
