"""What Prometheus holds, against results.json and the manual."""

import html
import json
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest


def selector(watched, run):
    return f'results={json.dumps(watched.folder.name)}, run="{run["id"]}"'


def times_when(watched, series):
    (found,) = watched.prometheus.query(f"{series}[1h]")
    return [time for time, value in found["values"] if float(value) > 0]


def test_throughput_and_median_latency_agree_with_the_results(watched):
    run, value = watched.runs[0], watched.prometheus.value
    own = selector(watched, run)
    window = times_when(watched, f"quorumbench_live_measuring{{{own}}}")
    span, end = f"{round(1000 * (window[-1] - window[0])) + 500}ms", window[-1]
    throughput = value(f"sum(rate(quorumbench_load_committed_transactions_total{{{own}}}[{span}]))", time=end)
    buckets = f"sum by (le) (rate(quorumbench_load_latency_seconds_bucket{{{own}}}[{span}]))"
    median, stored = value(f"histogram_quantile(0.5, {buckets})", time=end), run["latencyMs"]["p50"] / 1000
    print(f"PromQL: {throughput:.1f} tx/s, {median:.3f} s; results.json: {run['throughputTps']} tx/s, {stored:.3f} s")
    assert throughput == pytest.approx(run["throughputTps"], rel=0.05)
    bounds = [float(series["metric"]["le"]) for series in watched.prometheus.query(buckets, time=end)]
    assert len(bounds) > 20 and min(it for it in bounds if it >= median) == min(it for it in bounds if it >= stored)


def test_the_stages_under_load_and_afterwards_agree_with_the_results(watched):
    run, value = watched.runs[0], watched.prometheus.value
    own = selector(watched, run)
    end = times_when(watched, f"quorumbench_live_measuring{{{own}}}")[-1]
    stages = value(f"sum(quorumbench_load_stage_seconds_total{{{own}}})", time=end)
    assert stages == pytest.approx(value(f"sum(quorumbench_load_latency_seconds_sum{{{own}}})", time=end), rel=0.02)
    for stage, stored in run["stagesMs"].items():
        assert value(f'quorumbench_run_stage_seconds{{{own}, stage="{stage}"}}') == pytest.approx(stored / 1000)


def test_finished_runs_outlive_their_validators(watched):
    assert not watched.prometheus.query('{__name__=~"quorumbench_(validator|load|live)_.*"}')
    for run in watched.runs:
        (info,) = watched.prometheus.query(f"quorumbench_run_info{{{selector(watched, run)}}}")
        assert info["metric"]["status"] == run["status"]
        exported = watched.prometheus.query(
            f"quorumbench_run_throughput_transactions_per_second{{{selector(watched, run)}}}"
        )
        assert [float(it["value"][1]) for it in exported] == (
            [] if run["status"] == "invalid" else [run["throughputTps"]]
        )


def test_a_runs_explanation_is_exported(watched):
    run, value = watched.runs[1], watched.prometheus.value
    own = selector(watched, run)
    (found,) = watched.prometheus.query(f"quorumbench_run_bottleneck_validators{{{own}}}")
    assert found["metric"]["resource"] == run["bottleneck"]["resource"]
    assert int(found["value"][1]) == len(run["bottleneck"]["validators"])
    assert value(f"quorumbench_run_busiest_upload_ratio{{{own}}}") == run["busiestPercent"]["upload"] / 100
    for phase in run["phases"]:
        median = phase.get("latencyOfAllMs", phase["latencyMs"])["p50"]
        assert value(f'quorumbench_run_{phase["name"]}_latency_seconds{{{own}, percentile="50"}}') == median / 1000


def test_a_fault_is_marked_while_it_lasts(watched):
    run = watched.runs[1]
    marked = times_when(watched, f'quorumbench_live_faulty_validators{{{selector(watched, run)}, kind="crash"}}')
    (fault,) = run["faults"]
    assert 0 < marked[-1] - marked[0] < fault["endSeconds"] - fault["startSeconds"] + 2


def test_each_validator_has_as_many_series_in_any_committee_and_all_are_labelled(watched):
    counts = set()
    for run, size, regions in zip(watched.runs, (4, 7), ({"none"}, {"eu-west-1", "eu-central-1"}), strict=False):
        match = f'{{__name__=~"quorumbench_(validator|load)_.*", {selector(watched, run)}}}'
        series = watched.prometheus.ask("series", **{"match[]": match})
        counts.add(len(series) / size)
        scheme = run["parameters"]["signatures"]["scheme"]
        described = {(it["experiment"], it["protocol"], it["scheme"], it["validators"], it["region"]) for it in series}
        assert described == {("watched", "jolteon", scheme, str(size), region) for region in regions}
    print(f"series for each validator: {counts}")
    assert len(counts) == 1


def test_promtool_accepts_the_names(watched):
    for page in watched.pages:
        assert "quorumbench_" in page
        subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)


def test_the_manual_lists_the_metrics_that_there_are(watched):
    rows = [line.split("|")[1] for line in Path("docs/metrics.md").read_text().splitlines() if line.startswith("| `")]
    documented = set(re.findall(r"`((?:validator|load|live|run|nightly)_\w+)`", "".join(rows)))
    documented |= set(re.findall(r"\| `(run_\w+)", Path("docs/figures.md").read_text()))
    exported = set(re.findall(r"^# TYPE quorumbench_(\w+)", "".join(watched.pages), re.MULTILINE))
    # These need a planned fault, a container and a CronWorkflow.
    elsewhere = {"live_faulty_validators", "validator_throttled_seconds_total", "nightly_due_timestamp_seconds"}
    # This needs another engine.
    elsewhere |= {"validator_adapter_cpu_seconds_total"}
    # Only the simulator limits a download.
    elsewhere |= {"run_busiest_download_ratio"}
    # On a busy machine, latency may not settle within the short run.
    elsewhere |= {"run_back_to_normal_seconds", "run_burst_drain_seconds"}
    assert documented == exported | elsewhere
    assert set(re.findall(r"quorumbench_(\w+)", Path("monitoring/alerts.yaml").read_text())) <= documented


def test_the_report_links_each_run_to_its_time(watched):
    report = (watched.folder / "report.html").read_text()
    for run in watched.runs:
        assert f'href="{html.escape(run["dashboard"])}"' in report
        start, end = (int(re.search(rf"&{name}=(\d+)", run["dashboard"])[1]) / 1000 for name in ("from", "to"))
        times = [datetime.fromisoformat(run[name]).timestamp() for name in ("startedAt", "finishedAt")]
        assert start == times[0] and times[1] + 15 < end < times[1] + 30, "a scrape of the results falls within it"


def test_the_alerts_pass_their_unit_tests():
    subprocess.run(["promtool", "test", "rules", "monitoring/alerts.test.yaml"], check=True)
    alerts = re.findall(r"alert: (\w+)", Path("monitoring/alerts.yaml").read_text())
    assert len(alerts) == 4 and all(name in Path("monitoring/alerts.test.yaml").read_text() for name in alerts)
