"""How the nightly figures move."""

from grafana_foundation_sdk.builders import dashboard, timeseries
from grafana_foundation_sdk.models import common as options

from parts import TPS, board, figure, over_time, rows, scheme_graph, variable

LATEST = "and on (namespace, results) quorumbench_nightly_latest"
SEARCH = 'rate="search"'
FIXED = 'rate!="search"'


def history(title: str, description: str, unit: str, metric: str, labels: str) -> timeseries.Panel:
    """At each time, the night that was then the latest."""
    runs = f'quorumbench_run_{metric}{{{labels}, scheme=~"$scheme", validators=~"$validators"}}'
    query = over_time(
        "{{variant}}, {{validators}} validators, rate {{rate}}",
        f"avg by (variant, validators, rate, conditions) ({runs} {LATEST})",
    )
    return scheme_graph(title, description, unit, query).line_interpolation(options.LineInterpolation.STEP_AFTER)


def build() -> dashboard.Dashboard:
    ended, regressions = "quorumbench_nightly_end_timestamp_seconds", "quorumbench_nightly_regressions"
    night = "max by (results, image, baseline_image)"
    changes = {"change": ("percentunit", "max by (verdict, setting, figure) (quorumbench_nightly_change_ratio)")}
    nights = {
        "regressions": ("none", f"{night} ({regressions})"),
        "ended": ("dateTimeAsIso", f"{night} (0 * {regressions} + on (namespace, results) group_left 1000 * {ended})"),
    }
    runs = "quorumbench_run_info"
    engines = {"runs": ("none", f"count by (engine, engine_version) ({runs} {LATEST})")}
    return (
        board("nightly", "nightly trends", "The nightly scaling run, against its rolling baseline.", "30d", "5m")
        .with_variable(variable("scheme", "Signature schemes.", runs, several=True))
        .with_variable(variable("validators", "Committee sizes.", runs, several=True))
        .with_panel(figure("Last night", "When it ended.", "dateTimeFromNow", f"1000 * max({ended} {LATEST})"))
        .with_panel(
            figure(
                "Regressions",
                "Its figures that got worse beyond noise.",
                "none",
                f"sum({regressions} {LATEST})",
            )
        )
        .with_panel(figure("Runs", "All that it finished.", "none", f"count({runs} {LATEST})"))
        .with_panel(
            figure(
                "Not ok",
                "Its runs with another status.",
                "none",
                f'count({runs}{{status!="ok"}} {LATEST}) or vector(0)',
            )
        )
        .with_panel(
            history("Capacity", "The highest rate that stayed `ok`.", TPS, "throughput_transactions_per_second", SEARCH)
        )
        .with_panel(
            history("Median latency", "At the fixed rate.", "s", "latency_seconds", f'{FIXED}, percentile="50"')
        )
        .with_panel(history("Leader's CPU per certificate", "At the fixed rate.", "s", "certify_seconds", FIXED))
        .with_panel(
            history("Peak memory", "The largest validator, at the fixed rate.", "bytes", "peak_memory_bytes", FIXED)
        )
        .with_panel(rows("Last night against its baseline", "As `quorumbench compare` judges it.", changes))
        .with_panel(rows("Last night's engines", "The versions that its validators gave.", engines))
        .with_panel(rows("Nights", "Those on the results volume, with the images that were compared.", nights))
    )
