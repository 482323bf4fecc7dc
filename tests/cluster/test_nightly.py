"""The CronWorkflow, scaled down, under the eye of a real Prometheus."""

import json
import math
import subprocess
import time
import urllib.request

import pytest

from cluster import NAMESPACE, await_load, call, ended, fetch, get, kubectl, make, until
from registry import Repository, serving
from scraper import scraping

pytestmark = pytest.mark.spoke

SMALL = [
    "network.emulator=builtin",
    "signatures.scheme=bls-multi",
    "load.rate=400",
    "warmup=1s",
    "duration=3s",
    "repeats=2",
]


@pytest.fixture
def repository(tmp_path):
    repository = Repository("quorumbench-validator")
    repository.push("first")
    with serving(repository) as registry:
        image = f"{registry}/{repository.name}:main"
        # A busy machine's noise is no regression.
        nightly = {
            "schedule": "* * * * *",
            "image": image,
            "validators": [4],
            "sets": SMALL,
            "marginPercent": 90,
        }
        # The test brings its own Prometheus, which `make install` cannot know of.
        (tmp_path / "values.json").write_text(json.dumps({"nightly": nightly, "monitoring": {"scraped": True}}))
        make("install", "NIGHTLY=on", helm=f"--values {tmp_path}/values.json")
        yield repository
        make("install")


def nights():
    workflows = get("workflows.argoproj.io", "-l", "workflows.argoproj.io/cron-workflow=quorumbench-nightly")["items"]
    return sorted(it["metadata"]["name"] for it in workflows)


def first_samples(prometheus, selector):
    """The time of each series' first sample above zero, by run and validator."""
    times = {}
    for series in prometheus.query(f"{selector}[1h]"):
        for at, value in series["values"]:
            if float(value) > 0:
                times.setdefault((series["metric"]["run"], series["metric"]["validator"]), at)
    return times


def test_two_nights_take_the_tags_image_and_are_scraped_and_compared(repository, tmp_path):
    with scraping(tmp_path / "prometheus", NAMESPACE) as prometheus:
        assert "ok       the nightly's manifest is sound" in call("quorumbench", "doctor", "--quick")
        (first,) = until("a night starts", nights)
        await_load(first, done=0)
        old, new = repository.tagged, repository.push("second")
        _, second = until("another starts", lambda: len(found := nights()) > 1 and found)
        due = prometheus.value("quorumbench_nightly_due_timestamp_seconds")
        assert due == pytest.approx(time.time() + 36 * 3600, abs=900)
        call("argo", "cron", "suspend", "-n", NAMESPACE, "quorumbench-nightly")
        endings = [ended(name) for name in (first, second)]
        assert [it["phase"] for it in endings] == ["Succeeded"] * 2, endings
        assert endings[0]["finishedAt"] <= endings[1]["startedAt"]

        for name, digest in ((first, old), (second, new)):
            runs = fetch(name, tmp_path / name)["runs"]
            assert [it["imageDigest"] for run in runs for it in run["validators"]] == [digest] * 8
        table = (tmp_path / second / "comparison.md").read_text()
        print(table)
        assert f"in {new} against {old}" in table and "| throughput " in table

        judged = f'quorumbench_nightly_regressions{{results="{second}", image="{new}", baseline_image="{old}"}}'
        until("the night is scraped", lambda: prometheus.query(judged))
        assert prometheus.value("count(quorumbench_run_info{experiment='nightly'})") == 4
        assert prometheus.value("quorumbench_nightly_due_timestamp_seconds") == math.inf
        own = f'results="{second}", experiment="nightly", protocol="jolteon", scheme="bls-multi", validators="4"'
        for metric in ("validator_committed_transactions_total", "load_latency_seconds_count"):
            series = prometheus.query(f"max_over_time(quorumbench_{metric}{{{own}, run='{runs[0]['id']}'}}[1h]) > 0")
            assert (
                len({(it["metric"]["validator"], it["metric"]["region"], it["metric"]["instance"]) for it in series})
                == 4
            )
        # Even in runs this short, no validator commits before Prometheus has reached it.
        reached = first_samples(prometheus, f'up{{{own}, job="quorumbench-validators"}}')
        committed = first_samples(prometheus, f"quorumbench_validator_committed_transactions_total{{{own}}}")
        assert len(reached) == 8 and all(reached[it] < committed[it] for it in reached), (reached, committed)
        assert prometheus.query(f"max_over_time(quorumbench_live_measuring{{{own}}}[1h])")
        rules = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
        assert [(it["health"], it["state"]) for it in rules] == [("ok", "inactive")] * 4
    kubectl("delete", "cronworkflow", "quorumbench-nightly")

    assert "no night named" in call("quorumbench", "results", "accept", "other", status=2)
    call("quorumbench", "results", "accept", second)
    fetch(second, tmp_path / "accepted")
    assert json.loads((tmp_path / "accepted" / "comparison.json").read_text())["accepted"] is True

    with subprocess.Popen(["quorumbench", "results", "open", "--no-browser"], stdout=subprocess.PIPE) as viewer:
        try:
            address = viewer.stdout.readline().decode().strip()
            assert address.startswith("http://127.0.0.1:")
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            listed = browser.open(address).read().decode().split("<h2>Nights")[1]
            assert f'href="reports/{second}"' in listed and "It was accepted." in listed
            assert b'id="verdict"' in browser.open(f"{address}reports/{second}").read()
        finally:
            viewer.terminate()


def test_a_night_that_hangs_is_stopped_so_that_the_next_starts_and_an_alert_says_so(tmp_path):
    """Under `Forbid`, one stale workflow holds back all later ones: argoproj/argo-workflows#2297."""
    nightly = {"schedule": "* * * * *", "validators": [4], "sets": [*SMALL, "duration=10m"]}
    (tmp_path / "values.json").write_text(json.dumps({"nightly": nightly}))
    make("install", helm=f"--values {tmp_path}/values.json")
    assert get("cronworkflow", "quorumbench-nightly")["spec"]["workflowSpec"]["activeDeadlineSeconds"] == 12 * 3600
    # The chart counts both times in hours.
    hurried = {
        "metadata": {"annotations": {"quorumbench.io/overdue-hours": "0"}},
        "spec": {"suspend": False, "workflowSpec": {"activeDeadlineSeconds": 40}},
    }
    kubectl("patch", "cronworkflow", "quorumbench-nightly", "--type=merge", "-p", json.dumps(hurried))
    try:
        with scraping(tmp_path / "prometheus", NAMESPACE) as prometheus:
            first, *_ = until("a second night starts", lambda: len(found := nights()) > 1 and found)
            ending = ended(first)
            assert ending["phase"] == "Failed" and "deadline" in json.dumps(ending).lower(), ending
            assert prometheus.query('ALERTS{alertname="QuorumbenchNightlyMissed"}')
    finally:
        kubectl("delete", "cronworkflow", "quorumbench-nightly")
        make("install")
