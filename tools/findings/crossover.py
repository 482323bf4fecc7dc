"""The central question: from which committee size does BLS lose to EdDSA?"""

from studies import Runs

MARGIN = 0.10
EDDSA, OPTIMISTIC, EACH, SLOW = "Ed25519", "BLS, optimistic", "BLS, each vote", "slow BLS, each vote"
# Mean latency in ms at 10,000 tx/s, from the results that Li, Sonnino and Jovanovic published.
PAPER = {
    "EdDSA": {4: 706, 20: 752, 40: 761, 60: 2173, 80: 2573},
    "BLS": {4: 726, 20: 833, 40: 972, 60: 7409, 80: 24983},
}


def curves() -> dict[str, dict[int, Runs]]:
    runs = Runs.of("latency")
    bls = runs.where("signatures.scheme", "bls-multi").where("simulation.costs", None)
    contenders = {
        EDDSA: runs.where("signatures.scheme", "ed25519"),
        OPTIMISTIC: bls.where("signatures.verify", "optimistic"),
        EACH: bls.where("signatures.verify", "each"),
        SLOW: runs.where("simulation.costs", "slow-bls"),
    }
    sizes = runs.values("validators")
    return {name: {size: own.where("validators", size) for size in sizes} for name, own in contenders.items()}


def latency(runs: Runs) -> float:
    """The mean, which is what the paper gives."""
    return runs.mean("latencyMs.mean")


def excess(name: str, size: int) -> float:
    return latency(curves()[name][size]) / latency(curves()[EDDSA][size]) - 1


def first_loss(name: str) -> int | None:
    return next((size for size, runs in curves()[name].items() if not runs.is_ok or excess(name, size) > MARGIN), None)


def answer(name: str) -> str:
    size, largest = first_loss(name), max(curves()[name])
    verdict = f"loses from {size} validators" if size else f"does not lose up to {largest} validators"
    return f"**{verdict}** ({excess(name, largest):+.0%} at {largest})"


def rows() -> list[list[str]]:
    def cell(runs: Runs) -> str:
        return f"{'' if runs.is_ok else '≥ '}{latency(runs):,.0f}"

    sizes = list(curves()[EDDSA])
    ours = [[f"{name} (simulated)", *map(cell, curve.values())] for name, curve in curves().items()]
    theirs = [
        [f"the paper's {name}, on AWS", *(f"{curve[size]:,}" if size in curve else "" for size in sizes)]
        for name, curve in PAPER.items()
    ]
    return [["mean latency (ms)", *map(str, sizes)], *ours, *theirs]
