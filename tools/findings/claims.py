"""Each paper's main claims, with what we measured and what that shows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

import crossover
from crossover import EACH, EDDSA, MARGIN, OPTIMISTIC, SLOW
from studies import Json, Runs, at, stored

TOO_FEW = "two repeats of 6 s on shared cores"


class Outcome(Enum):
    HELD = "held"
    DID_NOT_HOLD = "**did not hold**"
    INCONCLUSIVE = "inconclusive"
    NOT_TESTED = "not tested"


@dataclass(frozen=True)
class Claim:
    text: str
    study: str
    theirs: str
    ours: str
    outcome: Outcome
    # Why the study cannot decide the claim.
    reason: str = ""


def held_if(condition: bool) -> Outcome:
    return Outcome.HELD if condition else Outcome.DID_NOT_HOLD


def eddsa_vs_bls() -> Iterator[Claim]:
    def excesses(size: int) -> str:
        slow, each, optimistic = (crossover.excess(name, size) for name in (SLOW, EACH, OPTIMISTIC))
        return f"{optimistic:+.0%} if optimistic, {each:+.0%} for each vote, {slow:+.0%} with their costs"

    def theirs(size: int) -> float:
        return crossover.PAPER["BLS"][size] / crossover.PAPER["EdDSA"][size] - 1

    yield Claim(
        "Up to 40 validators, BLS is about as fast",
        "latency",
        f"{theirs(40):+.0%} latency at 40",
        excesses(40),
        held_if(crossover.excess(EACH, 40) <= MARGIN),
    )
    yield Claim(
        "Larger committees should favour EdDSA",
        "latency",
        f"{theirs(80):+.0%} latency at 80",
        excesses(80),
        Outcome.NOT_TESTED,
        "their validator was not modelled, only its costs of BLS",
    )
    slow = Runs.of("capacity").where("signatures.group", "g2")
    sixty, eighty = (slow.where("validators", size) for size in (60, 80))
    yield Claim(
        "Verifying votes makes BLS's throughput collapse",
        "capacity",
        "20,000 tx/s at 60, a few thousand at 80",
        f"{sixty.tps:,.0f} and {eighty.tps:,.0f} of 80,000 offered, with their costs",
        Outcome.NOT_TESTED,
        "our mempool verifies no signature, so no cost of BLS could lower this throughput",
    )
    listed, summed = (crossover.curves()[name][40].mean("certificateBytes") for name in (EDDSA, OPTIMISTIC))
    yield Claim(
        "BLS certificates are far smaller",
        "latency",
        "100 B against 2,500 B at 40",
        f"{summed:,.0f} B against {listed:,.0f} B",
        held_if(listed > 10 * summed),
    )
    timings = [row for row in stored("key-aggregation")["costs"]["calibrated"]["schemes"] if row["validators"] == 100]
    by_method = {row["signatures"]["keyAggregation"]: row for row in timings}
    cached, recomputed = (by_method[method]["aggregateKeys"]["micros"] for method in ("cached", "recompute"))
    yield Claim(
        "Subtracting from a cached key is faster",
        "key-aggregation",
        "f additions in place of 2f + 1",
        f"{cached:,.0f} µs against {recomputed:,.0f} µs at 100, of "
        f"{by_method['cached']['verifyCertificate']['micros']:,.0f} µs for a certificate (timed)",
        held_if(cached < (1 - MARGIN) * recomputed),
    )


def which_signature_scheme() -> Iterator[Claim]:
    eddsa, bls = (Runs.of("moonshot").where("signatures.scheme", scheme) for scheme in ("ed25519", "bls-multi"))
    yield Claim(
        "Optimistic BLS keeps up with EdDSA under Moonshot",
        "moonshot",
        "slightly slower at 300",
        f"{bls.median:,.0f} ms against {eddsa.median:,.0f} ms",
        Outcome.INCONCLUSIVE,
        "one run, with the opposite sign to theirs",
    )
    for protocol, votes in (("jolteon", "to one"), ("moonshot", "to all")):
        runs = Runs.of("threshold").where("protocol.name", protocol)
        multi, threshold = (runs.where("signatures.scheme", scheme) for scheme in ("bls-multi", "bls-threshold"))
        yield Claim(
            f"With one proposer and votes {votes}, multi-signatures beat threshold ones",
            "threshold",
            "cheaper to aggregate",
            f"{multi.mean('certifyMs'):.1f} ms against {threshold.mean('certifyMs'):.1f} ms for a certificate at 100; "
            f"latency {multi.median:,.0f} ms against {threshold.median:,.0f} ms",
            held_if(multi.mean("certifyMs") < (1 - MARGIN) * threshold.mean("certifyMs")),
        )


def authenticator_megabytes(run: Json) -> float:
    decisions = 1e3 * float(run["parameters"]["duration"].removesuffix("s")) / run["roundMs"]
    return float(at(run, "sentBytesByContent.authenticators") / decisions / 1e6)


def jumbo() -> Iterator[Claim]:
    healthy, crashed = (Runs([run]) for run in Runs.of("line-rate").runs)
    yield Claim(
        "JUMBO comes near the line rate",
        "line-rate",
        "about 250,000 tx/s",
        f"{healthy.tps:,.0f} of 220,000 offered at 64, in {healthy.median / 1e3:.1f} s",
        Outcome.NOT_TESTED,
        "the load was chosen, and no capacity was searched for",
    )
    yield Claim(
        "f crashes leave its throughput",
        "line-rate",
        "almost unchanged",
        f"{crashed.tps:,.0f}, in {crashed.median / 1e3:.1f} s",
        Outcome.NOT_TESTED,
        "the load was chosen, and no capacity was searched for",
    )
    exponents, ours = {}, []
    for name in ("jumbo", "dumbo-ng"):
        runs = Runs.of("authenticators").where("protocol.name", name)
        small, large = (runs.where("validators", size).mean(authenticator_megabytes) for size in (16, 128))
        exponents[name] = math.log(large / small, 128 / 16)
        ours.append(f"n^{exponents[name]:.2f} ({small:,.1f} to {large:,.0f} MB)")
    yield Claim(
        "A decision's authenticators grow far more slowly than Dumbo-NG's",
        "authenticators",
        "n² against up to n⁴",
        " against ".join(ours) + " from 16 to 128",
        held_if(exponents["jumbo"] < exponents["dumbo-ng"] - 1),
    )
    own, fin_ng, fin, dumbo = (
        Runs.of("global").where("protocol.name", name) for name in ("jumbo", "fin-ng", "fin", "dumbo-ng")
    )

    def carried(runs: Runs) -> str:
        return f"takes {runs.median / 1e3:.1f} s" if runs.is_ok else f"saturates at {runs.tps:,.0f}"

    yield Claim(
        "On 100 Mbit it outruns FIN and Dumbo-NG",
        "global",
        "5 and 70 times at 256",
        f"at 64 and 40,000 tx/s it {carried(own)}, FIN {carried(fin)} and Dumbo-NG {carried(dumbo)}",
        Outcome.NOT_TESTED,
        "one run at 64 validators, where the claim is about 256",
    )
    yield Claim(
        "FIN-NG outruns FIN",
        "global",
        "in nearly all settings",
        f"there it {carried(fin_ng)}",
        Outcome.INCONCLUSIVE,
        "one run in one setting",
    )
    attacked = Runs.of("bad-signatures")
    yield Claim(
        "f bad signers do next to no harm",
        "bad-signatures",
        "negligible at 256",
        f"{len(attacked.runs[0]['blocklisted'])} of 21 blocklisted at 64; "
        f"median {attacked.median / 1e3:.1f} s, p99 {attacked.mean('latencyMs.p99') / 1e3:.1f} s",
        Outcome.NOT_TESTED,
        "64 validators, and no healthy run to set beside it",
    )
    free, fair = (Runs.of("flood").where("protocol.fairness", beta).mean("leastCorrectShare") for beta in (0, 0.5))
    yield Claim(
        "The fairness limit stops a flood",
        "flood",
        "a share of β/(1 + β)",
        f"{fair:.0%} at β = 0.5 against {free:.0%} without, at 16",
        held_if(free < 1 / 3 <= fair),
    )


def transport_protocols() -> Iterator[Claim]:
    def tps(transport: str, loss: str) -> float:
        return Runs.of("loss").where("transport.name", transport).where("network.loss", loss).tps

    rivals = {name: tps(name, "1%") for name in ("udp", "rudp", "sctp")}
    best = max(rivals, key=rivals.__getitem__)
    yield Claim(
        "Up to 1% loss, none of their transports beats TCP",
        "loss",
        "TCP is the best",
        f"{tps('tcp', '1%'):,.0f} tx/s at 1%, against {rivals[best]:,.0f} with `{best}`",
        Outcome.INCONCLUSIVE,
        TOO_FEW,
    )
    slowdowns = {name: tps(name, "0.25%") / tps(name, "2%") for name in ("tcp", "udp", "rudp", "sctp")}
    yield Claim(
        "2% loss slows every transport",
        "loss",
        "about tenfold",
        ", ".join(f"`{name}` {times:.1f}×" for name, times in slowdowns.items()),
        Outcome.INCONCLUSIVE,
        TOO_FEW,
    )
    yield Claim(
        "SCTP beats TCP at 2% and 4%",
        "loss",
        "it does",
        f"{tps('sctp', '2%') / tps('tcp', '2%'):.2f} and {tps('sctp', '4%') / tps('tcp', '4%'):.2f} of TCP's tx/s",
        Outcome.INCONCLUSIVE,
        TOO_FEW,
    )
    timers = Runs.of("timeouts").where("network.loss", "1%")
    gain = timers.where("transport.timers", "s50").tps / timers.where("transport.timers", "default").tps
    yield Claim(
        "A shorter retransmission timeout helps",
        "timeouts",
        "up to 35% at 1%",
        f"{gain:.1f} times the tx/s",
        Outcome.INCONCLUSIVE,
        TOO_FEW,
    )
    plain, secure = (
        Runs.of("secure-channels").where("transport.name", "tcp").where("transport.secure", on) for on in (False, True)
    )
    yield Claim(
        "TLS costs little",
        "secure-channels",
        "+16% latency at 16",
        f"{secure.median / plain.median - 1:+.0%}",
        Outcome.INCONCLUSIVE,
        TOO_FEW,
    )
    some, many = (Runs.of("saturation").where("load.outstanding", count) for count in (11_200, 44_800))
    yield Claim(
        "Beyond saturation, more requests add latency",
        "saturation",
        "and no throughput",
        f"44,800 in place of 11,200 give {many.median / some.median:.1f} times the latency and {many.tps / some.tps:.1f} times the tx/s",
        Outcome.INCONCLUSIVE,
        TOO_FEW,
    )
