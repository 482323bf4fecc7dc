"""What the dashboards share. Each panel takes a title, a description, a unit and its queries."""

from typing import TypeVar, cast

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Control = TypeVar("Control", dashboard.DashboardLink, dashboard.AnnotationQuery)

SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
TPS = "suffix: tx/s"
# Okabe and Ito's palette, as in the reports.
SCHEME_COLOURS = {
    "ed25519": "#0072b2",
    "ecdsa": "#56b4e9",
    "schnorr-half": "#009e73",
    "bls-multi": "#d55e00",
    "bls-threshold": "#e69f00",
    "ml-dsa": "#cc79a7",
}
# Sets the least step, so that a data source that assumes slow scrapes does not flatten short runs.
SCRAPE_INTERVAL = "2s"


def in_view(control: Control) -> Control:
    """The SDK puts each control into a menu, and Grafana shows it only when it has no placement."""
    return control.placement(cast(str, None))


def links(tag: str) -> dashboard.DashboardLink:
    return in_view(dashboard.DashboardLink(tag).type(model.DashboardLinkType.DASHBOARDS).tags([tag]))


def board(uid: str, title: str, description: str, since: str, refresh: str) -> dashboard.Dashboard:
    return (
        dashboard.Dashboard(f"quorumbench: {title}")
        .uid(f"quorumbench-{uid}")
        .description(description)
        .tags(["quorumbench"])
        .time(f"now-{since}", "now")
        .refresh(refresh)
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(links("quorumbench").as_dropdown(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )


def variable(name: str, description: str, series: str, *, several: bool = False) -> dashboard.QueryVariable:
    """Offers the values of the label `name`. With `several`, all of them at first."""
    built = (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .description(description)
        .datasource(SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.NATURAL_DESC if name == "results" else model.VariableSort.NATURAL_ASC)
    )
    if several:
        everything = model.VariableOption(selected=True, text="All", value="$__all")
        built.multi(True).include_all(True).all_value(".*").current(everything)
    return built


def over_time(legend: str, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).legend_format(legend).interval(SCRAPE_INTERVAL).range()


def as_table(expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).format(PromQueryFormat.TABLE).instant()


def lettered(queries: tuple[prometheus.Dataquery, ...]) -> list[prometheus.Dataquery]:
    return [query.ref_id(chr(ord("A") + index)) for index, query in enumerate(queries)]


def transformation(name: str, **settings: object) -> model.DataTransformerConfig:
    return model.DataTransformerConfig(id_val=name, options=settings)


def setting(name: str, value: object) -> model.DynamicConfigValue:
    return model.DynamicConfigValue(id_val=name, value=value)


def legend() -> common.VizLegendOptions:
    listed = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    return listed.placement(options.LegendPlacement.BOTTOM)


def scheme_colours() -> list[tuple[str, list[model.DynamicConfigValue]]]:
    """Overrides by a series' name: a colour for each scheme, dashes where each vote is verified, dots for an engine."""
    colours = [
        (f"/.*{scheme}.*/", [setting("color", {"mode": "fixed", "fixedColor": colour})])
        for scheme, colour in SCHEME_COLOURS.items()
    ]
    dashed = ("/.* each.*/", [setting("custom.lineStyle", {"fill": "dash", "dash": [10, 10]})])
    dotted = ("/.*(cometbft|commonware) .*/", [setting("custom.lineStyle", {"fill": "dot", "dash": [0, 10]})])
    return [*colours, dashed, dotted]


def graph(title: str, description: str, unit: str, *queries: prometheus.Dataquery) -> timeseries.Panel:
    panel = timeseries.Panel().title(title).description(description).unit(unit).datasource(SOURCE).span(12).height(8)
    panel.interval(SCRAPE_INTERVAL)
    panel.axis_soft_min(0).legend(legend()).tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))
    for query in lettered(queries):
        panel.with_target(query)
    return panel


def scheme_graph(title: str, description: str, unit: str, query: prometheus.Dataquery) -> timeseries.Panel:
    panel = graph(title, description, unit, query)
    for pattern, settings in scheme_colours():
        panel.override_by_regexp(pattern, settings)
    return panel


def stacked(title: str, description: str, unit: str, query: prometheus.Dataquery) -> timeseries.Panel:
    stacking = common.StackingConfig().mode(options.StackingMode.NORMAL)
    return graph(title, description, unit, query).stacking(stacking).fill_opacity(40)


def figure(title: str, description: str, unit: str, expression: str) -> stat.Panel:
    """The value at the end of the time range."""
    last = common.ReduceDataOptions().calcs(["lastNotNull"])
    panel = stat.Panel().title(title).description(description).unit(unit).datasource(SOURCE).span(6).height(4)
    panel.color_mode(options.BigValueColorMode.NONE).graph_mode(options.BigValueGraphMode.NONE).reduce_options(last)
    query = prometheus.Dataquery().expr(expression).legend_format(title).interval(SCRAPE_INTERVAL).ref_id("A")
    return panel.interval(SCRAPE_INTERVAL).with_target(query.instant())


def rows(title: str, description: str, columns: dict[str, tuple[str, str]]) -> table.Panel:
    """`columns` gives each figure's unit and expression, all over the same labels."""
    panel = table.Panel().title(title).description(description).datasource(SOURCE).span(24).height(9)
    for query in lettered(tuple(as_table(expression) for _, expression in columns.values())):
        panel.with_target(query)
    for name, (unit, _) in columns.items():
        panel.override_by_name(name, [setting("unit", unit)])
    return panel.transformations(joined(*columns))


def joined(*names: str) -> list[model.DataTransformerConfig]:
    """Joins the tables of a panel's queries by their labels, and names their values."""
    values = ["Value"] if len(names) == 1 else [f"Value #{chr(ord('A') + index)}" for index in range(len(names))]
    renamed = dict(zip(values, names, strict=True))
    return [transformation("merge"), transformation("organize", excludeByName={"Time": True}, renameByName=renamed)]
