"""Chaos Mesh's delay and loss, on a node whose kernel has netem. Its cores are emulated, so loads are tiny."""

import base64
import json
import statistics
import urllib.request

import pytest

from cluster import NAMESPACE, apply, back_from_a_crash, condition, fetch, finished, get, kubectl, status, until
from cluster import read as read_results
from prometheus import read
from scraper import scraping

pytestmark = pytest.mark.netem

ON_THE_NODE = {"nodeSelector": {"kernel": "netem"}, "tolerations": [{"key": "kernel", "operator": "Exists"}]}
LIGHT = {"placement": ON_THE_NODE, "warmup": "5s", "duration": "20s", "load": {"rate": 10}}
SCHEMES = ["ed25519", "bls-multi"]
# From the table of AWS's regions.
ROUND_TRIPS_MS = {
    ("eu-central-1", "us-east-1"): 93,
    ("ap-southeast-2", "eu-central-1"): 251.5,
    ("ap-southeast-2", "us-east-1"): 199.7,
}


def run(name, folder, **spec):
    apply(name, **{**LIGHT, **spec})
    ending = finished(name, minutes=30)
    runs = fetch(name, folder)["runs"]
    for it in runs:
        print(it["status"], it["throughputTps"], it["latencyMs"], it["network"])
    assert condition(ending, "Measured")["status"] == "True", ending
    assert {validator["node"] for it in runs for validator in it["validators"]} == {"netem"}
    return runs


def median_latency(runs, scheme):
    return statistics.mean(it["latencyMs"]["p50"] for it in runs if it["parameters"]["signatures"]["scheme"] == scheme)


def test_eddsa_against_bls_from_kubectl_apply_to_the_report_and_the_same_on_the_built_in_emulator(tmp_path):
    compared = {"repeats": 2, "matrix": {"signatures.scheme": SCHEMES}}
    # Both are scraped, since that takes a good part of the emulated cores.
    with scraping(tmp_path / "prometheus", NAMESPACE) as prometheus:
        shaped = run("shaped", tmp_path / "shaped", network={"rtt": "200ms", "emulator": "chaos-mesh"}, **compared)
        own = f'results="{status("shaped")["workflow"]}"'
        stored = f'count(quorumbench_run_latency_seconds{{{own}, emulator="chaos-mesh", percentile="50"}}) == 4'
        until("the results are scraped", lambda: prometheus.query(stored))
        live = prometheus.query(f"count by (scheme) (max_over_time(quorumbench_validator_height{{{own}}}[1h]) > 0)")
        built_in = run("built-in", tmp_path / "built-in", network={"rtt": "200ms", "emulator": "builtin"}, **compared)
    assert {it["metric"]["scheme"]: it["value"][1] for it in live} == {"ed25519": "8", "bls-multi": "8"}
    for it in shaped:
        assert (it["status"], it["network"]["emulator"]) == ("ok", "chaos-mesh")
        assert it["network"]["measuredRttMs"] == pytest.approx(200, rel=0.1)
    report = (tmp_path / "shaped" / "report.html").read_text()
    assert "network emulator: chaos-mesh" in report and all(scheme in status("shaped")["result"] for scheme in SCHEMES)

    for scheme in SCHEMES:
        assert median_latency(shaped, scheme) == pytest.approx(median_latency(built_in, scheme), rel=0.1)


def test_three_regions_have_the_tables_round_trips(tmp_path):
    (it,) = run("regions", tmp_path / "out", network={"regions": ["us-east-1", "eu-central-1", "ap-southeast-2"]})
    assert it["network"]["emulator"] == "chaos-mesh"
    measured = {tuple(link["regions"]): link["measuredRttMs"] for link in it["network"]["links"]}
    for regions, round_trip in ROUND_TRIPS_MS.items():
        assert measured[regions] == pytest.approx(round_trip, rel=0.1)


def test_unlike_validators_get_their_own_round_trips_and_uploads(tmp_path):
    table = """\
,New York,Tōkyō,Zürich,Sydney
New York,2,150,100,200
Tōkyō,190,2,220,120
Zürich,120,260,2,280
Sydney,240,160,320,2
"""
    uploads = {"New York": "4Mbit", "Tōkyō": "4Mbit", "Zürich": "2Mbit", "Sydney": "1Mbit"}
    members = [{"site": site, "bandwidth": upload} for site, upload in uploads.items()]
    (it,) = run("unlike", tmp_path / "out", committee={"members": members}, network={"roundTrips": table})
    network = it["network"]
    assert (it["status"], network["emulator"]) == ("ok", "chaos-mesh")
    # A ping takes half of each direction's entry.
    measured = sorted(link["measuredRttMs"] for link in network["links"])
    assert measured == pytest.approx([110, 140, 170, 220, 240, 300], rel=0.1)
    assert sorted(upload["measuredMbit"] for upload in network["uploads"]) == pytest.approx([1, 2, 4], rel=0.15)


def test_two_percent_of_the_packets_are_lost(tmp_path):
    load = {"rate": 10, "transactionSize": "8KB"}
    (it,) = run("loss", tmp_path / "out", network={"rtt": "200ms", "loss": "2%"}, load=load, duration="40s")
    assert it["network"]["emulator"] == "chaos-mesh" and 1 < it["network"]["measuredLossPercent"] < 3
    assert it["retransmissions"] > 0


def test_over_a_thousand_packets_are_in_flight_and_none_is_dropped(tmp_path):
    # UDP sends a whole batch at once, where TCP would take a minute to open its window.
    spec = {
        "network": {"rtt": "2s"},
        "transport": {"name": "udp"},
        "protocol": {"timeout": "20s"},
        "load": {"rate": 2, "transactionSize": "600KB"},
    }
    (it,) = run("in-flight", tmp_path / "out", **spec)
    assert it["network"]["peakDelayedPackets"] > 1000 and it["network"]["measuredLossPercent"] == 0
    assert set(read_results(tmp_path / "out")["environment"]["socketBuffers"].values()) == {128 << 20}


def test_a_full_link_is_saturated_and_drops_nothing_and_serves_every_region(tmp_path):
    network = {"regions": ["us-east-1", "eu-central-1", "ap-southeast-2", "ap-northeast-1"], "bandwidth": "1Mbit"}
    load = {"rate": 80, "transactionSize": "4KB"}
    (it,) = run("full", tmp_path / "out", network=network, load=load, duration="40s", protocol={"batchSize": "16KB"})
    # Each validator sends its quarter of the load to three others.
    line_rate = 1e6 / 8 / 4000 * 4 / 3
    assert (it["status"], it["network"]["emulator"], it["network"]["measuredLossPercent"]) == (
        "saturated",
        "chaos-mesh",
        0,
    )
    assert 0.6 * line_rate < it["throughputTps"] < 1.1 * line_rate


def test_the_delay_and_the_raised_limit_outlast_a_partition_and_a_crash():
    faults = [
        {"kind": "partition", "ids": [3], "at": "1s", "for": "3s"},
        {"kind": "crash", "ids": [3], "at": "20s", "for": "3s"},
    ]
    apply("faults", **{**LIGHT, "duration": "10m"}, network={"rtt": "200ms"}, faults=faults)
    pod = until("the validator is back", lambda: back_from_a_crash(3))
    (secret,) = get("secrets", "-l", "quorumbench.io/trial")["items"]
    token = {"Authorization": f"Bearer {base64.b64decode(secret['data']['token']).decode()}"}
    egress = json.loads(read(urllib.request.Request(f"http://{pod['status']['podIP']}:7003/v1/egress", headers=token)))
    assert egress["queuePackets"] > 1_000_000 and egress["drops"] == 0
    kubectl("delete", "experiment", "faults")
