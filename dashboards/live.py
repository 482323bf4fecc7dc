"""The run in hand, as its clients see it."""

from grafana_foundation_sdk.builders import dashboard, stat

from parts import TPS, figure, graph, over_time, scheme_graph, stacked
from run import RUN, latency, latest_rate, live_or_final, rate, run_board

OFFERED = f"sum({latest_rate('load_offered_transactions_total')})"
COMMITTED = f"sum({latest_rate('load_committed_transactions_total')})"
NAME = "{{variant}}, {{validators}} validators"
EACH = "by (variant, validators)"


def load_figure(title: str, subject: str, live: str, final: str) -> stat.Panel:
    description = f"{subject}: the present rate under load, and afterwards the mean over the measured window."
    return figure(title, description, TPS, live_or_final(live, f"{final}_transactions_per_second"))


def latency_figure(title: str, percentile: int) -> stat.Panel:
    description = "Interpolated within a bucket under load. Afterwards it is the report's, if the run was ok."
    expression = live_or_final(latency(percentile / 100), "latency_seconds", f', percentile="{percentile}"')
    return figure(title, description, "s", expression)


def per_commit(metric: str, label: str) -> str:
    """The mean of a time that the generator adds up over the committed transactions."""
    commits = f"sum({rate('load_committed_transactions_total')})"
    return f"sum by ({label}) ({rate(metric)}) / on () group_left () {commits}"


def build() -> dashboard.Dashboard:
    certificates = f"sum {EACH} ({rate('validator_certificates_total')})"
    certifying = rate("validator_cpu_seconds_total", ', activity=~"verify_vote|assemble"')
    return (
        run_board("live", "live run", "Load, latency and rounds of a run, with its faults and its measured window.")
        .with_panel(load_figure("Offered", "Transactions that fall due", OFFERED, "offered"))
        .with_panel(load_figure("Committed", "Transactions that commit", COMMITTED, "throughput"))
        .with_panel(latency_figure("Median latency", 50))
        .with_panel(latency_figure("p99 latency", 99))
        .with_panel(
            graph(
                "Load",
                "A committee that keeps up commits what is offered. Unsent load was pushed back, or met a crash.",
                TPS,
                over_time("offered", OFFERED),
                over_time("committed", COMMITTED),
                over_time("{{reason}}", f"sum by (reason) ({latest_rate('load_unsent_transactions_total')})"),
            )
        )
        .with_panel(
            graph(
                "Latency",
                "From a transaction's due time to the notice of its commit.",
                "s",
                *(over_time(f"p{percentile}", latency(percentile / 100)) for percentile in (50, 90, 99)),
            )
        )
        .with_panel(
            stacked(
                "Where the time goes",
                "The mean latency in five stages, which add up to it.",
                "s",
                over_time("{{stage}}", per_commit("load_stage_seconds_total", "stage")),
            )
        )
        .with_panel(
            stacked(
                "Waiting for signatures",
                "The part of agreement in which a commit waited for signatures, anywhere in the committee.",
                "s",
                over_time("{{work}}", per_commit("load_signature_wait_seconds_total", "work")),
            )
        )
        .with_panel(
            scheme_graph(
                "Backlog",
                "Transactions that are due and not committed. It keeps rising in a saturated run.",
                "short",
                over_time(NAME, f"sum {EACH} (quorumbench_load_pending_transactions{{{RUN}}})"),
            )
        )
        .with_panel(
            graph(
                "Rounds and timeouts",
                "At the validator that has most. A round times out when its leader is silent or slow.",
                "suffix:/s",
                over_time("rounds", f"max({rate('validator_rounds_total')})"),
                over_time("timeouts", f"max({rate('validator_timeouts_total')})"),
            )
        )
        .with_panel(
            scheme_graph(
                "Leader's CPU per certificate",
                "The time spent checking votes and assembling them.",
                "s",
                over_time(NAME, f"sum {EACH} ({certifying}) / {certificates}"),
            )
        )
        .with_panel(
            scheme_graph(
                "Certificate size",
                "The mean size on the wire.",
                "decbytes",
                over_time(NAME, f"sum {EACH} ({rate('validator_certificate_bytes_total')}) / {certificates}"),
            )
        )
    )
