"""Asks Prometheus what Grafana would."""

import json
import math
import re
import subprocess
import sys
import urllib.parse
from pathlib import Path

import pytest

FILES = sorted(Path("dashboards/json").glob("*.json"))
# Four times the panels' least step.
BUILT_IN = {"__rate_interval": "8s"}


def fill(text, values):
    return re.sub(r"\$(\w+)", lambda found: {**BUILT_IN, **values}[found[1]], text)


def as_literal(variable, value):
    """Grafana escapes a value for a pattern where the variable may have several, and always for a string."""
    return json.dumps(re.sub(r"([\\.()|^$*+?\[\]{}])", r"\\\1", value) if variable.get("multi") else value)[1:-1]


def variables(board):
    return [it for it in board["templating"]["list"] if it["type"] == "query"]


def choices(watched, board):
    """Every way to set the variables, with `All` where there is one."""
    chosen = [{}]
    for variable in variables(board):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        wider = []
        for values in chosen:
            offered = watched.prometheus.ask(f"label/{label}/values", **{"match[]": fill(series, values)})
            assert offered, (variable["name"], values)
            literals = (
                [variable["allValue"]] if variable.get("includeAll") else [as_literal(variable, it) for it in offered]
            )
            wider += [{**values, variable["name"]: it} for it in literals]
        chosen = wider
    return chosen


def has_data(watched, target, values, span):
    expression, (start, end) = fill(target["expr"], values), span
    if target.get("instant"):
        samples = [it["value"] for it in watched.prometheus.query(expression, time=end)]
    else:
        found = watched.prometheus.ask("query_range", query=expression, start=start, end=end, step=2)["result"]
        samples = [sample for it in found for sample in it["values"]]
    return any(math.isfinite(float(value)) for _, value in samples)


def targets(board):
    return [(panel["title"], target) for panel in board["panels"] for target in panel.get("targets", [])]


def test_the_committed_json_is_what_the_source_builds(tmp_path):
    subprocess.run([sys.executable, "dashboards/build.py", tmp_path], check=True)
    built = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert len(built) == 4 and built == {file.name: file.read_text() for file in FILES}, "run `make generate`"


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_panel_is_described_and_every_query_returns_data(watched, file):
    board = json.loads(file.read_text())
    for panel in (it for it in board["panels"] if it["type"] != "row"):
        assert panel["description"] and panel["targets"], panel["title"]
        assert panel.get("interval") == "2s" or "__rate_interval" not in json.dumps(panel), panel["title"]
        assert panel["type"] == "table" or panel["fieldConfig"]["defaults"]["unit"], panel["title"]
    queries = targets(board) + [(it["name"], it) for it in board["annotations"].get("list", [])]
    settings = choices(watched, board)
    empty = [name for name, query in queries if not any(has_data(watched, query, it, watched.span) for it in settings)]
    print(f"{len(queries)} queries and {len(variables(board))} variables")
    assert len(queries) >= 10 and not empty


def open_link(run):
    """The live dashboard, with the variables and the time range of a run's link."""
    board = json.loads(Path("dashboards/json/live.json").read_text())
    link = urllib.parse.urlsplit(run["dashboard"])
    given = dict(urllib.parse.parse_qsl(link.query))
    assert link.path == f"/d/{board['uid']}"
    values = {it["name"]: as_literal(it, given[f"var-{it['name']}"]) for it in variables(board)}
    return board, values, tuple(int(given[name]) / 1000 for name in ("from", "to"))


def figures(watched, board, values, end):
    """The numbers that the stat panels show for a time range with this end."""
    shown = {}
    for panel in (it for it in board["panels"] if it["type"] == "stat"):
        (target,) = panel["targets"]
        assert target["instant"] and not target.get("range"), "so that there is one value to reduce"
        found = watched.prometheus.query(fill(target["expr"], values), time=end)
        shown[panel["title"]] = [float(series["value"][1]) for series in found]
    return shown


def test_a_link_fills_the_live_dashboard_with_its_run_alone(watched):
    board, values, (start, end) = open_link(watched.runs[0])
    for title, target in targets(board):
        assert has_data(watched, target, values, (start, end)), title
        assert target.get("instant") or not has_data(watched, target, values, (end, watched.span[1])), title


def test_a_links_figures_are_those_of_the_report_also_for_a_run_of_one_second(watched):
    measured = [run for run in watched.runs if run["status"] == "ok"]
    assert {"10s", "1s"} <= {run["parameters"]["duration"] for run in measured}
    for run in measured:
        board, values, (_, end) = open_link(run)
        # The one burst adds 500 transactions to 8 s.
        offered = 1000 + 500 / 8 * len(run["parameters"]["load"].get("bursts", []))
        assert figures(watched, board, values, end) == {
            "Offered": [pytest.approx(offered)],
            "Committed": [pytest.approx(run["throughputTps"])],
            "Median latency": [pytest.approx(run["latencyMs"]["p50"] / 1000)],
            "p99 latency": [pytest.approx(run["latencyMs"]["p99"] / 1000)],
        }


def test_the_offered_rate_is_reached_within_the_first_seconds_of_load(watched):
    board, values, _ = open_link(watched.runs[0])
    (offered,) = watched.prometheus.query(f'quorumbench_live_measuring{{run="{watched.runs[0]["id"]}"}}[1h]')
    third_scrape = offered["values"][2][0]
    assert figures(watched, board, values, third_scrape)["Offered"] == [pytest.approx(1000, rel=0.25)]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_links_and_switches_are_in_view(file):
    board = json.loads(file.read_text())
    assert board["links"] and not any("placement" in it for it in board["links"] + board["annotations"].get("list", []))
