"""The central question: from which committee size does BLS lose to EdDSA?"""

from claims import ABOVE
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


def first_loss(runs: Runs, name: str) -> int | None:
    return next((size for size, it in ratios(runs, name).items() if it.low - it.below > ABOVE), None)


def excess(interval: Interval) -> str:
    return f"{interval.mean - 1:+.0%} ± {interval.high - interval.mean:.0%}"


def answer(name: str) -> str:
    runs = runs_of("latency")
    size, largest = first_loss(runs, name), max(runs.values("validators"))
    verdict = f"loses from {size} validators" if size else f"does not lose up to {largest} validators"
    return f"**{verdict}** ({excess(ratios(runs, name)[largest])} at {largest})"


def places() -> dict[tuple[str, str], Runs]:
    """The map's runs, by cores and round trip."""
    runs = runs_of("crossover")
    return {
        (cores, rtt): runs.where("resources.cpu", cores).where("network.rtt", rtt)
        for cores in runs.values("resources.cpu")
        for rtt in runs.values("network.rtt")
    }
