"""Each paper's main claims, with the rule by which an interval decides each."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from intervals import Interval, Outcome, Rule
from results import MEAN, TPS, Figure, Json, Runs, at, ratio, simulated_latency_ratio
from studies import has_run, runs_of, stored

# Two figures count as alike within this share.
MARGIN = 0.10
ALIKE, ABOVE = 1 - MARGIN, 1 + MARGIN
# 500 Mbit in transactions of 250 B.
LINE_RATE = 250_000


@dataclass(frozen=True)
class Claim:
    text: str
    theirs: str
    studies: list[str]
    rule: Rule
    # The interval of the rule's figure, or why no study of ours can give it.
    measure: Callable[[], Interval] | str

    def test(self) -> tuple[Interval | None, Outcome, str]:
        """Its interval, its outcome, and the reason for an outcome that decides nothing."""
        if isinstance(self.measure, str):
            return None, Outcome.NOT_TESTED, self.measure
        if not has_run(*self.studies):
            return None, Outcome.NOT_TESTED, "its study has not been run"
        interval = self.measure()
        return interval, *self.rule.judge(interval)


def published(study: str, validators: int, rate: int = 10_000) -> Runs:
    return runs_of(study).where("validators", validators).where("load.rate", rate)


def bls_to_eddsa(figure: Figure, validators: int, rate: int = 10_000) -> Interval:
    bls, eddsa = published("bls", validators, rate), published("eddsa", validators, rate)
    return simulated_latency_ratio(bls, eddsa) if figure == MEAN else ratio(figure, bls, eddsa)


def cached_to_recomputed_keys() -> Interval:
    """From the calibration's own intervals."""
    rows = [row for row in stored("key-aggregation")["costs"]["calibrated"]["schemes"] if row["validators"] == 100]
    timings = {row["signatures"]["keyAggregation"]: row["aggregateKeys"] for row in rows}
    cached, recomputed = timings["cached"], timings["recompute"]
    mean = cached["micros"] / recomputed["micros"]
    margin = mean * math.hypot(*(timing["margin"] / timing["micros"] for timing in (cached, recomputed)))
    return Interval(mean, mean - margin, mean + margin)


BOTH = ["eddsa", "bls"]
EDDSA_VS_BLS = [
    Claim(
        "Up to 40 validators, BLS has about the same latency",
        "1.28 at 40",
        BOTH,
        Rule("BLS ÷ EdDSA at 40", most=ABOVE),
        lambda: bls_to_eddsa(MEAN, 40),
    ),
    Claim(
        "Up to 40 validators, it has about the same throughput",
        "0.85 at 40",
        BOTH,
        Rule("BLS ÷ EdDSA at 40, of 90,000 tx/s", least=ALIKE),
        lambda: bls_to_eddsa(TPS, 40, 90_000),
    ),
    Claim(
        "Larger committees should favour EdDSA",
        "9.7 at 80",
        BOTH,
        Rule("latency, BLS ÷ EdDSA at 80", least=ABOVE),
        lambda: bls_to_eddsa(MEAN, 80),
    ),
    Claim(
        "From 60 validators on, BLS's throughput collapses",
        "0.44 at 60",
        BOTH,
        Rule("BLS ÷ EdDSA at 60, of 70,000 tx/s", most=0.5),
        "their committees stalled with EdDSA too, and our validator lacks the [likely cause](#their-single-runs)",
    ),
    Claim(
        "The cause is that verifying a quorum's votes outlasts the timeout",
        "over 5,000 ms at 80",
        ["bls"],
        Rule("a certificate at 80", least=5_000, style="{:,.0f} ms"),
        lambda: published("bls", 80).interval("certifyMs"),
    ),
    Claim(
        "BLS certificates are far smaller",
        "0.04",
        BOTH,
        Rule("bytes, BLS ÷ EdDSA at 40", most=0.1),
        lambda: bls_to_eddsa("certificateBytes", 40),
    ),
    Claim(
        "Subtracting from a cached key is faster",
        "f additions in place of 2f + 1",
        ["key-aggregation"],
        Rule("time, cached ÷ recomputed at 100", most=ALIKE),
        cached_to_recomputed_keys,
    ),
]


def moonshot(bandwidth: str) -> tuple[Runs, Runs]:
    """With BLS, and with EdDSA."""
    runs = runs_of("moonshot").where("network.bandwidth", bandwidth)
    return runs.where("signatures.scheme", "bls-multi"), runs.where("signatures.scheme", "ed25519")


def multi_beats_threshold(protocol: str, votes: str) -> Claim:
    def measure() -> Interval:
        runs = runs_of("threshold").where("protocol.name", protocol)
        multi, threshold = (runs.where("signatures.scheme", name) for name in ("bls-multi", "bls-threshold"))
        return ratio("certifyMs", multi, threshold)

    return Claim(
        f"With one proposer and votes {votes}, multi-signatures beat threshold ones",
        "cheaper to aggregate",
        ["threshold"],
        Rule("time for a certificate at 100, multi ÷ threshold", most=ALIKE),
        measure,
    )


WHICH_SIGNATURE_SCHEME = [
    Claim(
        "Optimistic BLS keeps up with EdDSA under Moonshot",
        "slightly slower at 300",
        ["moonshot"],
        Rule("latency at 300 on 16 Gbit, BLS ÷ EdDSA", most=ABOVE),
        lambda: simulated_latency_ratio(*moonshot("16Gbit")),
    ),
    multi_beats_threshold("jolteon", "to one"),
    multi_beats_threshold("moonshot", "to all"),
]


def protocol(study: str, name: str) -> Runs:
    return runs_of(study).where("protocol.name", name)


def case(study: str, name: str) -> Runs:
    return runs_of(study).where("name", name)


def authenticators_of_a_decision(run: Json) -> float:
    decisions = 1e3 * run["windowSeconds"] / run["roundMs"]
    return float(at(run, "sentBytesByContent.authenticators") / decisions)


def authenticators_grow(name: str, text: str, theirs: str, rule: Rule) -> Claim:
    def exponent() -> Interval:
        runs = protocol("authenticators", name)
        small, large = (runs.where("validators", size).by_repeat(authenticators_of_a_decision) for size in (16, 64))
        return Interval.of([math.log(at_64 / at_16, 64 / 16) for at_16, at_64 in zip(small, large, strict=True)])

    return Claim(text, theirs, ["authenticators"], rule, exponent)


def outruns_at_256(name: str, title: str, times: int) -> Claim:
    study = f"{name}-256"
    return Claim(
        f"At 256 on 100 Mbit, it has {times} times the capacity of {title}",
        f"{1 / times:.3f}",
        ["jumbo-256", study],
        Rule(f"{title} ÷ JUMBO", most=ABOVE / times, style="{:.3f}"),
        lambda: ratio(TPS, runs_of(study), runs_of("jumbo-256")),
    )


EXPONENT = "the power of n from 16 to 64"
JUMBO = [
    Claim(
        "JUMBO comes near the line rate",
        "about 100%",
        ["line-rate"],
        Rule("capacity at 256 ÷ 500 Mbit", least=0.8, style="{:.0%}"),
        lambda: runs_of("line-rate").interval(lambda run: run[TPS] / LINE_RATE),
    ),
    Claim(
        "f crashes leave its capacity",
        "almost unchanged",
        ["crashes"],
        Rule("crashed ÷ healthy at 256", least=ALIKE),
        lambda: ratio(TPS, case("crashes", "crashed"), case("crashes", "healthy")),
    ),
    outruns_at_256("fin", "FIN", 5),
    outruns_at_256("dumbo-ng", "Dumbo-NG", 70),
    Claim(
        "FIN-NG has more capacity than FIN",
        "in nearly all settings",
        ["global-64"],
        Rule("FIN ÷ FIN-NG at 64 on 100 Mbit", most=ALIKE),
        lambda: ratio(TPS, protocol("global-64", "fin"), protocol("global-64", "fin-ng")),
    ),
    authenticators_grow("jumbo", "The authenticators of its decision grow with n²", "2", Rule(EXPONENT, most=2.5)),
    authenticators_grow("dumbo-ng", "Those of Dumbo-NG grow with n⁴", "4", Rule(EXPONENT, least=3.5)),
    authenticators_grow("tusk", "Those of Tusk do too", "4", Rule(EXPONENT, least=3.5)),
    Claim(
        "f bad signers do next to no harm",
        "negligible at 256",
        ["bad-signatures"],
        Rule("latency at 256, attacked ÷ healthy", most=ABOVE),
        lambda: simulated_latency_ratio(case("bad-signatures", "attacked"), case("bad-signatures", "healthy")),
    ),
    Claim(
        "The fairness limit stops a flood",
        "β/(1 + β), which is 33%",
        ["flood"],
        Rule("the correct validators' least share at 16 and β = 0.5", least=1 / 3, style="{:.0%}"),
        lambda: runs_of("flood").where("protocol.fairness", 0.5).interval("leastCorrectShare"),
    ),
]


def lossy(transport: str, loss: str) -> Runs:
    return runs_of("loss").where("transport.name", transport).where("network.loss", loss)


def channel(transport: str, is_secure: bool) -> Runs:
    return runs_of("secure-channels").where("transport.name", transport).where("transport.secure", is_secure)


def timers(name: str) -> Runs:
    return runs_of("timeouts").where("transport.timers", name)


def outstanding(count: int) -> Runs:
    return runs_of("saturation").where("load.outstanding", count)


def sctp_beats_tcp(loss: str) -> Claim:
    return Claim(
        f"SCTP beats TCP at {loss} loss",
        "it does",
        ["loss"],
        Rule("tx/s, SCTP ÷ TCP", least=1),
        lambda: ratio(TPS, lossy("sctp", loss), lossy("tcp", loss)),
    )


RIVALS = ["udp", "rudp", "sctp"]
TRANSPORT_PROTOCOLS = [
    Claim(
        "At 1% loss, none of their transports beats TCP",
        "TCP is the best",
        ["loss"],
        Rule("tx/s, the best other ÷ TCP", most=ABOVE),
        lambda: Interval.largest(ratio(TPS, lossy(name, "1%"), lossy("tcp", "1%")) for name in RIVALS),
    ),
    Claim(
        "2% loss slows every transport about tenfold",
        "about 0.1",
        ["loss"],
        Rule("tx/s at 2% ÷ at 0.25%, of the least slowed", most=0.2),
        lambda: Interval.largest(ratio(TPS, lossy(name, "2%"), lossy(name, "0.25%")) for name in ["tcp", *RIVALS]),
    ),
    sctp_beats_tcp("2%"),
    sctp_beats_tcp("4%"),
    Claim(
        "A shorter retransmission timeout helps",
        "0.65",
        ["timeouts"],
        Rule("latency at 1% loss, `s50` ÷ `default`", most=ALIKE),
        lambda: ratio(MEAN, timers("s50"), timers("default")),
    ),
    Claim(
        "TLS costs little",
        "1.16",
        ["secure-channels"],
        Rule("latency at 16, TLS ÷ plain TCP", most=1.16 * ABOVE),
        lambda: ratio(MEAN, channel("tcp", True), channel("tcp", False)),
    ),
    Claim(
        "DTLS is slower than TLS",
        "1.05 to 1.25",
        ["secure-channels"],
        Rule("latency at 16, UDP with DTLS ÷ TCP with TLS", least=1.05),
        lambda: ratio(MEAN, channel("udp", True), channel("tcp", True)),
    ),
    Claim(
        "Beyond saturation, more requests add only latency",
        "no more throughput",
        ["saturation"],
        Rule("tx/s with 44,800 outstanding ÷ with 11,200", most=ABOVE),
        lambda: ratio(TPS, outstanding(44_800), outstanding(11_200)),
    ),
]
