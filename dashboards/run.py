"""What the two dashboards of a run under load share."""

from grafana_foundation_sdk.builders import dashboard

from parts import SCRAPE_INTERVAL, SOURCE, board, in_view, links, variable

RUN = 'results=~"$results", run=~"$run"'


def rate(metric: str, labels: str = "") -> str:
    return f"rate(quorumbench_{metric}{{{RUN}{labels}}}[$__rate_interval])"


def latest_rate(metric: str) -> str:
    """From the last two scrapes, so that a run shorter than the rate window reaches its rate too."""
    return "i" + rate(metric)


def live_or_final(live: str, final: str, labels: str = "") -> str:
    """`live` while a run is under load, and else the stored figure of the run that ended last."""
    under_load = f"quorumbench_live_measuring{{{RUN}}}"
    newest = f"topk(1, quorumbench_run_end_timestamp_seconds{{{RUN}}})"
    stored = f"max(quorumbench_run_{final}{{{RUN}{labels}}} and on (results, run) {newest})"
    return f"({live} and on () {under_load}) or ({stored} unless on () {under_load})"


def latency(quantile: float, by: str = "", labels: str = "") -> str:
    return f"histogram_quantile({quantile}, sum by (le{by}) ({rate('load_latency_seconds_bucket', labels)}))"


def marks(name: str, colour: str, expression: str, title: str) -> dashboard.AnnotationQuery:
    marked = dashboard.AnnotationQuery().name(name).datasource(SOURCE).enable(True).icon_color(colour)
    return in_view(marked.expr(expression).step(SCRAPE_INTERVAL).title_format(title))


def run_board(uid: str, title: str, description: str) -> dashboard.Dashboard:
    """One run is under load at a time, so with all selected it follows the experiment."""
    faults = f"quorumbench_live_faulty_validators{{{RUN}}} > 0"
    window = f"quorumbench_live_measuring{{{RUN}}} > 0"
    runs = 'quorumbench_live_measuring{results=~"$results"}'
    return (
        board(uid, title, description, since="5m", refresh="5s")
        .tags(["quorumbench", "quorumbench run"])
        .link(links("quorumbench run").include_vars(True).keep_time(True))
        .with_variable(
            variable("results", "One execution of an experiment.", "quorumbench_live_measuring", several=True)
        )
        .with_variable(variable("run", "A setting and its repeat.", runs, several=True))
        .annotation(marks("Faults", "red", faults, "{{kind}}"))
        .annotation(
            marks("Measured window", "rgba(128, 128, 128, 0.3)", window, "{{variant}}, {{validators}} validators")
        )
    )
