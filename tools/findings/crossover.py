"""The central question: at which committee sizes does BLS lose to EdDSA?"""

from claims import ABOVE, ALIKE
from intervals import Interval
from results import MEAN, Runs, ratio
from studies import runs_of

EDDSA, OPTIMISTIC, EACH = "Ed25519", "BLS, optimistic", "BLS, each vote"


def contender(runs: Runs, name: str) -> Runs:
    if name == EDDSA:
        return runs.where("signatures.scheme", "ed25519")
    verify = "each" if name == EACH else "optimistic"
    return runs.where("signatures.scheme", "bls-multi").where("signatures.verify", verify)


def by_size(runs: Runs, name: str) -> dict[int, Runs]:
    return {size: contender(runs, name).where("validators", size) for size in runs.values("validators")}


def ratios(runs: Runs, name: str) -> dict[int, Interval]:
    """Its latency over that of Ed25519, by committee size."""
    eddsa = by_size(runs, EDDSA)
    return {size: ratio(MEAN, own, eddsa[size]) for size, own in by_size(runs, name).items()}


def losses(runs: Runs, name: str) -> list[int]:
    return [size for size, it in ratios(runs, name).items() if it.low - it.below > ABOVE]


def wins(runs: Runs, name: str) -> list[int]:
    return [size for size, it in ratios(runs, name).items() if it.high + it.above < ALIKE]


def excess(interval: Interval) -> str:
    return f"{interval.mean - 1:+.0%} ± {interval.high - interval.mean:.0%}"


def answer(name: str) -> str:
    runs = runs_of("latency")

    def at(sizes: list[int]) -> str:
        each = [f"at {size} validators ({excess(ratios(runs, name)[size])})" for size in sizes]
        return " and ".join(each) or "at no size"

    return f"loses {at(losses(runs, name))}, and wins {at(wins(runs, name))}"


def places() -> dict[tuple[str, str], Runs]:
    """The map's runs, by cores and round trip."""
    runs = runs_of("crossover")
    return {
        (cores, rtt): runs.where("resources.cpu", cores).where("network.rtt", rtt)
        for cores in runs.values("resources.cpu")
        for rtt in runs.values("network.rtt")
    }
