"""Finished runs, with the signature schemes side by side."""

from grafana_foundation_sdk.builders import dashboard, table, trend, xychart
from grafana_foundation_sdk.cog import builder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.xychart import SeriesMapping, XYShowMode

from parts import SOURCE, TPS, as_table, board, joined, legend, rows, scheme_colours, setting, transformation, variable

CHOSEN = 'results="$results", conditions="$conditions"'
SETTING = "variant, validators, rate, emulator"
THROUGHPUT = "throughput_transactions_per_second"
MEDIAN = ', percentile="50"'
TAIL = ', percentile="99"'


class Versioned(builder.Builder[model.Panel]):
    """Grafana takes an XY chart without a version for one of an older format."""

    def __init__(self, panel: xychart.Panel) -> None:
        self.panel = panel

    def build(self) -> model.Panel:
        built = self.panel.build()
        built.plugin_version = "12.0.0"
        return built


def mean(metric: str, labels: str = "", by: str = SETTING) -> str:
    return f"avg by ({by}) (quorumbench_run_{metric}{{{CHOSEN}{labels}}})"


def against_throughput(title: str, percentile: str) -> Versioned:
    latency = mean("latency_seconds", percentile)
    panel = xychart.Panel().title(title).datasource(SOURCE).span(12).height(10).legend(legend())
    panel.description("A point for each rate and committee size, as the mean of its `ok` repeats.")
    panel.with_target(as_table(f"{mean(THROUGHPUT)} and {latency}").ref_id("A")).with_target(
        as_table(latency).ref_id("B")
    )
    panel.transformations(
        [
            *joined("throughput", "latency"),
            transformation("sortBy", sort=[{"field": "throughput"}]),
            transformation("partitionByValues", fields=["variant", "validators"]),
        ]
    )
    panel.mapping(SeriesMapping.AUTO).series([xychart.XYSeriesConfig()]).show(XYShowMode.POINTS_AND_LINES)
    panel.unit("s").axis_soft_min(0).override_by_regexp("/^throughput.*/", [setting("unit", TPS)])
    for pattern, settings in scheme_colours():
        panel.override_by_regexp(pattern, settings)
    return Versioned(panel)


def against_size(title: str, description: str, unit: str, metric: str, labels: str = "") -> trend.Panel:
    size = "validators\\variant"
    panel = trend.Panel().title(title).description(description).unit(unit).datasource(SOURCE).span(8).height(8)
    panel.with_target(as_table(mean(metric, labels + ', rate="$rate"', by="variant, validators")).ref_id("A"))
    matrix = {"rowField": "validators", "columnField": "variant", "valueField": "Value", "emptyValue": "null"}
    panel.transformations(
        [
            transformation("groupingToMatrix", **matrix),
            transformation("convertFieldType", conversions=[{"targetField": size, "destinationType": "number"}]),
            transformation("sortBy", sort=[{"field": size}]),
        ]
    )
    panel.override_by_name(size, [setting("unit", "none"), setting("custom.axisLabel", "validators")])
    for pattern, settings in scheme_colours():
        panel.override_by_regexp(pattern, settings)
    return panel.show_points(options.VisibilityMode.ALWAYS).span_nulls(True).axis_soft_min(0).legend(legend())


def by_label(label: str, series: dict[str, str]) -> str:
    """The means of several metrics as one, with `label` to tell them apart. A run need not have them all."""
    named = (f'label_replace({mean(metric)}, "{label}", "{name}", "", "")' for name, metric in series.items())
    return " or ".join(named)


def explanations() -> list[table.Panel]:
    bottlenecks = f"quorumbench_run_bottleneck_validators{{{CHOSEN}}}"
    causes = f"{SETTING}, resource, setting"
    resources = {name: f"busiest_{name}_ratio" for name in ("cpu", "upload", "download", "link", "disk", "execution")}
    phases = {
        f"{name} {phase}": ("s", mean(f"{phase}_latency_seconds", percentile))
        for name, percentile in (("median", MEDIAN), ("p99", TAIL))
        for phase in ("before", "during", "after")
    }
    recoveries = {
        "commits resumed": "recovery_seconds",
        "latency was normal": "back_to_normal_seconds",
        "bursts had drained": "burst_drain_seconds",
    }
    return [
        rows(
            "Bottlenecks",
            "What limited the runs, or made most of their latency, and the setting that would move it.",
            {
                "runs": ("none", f"count by ({causes}) ({bottlenecks})"),
                "binds at": ("suffix: validators", f"max by ({causes}) ({bottlenecks})"),
            },
        ),
        rows(
            "The busiest validator",
            "Its use of each resource that has a known limit.",
            {"use": ("percentunit", by_label("resource", resources))},
        ),
        rows(
            "The slowest sites",
            "The latency of the load that was due at each of the ten slowest.",
            {"median": ("s", mean("site_median_latency_seconds", by=f"{SETTING}, region"))},
        ),
        rows(
            "Before, during and after faults and bursts",
            "By the time at which load was due. Load that never committed counts as the latest.",
            {
                **phases,
                "commits during": (TPS, mean("during_committed_transactions_per_second")),
                "never committed": ("percentunit", mean("during_missing_ratio")),
            },
        ),
        rows(
            "Recovery",
            "The time from the end of a fault or burst.",
            {"time": ("s", by_label("until", recoveries))},
        ),
    ]


def build() -> dashboard.Dashboard:
    runs = "quorumbench_run_info"
    columns = {
        "runs": ("none", f"count by ({SETTING}) ({runs}{{{CHOSEN}}})"),
        "ok": ("none", f'count by ({SETTING}) ({runs}{{{CHOSEN}, status="ok"}})'),
        "on saturated hosts": ("percentunit", mean("host_saturated")),
        "throughput": (TPS, mean(THROUGHPUT)),
        "median": ("s", mean("latency_seconds", MEDIAN)),
        "p99": ("s", mean("latency_seconds", TAIL)),
        "peak memory": ("bytes", mean("peak_memory_bytes")),
    }
    stages = {
        stage: ("s", mean("stage_seconds", f', stage="{stage}"'))
        for stage in ("admission", "batching", "inclusion", "agreement", "execution")
    }
    signatures = {work: ("s", mean("signature_wait_seconds", f', work="{work}"')) for work in ("signing", "verifying")}
    engines = {"runs": ("none", f"count by (engine, engine_version, protocol, variant) ({runs}{{{CHOSEN}}})")}
    built = (
        board("schemes", "EdDSA against BLS", "Finished runs. The report has their intervals.", "1h", "30s")
        .with_variable(variable("results", "One execution of an experiment.", runs))
        .with_variable(
            variable("conditions", "The other settings that are not defaults.", f'{runs}{{results="$results"}}')
        )
        .with_variable(variable("rate", "The load of the plots against committee size.", f"{runs}{{{CHOSEN}}}"))
        .with_row(dashboard.Row("Latency against throughput"))
        .with_panel(against_throughput("Median latency", MEDIAN))
        .with_panel(against_throughput("p99 latency", TAIL))
        .with_row(dashboard.Row("Against committee size, at rate $rate"))
        .with_panel(against_size("Median latency", "Of the `ok` runs.", "s", "latency_seconds", MEDIAN))
        .with_panel(against_size("Throughput", "At rate `search` this is capacity.", TPS, THROUGHPUT))
        .with_panel(against_size("Round time", "It includes any wait for a batch.", "s", "round_seconds"))
        .with_panel(
            against_size("Leader's CPU per certificate", "Checking and assembling votes.", "s", "certify_seconds")
        )
        .with_panel(against_size("Certificate size", "The mean size on the wire.", "decbytes", "certificate_bytes"))
        .with_panel(against_size("CPU", "Of all validators.", "suffix: cores", "cpu_cores"))
        .with_row(dashboard.Row("All settings"))
        .with_panel(rows("Means over the repeats", "A run on a saturated host measures the host too.", columns))
        .with_panel(rows("Engines", "A difference between engines is not a difference between protocols.", engines))
        .with_panel(
            rows(
                "Where the time went",
                "The mean latency of the `ok` runs, in stages. Signing and verifying are parts of agreement.",
                stages | signatures,
            )
        )
    )
    built.with_row(dashboard.Row("What limits them"))
    for panel in explanations():
        built.with_panel(panel)
    return built
