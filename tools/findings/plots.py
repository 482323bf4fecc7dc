"""The plots of docs/findings.md and docs/published.md."""

from collections.abc import Callable
from pathlib import Path

import crossover
import points
from claims import published
from crossover import EACH, EDDSA, OPTIMISTIC
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from points import Point
from results import MEAN, TPS
from studies import STORE, runs_of

# Okabe and Ito's palette, as in the reports.
COLOURS = ["#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#777777"]
THOUSANDS = StrMethodFormatter("{x:,.0f}")


def frame(axes: Axes, title: str, x_title: str, y_title: str, scale: str = "linear") -> Axes:
    axes.set(title=title, xlabel=x_title, ylabel=y_title, yscale=scale)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e1e1e1")
    if scale == "log":
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(THOUSANDS)
    axes.yaxis.set_minor_formatter(NullFormatter())
    return axes


def canvas(width: float = 7.5, height: float = 3.4) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def save(figure: Figure, path: Path) -> None:
    if any(axes.get_legend_handles_labels()[1] for axes in figure.axes):
        figure.legend(loc="outside right center", frameon=False)
    # The same results give the same file.
    with rc_context({"svg.hashsalt": path.stem, "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_crossover() -> None:
    figure = canvas()
    axes = frame(figure.subplots(), "Jolteon across four AWS regions (simulated)", "validators", "mean latency (ms)")
    for name, colour, marker in zip((EDDSA, OPTIMISTIC, EACH), COLOURS, "o+s", strict=False):
        curve = crossover.by_size(runs_of("latency"), name)
        axes.plot(list(curve), [runs.mean(MEAN) for runs in curve.values()], color=colour, marker=marker, label=name)
        axes.set_xticks(list(curve))
    axes.set_ylim(bottom=0)
    save(figure, STORE / "crossover.svg")


def draw_map() -> None:
    figure = canvas(9, 4.2)
    figure.suptitle("Latency beyond that of Ed25519, under Jolteon (simulated)")
    places = crossover.places()
    sizes = runs_of("crossover").values("validators")
    labels = [f"{cores} core{'s' * (str(cores) != '1')}, {rtt}" for cores, rtt in places]
    for axes, name in zip(figure.subplots(1, 2, sharey=True), (EACH, OPTIMISTIC), strict=True):
        excesses = [[it.mean - 1 for it in crossover.ratios(runs, name).values()] for runs in places.values()]
        axes.pcolormesh(excesses, cmap="PuOr_r", vmin=-1.5, vmax=1.5)
        for y, row in enumerate(excesses):
            for x, excess in enumerate(row):
                colour = "white" if excess > 1 else "black"
                axes.text(x + 0.5, y + 0.5, f"{excess:+.0%}", ha="center", va="center", color=colour)
        axes.set(title=name, xlabel="validators")
        axes.set_xticks([x + 0.5 for x in range(len(sizes))], map(str, sizes))
        axes.set_yticks([y + 0.5 for y in range(len(labels))], labels)
    save(figure, STORE / "map.svg")


def draw_curves() -> None:
    figure = canvas(9, 3.8)
    figure.suptitle("Measured on AWS (solid), and simulated (dashed)")
    for axes, study, title in zip(figure.subplots(1, 2, sharey=True), ("eddsa", "bls"), ("EdDSA", "BLS"), strict=True):
        frame(axes, title, "throughput (tx/s)", "latency to the first commit (ms)" if study == "eddsa" else "", "log")
        axes.xaxis.set_major_formatter(THOUSANDS)
        for size, colour in zip(runs_of(study).values("validators"), COLOURS, strict=False):
            rows = [it for it in points.load() if (it.study, it.validators) == (study, size)]
            theirs = [it.measured for it in sorted(rows, key=lambda it: it.offered_tps)]
            label = f"{size} validators" if study == "eddsa" else None
            axes.plot(
                [it.tps for it in theirs], [it.latency_ms for it in theirs], "o-", color=colour, ms=3, label=label
            )
            ours = [published(study, size, rate) for rate in runs_of(study).values("load.rate")]
            latencies = [runs.mean("firstCommitLatencyMs") for runs in ours]
            axes.plot([runs.mean(TPS) for runs in ours], latencies, "--", color=colour)
    save(figure, STORE / "curves.svg")


def draw_loss() -> None:
    figure = canvas()
    axes = frame(figure.subplots(), "HotStuff with seven local validators", "packet loss", "throughput (tx/s)", "log")
    runs = runs_of("loss")
    losses = runs.values("network.loss")
    for name, colour in zip(runs.values("transport.name"), COLOURS, strict=False):
        own = runs.where("transport.name", name)
        axes.plot(losses, [own.where("network.loss", it).mean(TPS) for it in losses], "o-", color=colour, label=name)
    save(figure, STORE / "loss.svg")


def draw_predictions(predicted: list[Point]) -> None:
    figure = canvas(9, 5.2)
    axes = frame(figure.subplots(), "Latency, with a band of ± 30%", "measured (ms)", "predicted (ms)", "log")
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(THOUSANDS)
    axes.xaxis.set_minor_formatter(NullFormatter())
    ends = [250, 45_000]
    axes.fill_between(ends, [0.7 * end for end in ends], [1.3 * end for end in ends], color="#eeeeee")
    axes.plot(ends, ends, color="#777777", linewidth=0.8)

    def scatter(some: list[Point], label: str, colour: str, marker: str, size: int) -> None:
        measured = [it.measured.latency_ms for it in some]
        ours = [it.predicted.latency_ms for it in some]
        axes.scatter(measured, ours, size, color=colour, marker=marker, label=label, linewidths=0.9)

    foreseen = points.collapses(predicted, "predicted")
    missed = [it for it in points.collapses(predicted, "measured") if it not in foreseen]
    scatter([it for it in predicted if not it.is_steady and it not in missed], "not steady", "#aaaaaa", ".", 20)
    scatter(missed, "collapse that it misses", "#b00020", "x", 20)
    for study, colour in zip(dict.fromkeys(it.study for it in predicted), COLOURS, strict=True):
        scatter([it for it in points.steady(predicted) if it.study == study], study, colour, "o", 20)
    save(figure, points.STORE / "predictions.svg")


# Each with the studies that it shows.
OF_FINDINGS: list[tuple[Callable[[], None], list[str]]] = [
    (draw_crossover, ["latency"]),
    (draw_map, ["crossover"]),
    (draw_curves, ["eddsa", "bls"]),
    (draw_loss, ["loss"]),
]
