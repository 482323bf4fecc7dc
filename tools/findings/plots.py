"""The plots of docs/findings.md."""

import crossover
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from studies import STORE, Runs

# Okabe and Ito's palette, as in the reports.
COLOURS = ["#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7"]


def frame(title: str, x_title: str, y_title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=x_title, ylabel=y_title)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e1e1e1")
    return figure, axes


def save(figure: Figure, axes: Axes, name: str) -> None:
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside right center", frameon=False)
    # The same results give the same file.
    with rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
        figure.savefig(STORE / f"{name}.svg", metadata={"Date": None, "Creator": None})


def draw_crossover() -> None:
    figure, axes = frame("Jolteon across four AWS regions (simulated)", "validators", "mean latency (ms)")
    for (name, curve), colour, marker in zip(crossover.curves().items(), COLOURS, "o+s^", strict=False):
        axes.plot(list(curve), list(map(crossover.latency, curve.values())), color=colour, marker=marker, label=name)
        axes.set_xticks(list(curve))
    axes.set_ylim(bottom=0)
    save(figure, axes, "crossover")


def draw_loss() -> None:
    figure, axes = frame("HotStuff with seven local validators", "packet loss", "throughput (tx/s), logarithmic")
    runs = Runs.of("loss")
    losses = runs.values("network.loss")
    for name, colour in zip(runs.values("transport.name"), COLOURS, strict=True):
        own = runs.where("transport.name", name)
        axes.plot(losses, [own.where("network.loss", loss).tps for loss in losses], "o-", color=colour, label=name)
    axes.set_yscale("log")
    save(figure, axes, "loss")
