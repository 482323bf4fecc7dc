"""The tables and sentences of docs/findings.md."""

import claims
import crossover
from claims import Claim
from crossover import EACH, EDDSA, OPTIMISTIC
from intervals import Interval, Outcome
from pages import table
from results import MEAN, TPS, Runs, ratio
from studies import STUDIES, runs_of


def link(name: str) -> str:
    return f"[{name}](../experiments/{STUDIES[name].manifest}.yaml)"


def verdicts(paper: list[Claim]) -> str:
    def row(claim: Claim) -> list[str]:
        interval, outcome, reason = claim.test()
        word = f"**{outcome.value}**" if outcome is Outcome.DID_NOT_HOLD else outcome.value
        return [
            claim.text,
            ", ".join(map(link, claim.studies)),
            str(claim.rule),
            claim.theirs,
            claim.rule.show(interval) if interval else "",
            f"{word}: {reason}" if reason else word,
        ]

    return table([["claim", "study", "it holds if", "theirs", "ours", "outcome"], *map(row, paper)])


def spread(interval: Interval) -> str:
    return f"{interval.mean:,.0f} ± {interval.high - interval.mean:,.0f}"


def latency(runs: Runs) -> str:
    """Behind a growing backlog, it is only a floor."""
    return f"{'' if runs.is_ok else '≥ '}{spread(runs.interval(MEAN))}"


def four_regions() -> str:
    runs = runs_of("latency")
    rows = [[name, *map(latency, crossover.by_size(runs, name).values())] for name in (EDDSA, OPTIMISTIC, EACH)]
    each = f"- With every vote verified, BLS {crossover.answer(EACH)}."
    optimistic = f"- With optimistic verification, it {crossover.answer(OPTIMISTIC)}."
    return "\n\n".join(
        [
            f"{each}\n{optimistic}",
            "![Mean latency against committee size](findings/crossover.svg)",
            table([["mean latency (ms)", *map(str, runs.values("validators"))], *rows]),
        ]
    )


def crossover_map() -> str:
    def cells(runs: Runs) -> list[str]:
        outcomes = (find(runs, name) for name in (EACH, OPTIMISTIC) for find in (crossover.losses, crossover.wins))
        return [", ".join(map(str, sizes)) or "none" for sizes in outcomes]

    rows = [[str(cores), rtt, *cells(runs)] for (cores, rtt), runs in crossover.places().items()]
    head = ["cores", "round trip", "each vote verified: loses at", "wins at", "optimistic: loses at", "wins at"]
    picture = "![BLS's extra latency by committee size, round trip and cores](findings/map.svg)"
    return f"{picture}\n\n{table([head, *rows])}"


def curves() -> str:
    return "![Latency against throughput, as measured and as simulated](findings/curves.svg)"


def better_design() -> str:
    steps = {
        "as published": "as published",
        "blst": "the blst library, on every core",
        "optimistic": "and signatures in G1, verified together",
        "no delay": "and `transport.noDelay: true`",
    }
    rows = [
        [text, spread(claims.case("better-design", name).interval("firstCommitLatencyMs"))]
        for name, text in steps.items()
    ]
    return table([["BLS with 80 validators", "latency to the first commit (ms)"], *rows])


def moonshot() -> str:
    def row(bandwidth: str) -> list[str]:
        bls, eddsa = claims.moonshot(bandwidth)
        return [bandwidth, latency(eddsa), latency(bls), crossover.excess(ratio(MEAN, bls, eddsa))]

    head = ["upload", "Ed25519 (ms)", "BLS (ms)", "BLS's excess"]
    return table([head, *map(row, runs_of("moonshot").values("network.bandwidth"))])


def capacities() -> str:
    names = runs_of("global-64").values("protocol.name")
    rows = [[f"`{name}`", spread(claims.protocol("global-64", name).interval(TPS))] for name in names]
    return table([["64 validators on 100 Mbit", "capacity (tx/s)"], *rows])


def capacities_at_256() -> str:
    def row(name: str) -> list[str]:
        runs = runs_of(f"{name}-256")
        gap = runs.interval(lambda run: run["longestGapMs"] / 1000)
        return [f"`{name}`", spread(runs.interval(TPS)), spread(gap)]

    header = ["256 validators on 100 Mbit", "capacity (tx/s)", "longest gap between commits (s)"]
    return table([header, *map(row, ("jumbo", "fin", "dumbo-ng"))])


def bad_signers() -> str:
    healthy, attacked = (
        spread(claims.case("bad-signatures", name).interval("stagesMs.inclusion")) for name in ("healthy", "attacked")
    )
    return f"The [wait for inclusion](stages.md) goes from {healthy} ms to {attacked} ms."


def search_check() -> str:
    runs = runs_of("search-check")
    searched, overloaded = (spread(runs.where("load.rate", rate).interval(TPS)) for rate in ("search", 320_000))
    return f"With 16 JUMBO validators, a search finds {searched} tx/s, and an overload {overloaded}."


def under_loss(study: str, path: str) -> str:
    def cell(runs: Runs) -> str:
        return spread(runs.interval(TPS)) + (" †" if runs.measured_the_host else "")

    runs = runs_of(study)
    names = runs.values(path)
    rows = [
        [loss, *(cell(runs.where("network.loss", loss).where(path, name)) for name in names)]
        for loss in runs.values("network.loss")
    ]
    return table([["loss", *(f"`{name}`" for name in names)], *rows])


def loss() -> str:
    return f"![Throughput against loss](findings/loss.svg)\n\n{under_loss('loss', 'transport.name')}"


def timers() -> str:
    return under_loss("timeouts", "transport.timers")
