"""Simulates other people's cloud measurements, and prints each beside its prediction.

Usage: published.py BINARY [steady] [STUDY...] [OPTION...]. Options go to `quorumbench run`. With all rows, it also
writes docs/published.md, its plot, and the errors that reports quote. It goes on where an earlier call stopped.
"""

import csv
import itertools
import json
import os
import statistics
import sys
from pathlib import Path

import plots
import points
from pages import fill, table
from points import Figures, Point
from results import MEAN, MODEL_ERROR, ROOT, TPS, Json, Runs, carry_out

Row = dict[str, str]

PAGE = ROOT / "docs/published.md"
STUDIES = ["eddsa", "bls", "hs2", "tusk", "bullshark", "ab-bullshark", "mysticeti-eu-us", "mysticeti-global"]
# The simulator must keep to these over the steady rows.
MOST_MEDIAN, MOST_P90 = 0.15, 0.30


def read_rows() -> list[Row]:
    path = Path(os.environ.get("QUORUMBENCH_TEST_DATA", ""), "published/points.csv")
    if not path.exists():
        sys.exit("QUORUMBENCH_TEST_DATA must name a folder with published/points.csv; see docs/published.md")
    with path.open() as file:
        return list(csv.DictReader(file))


def case(row: Row) -> Json:
    validators, faults = int(row["validators"]), int(row["faults"])
    # Mysticeti's harness kills its first hosts, and the others never start their last.
    dead = range(faults) if row["protocol"] == "mysticeti" else range(validators - faults, validators)
    return {
        "name": row["id"],
        "validators": validators,
        # Their offer is what went to live validators.
        "load": {"rate": round(int(row["offered_tps"]) * validators / (validators - faults))},
        "faults": [{"kind": "crash", "ids": list(dead)}] if faults else [],
        # The other rows only have to show whether the committee gives way.
        **({} if row["steady"] == "yes" else {"repeats": 1, "duration": "30s"}),
    }


def predict(binary: Path, study: str, rows: list[Row], options: list[str]) -> list[Point]:
    settings = [f"cases={json.dumps(list(map(case, rows)))}"]
    runs = Runs(carry_out(binary, f"published/{study}", settings, ["--backend", "sim", *options])["runs"])

    def point(row: Row) -> Point:
        own = runs.where("name", row["id"])
        latency = MEAN if row["protocol"] == "mysticeti" else "firstCommitLatencyMs"
        return Point(
            id=row["id"],
            study=study,
            protocol=row["protocol"],
            validators=int(row["validators"]),
            faults=int(row["faults"]),
            offered_tps=int(row["offered_tps"]),
            is_steady=row["steady"] == "yes",
            measured=Figures(int(row["e2e_latency_ms"]), int(row["throughput_tps"])),
            predicted=Figures(round(own.mean(latency)), round(own.mean(TPS))),
        )

    return list(map(point, rows))


def print_rows(rows: list[Row], predicted: list[Point]) -> None:
    by_id = {point.id: point for point in predicted}
    print(f"{'row':36}{'steady':8}{'ms':>8}{'predicted':>11}{'error':>8}{'tx/s':>10}{'predicted':>11}")
    for row in rows:
        line = f"{row['id']:36}{row['steady']:8}{int(row['e2e_latency_ms']):8,}"
        point = by_id.get(row["id"])
        if point and point.predicted.latency_ms == 0:
            print(f"{line}  no commit in the simulated window")
        elif point:
            ours = point.predicted
            print(f"{line}{ours.latency_ms:11,}{point.error:+8.0%}{point.measured.tps:10,}{ours.tps:11,}")
        else:
            print(f"{line}  no manifest: its validator has no batch timer")


def headline(predicted: list[Point]) -> str:
    errors = [abs(point.error) for point in points.steady(predicted)]
    within = sum(error <= MOST_P90 for error in errors)
    return (
        f"Over the {len(errors)} steady rows, the median error of latency is {statistics.median(errors):.1%}, "
        f"and {within} are within {MOST_P90:.0%}."
    )


def page(predicted: list[Point]) -> str:
    measured, ours = points.collapses(predicted, "measured"), points.collapses(predicted, "predicted")

    def study_row(study: str) -> list[str]:
        errors = [point.error for point in points.steady(predicted) if point.study == study]
        collapsed = [point for point in measured if point.study == study]
        return [
            f"[{study}](../experiments/published/{study}.yaml)",
            str(len(errors)),
            f"{statistics.median(errors):+.0%}",
            f"{min(errors):+.0%} to {max(errors):+.0%}",
            f"{sum(point in ours for point in collapsed)} of {len(collapsed)}" if collapsed else "",
        ]

    def miss(point: Point) -> list[str]:
        figures = (f"{side.latency_ms:,}" for side in (point.measured, point.predicted))
        return [f"`{point.id}`", *figures, f"{point.error:+.0%}"]

    worst = sorted(points.steady(predicted), key=lambda point: -abs(point.error))[:8]
    return fill(
        "published.md",
        headline=headline(predicted),
        studies=table(
            [["study", "steady rows", "median error", "range", "collapses predicted"], *map(study_row, STUDIES)]
        ),
        collapses=len(measured),
        missed=sum(point not in ours for point in measured),
        false_alarms=sum(point not in measured for point in ours),
        worst=table([["row", "measured (ms)", "predicted (ms)", "error"], *map(miss, worst)]),
    )


def write(predicted: list[Point]) -> None:
    points.save(predicted)
    PAGE.write_text(page(predicted))
    plots.draw_predictions(predicted)
    MODEL_ERROR.write_text(json.dumps(points.model_error(predicted), indent=2) + "\n")


def main(binary: str, arguments: list[str]) -> int:
    names = list(itertools.takewhile(lambda word: not word.startswith("-"), arguments))
    if unknown := set(names) - {"steady", *STUDIES}:
        sys.exit(f"ROWS: there is no study {min(unknown)}; name steady, or some of {', '.join(STUDIES)}")
    studies = [study for study in STUDIES if study in names]
    rows = [row for row in read_rows() if not studies or row["study"] in studies]
    if "steady" in names:
        rows = [row for row in rows if row["steady"] == "yes"]

    predicted = []
    for study in studies or STUDIES:
        own = [row for row in rows if row["study"] == study]
        predicted += predict(Path(binary).resolve(), study, own, arguments[len(names) :])
    print_rows(rows, predicted)
    print(headline(predicted))
    if not names:
        write(predicted)
    errors = points.summarise(point.error for point in points.steady(predicted))
    return 0 if errors["median"] <= MOST_MEDIAN and errors["p90"] <= MOST_P90 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
