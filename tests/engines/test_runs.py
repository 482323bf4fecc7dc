"""Experiments on CometBFT and on the example engine."""

import contextlib
import csv
import http.client
import re
import subprocess
import sys
import time

import pytest

from runs import CRASH_AND_PARTITION, assert_recovered_with_one_order, command, results, run

EXAMPLE = f"mine=quorumbench adapt -- {sys.executable} examples/engine.py"
COMETBFT = {"engine": {"name": "cometbft"}, "settings": {"preset": "tuned"}}


def test_one_report_ranks_three_engines_and_names_their_versions(tmp_path):
    cases = [{"protocol": {"batchDelay": "20ms"}}, COMETBFT, {"engine": {"name": "mine"}}]
    printed = run(tmp_path, "--engine", EXAMPLE, cases=cases, network={"rtt": "100ms"})
    ours, cometbft, mine = results(tmp_path)
    assert (cometbft["engine"], mine["engine"]) == (
        {"name": "cometbft", "version": "0.40.1"},
        {"name": "mine", "version": "1.0"},
    )
    assert "adapter" not in ours and cometbft["adapter"]["peakRssBytes"] != cometbft["peakRssBytes"]
    assert all(it["transactions"]["committed"] == 600 and it["latencyMs"]["p50"] > 100 for it in (cometbft, mine))
    subprocess.run(["quorumbench", "report", tmp_path / "out", "--export", tmp_path / "export"], check=True)
    with (tmp_path / "export/summary.csv").open() as file:
        rows = [(row["conditions"], row["contender"], row["protocol.name"]) for row in csv.DictReader(file)]
    assert rows == [("", "quorumbench jolteon", "jolteon"), ("", "cometbft tuned", ""), ("", "mine", "")]
    caution = "A difference between engines is not a difference between protocols"
    assert caution in printed and caution in (tmp_path / "out/report.html").read_text()


def test_cometbft_connects_although_dials_cross_on_a_long_link(tmp_path):
    run(tmp_path, **COMETBFT, network={"rtt": "800ms"}, load={"rate": 20}, warmup="0s")
    assert results(tmp_path)[0]["transactions"]["committed"] == 60


@pytest.fixture
def exporter(tmp_path):
    """The address at which Prometheus would read the live runs."""
    serve = ["quorumbench", "metrics", tmp_path, "--listen=127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.terminate()


def counts(exporter):
    """The transactions that validator 1 has committed, by the adapter's count and by CometBFT's."""
    with contextlib.closing(http.client.HTTPConnection(exporter)) as connection:
        connection.request("GET", "/metrics")
        page = connection.getresponse().read().decode()
    names = ["quorumbench_validator_committed_transactions_total", "cometbft_consensus_total_txs"]
    found = [re.search(rf'^{name}{{.*validator="1".*}} (\S+)$', page, re.MULTILINE) for name in names]
    return [float(it[1]) for it in found] if all(found) else None


def test_cometbft_survives_a_crash_and_a_partition_and_counts_as_we_do(tmp_path, exporter):
    settings = {"signatures": {"scheme": "ecdsa"}, "stake": [3, 4, 4, 3], "network": {"rtt": "40ms"}}
    started = command(tmp_path, **COMETBFT, **settings, faults=CRASH_AND_PARTITION, duration="16s")
    seen = []
    with subprocess.Popen(started) as process:
        while process.poll() is None:
            seen.append(counts(exporter))
            time.sleep(0.1)
    assert process.returncode == 0
    (stored,) = results(tmp_path)
    assert_recovered_with_one_order(stored)

    # The two are read a moment apart, so a block may come between them. One miscount would part them for good.
    agreed = max(ours for ours, theirs in filter(None, seen) if ours == theirs)
    print(
        f"both counted {agreed:.0f}; the last readings were {list(filter(None, seen))[-3:]}; {stored['transactions']}"
    )
    assert agreed >= 0.9 * stored["transactions"]["committed"]


@pytest.mark.parametrize(
    ("flags", "spec", "words"),
    [
        ([], {"engine": {"name": "mine"}}, "`--engine mine=PROGRAM`"),
        (["--engine", "mine=./absent"], {"engine": {"name": "mine"}}, "`./absent` is no program"),
        (["--engine", EXAMPLE], {}, "no run has the engine `mine`"),
        ([], COMETBFT | {"resources": {"cpu": 1}}, "spec.resources.cpu: the local backend cannot limit"),
        ([], {"cases": [COMETBFT, {"network": {"loss": "1%"}}]}, "the packet emulator"),
        (["--backend", "sim"], COMETBFT, "spec.engine: the simulator does not support"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_starts(tmp_path, flags, spec, words):
    assert words in run(tmp_path, *flags, status=2, **spec) and not (tmp_path / "out").exists()


def test_a_setting_that_an_engine_has_not_declared_fails_its_run(tmp_path):
    printed = run(tmp_path, "--engine", EXAMPLE, status=1, engine={"name": "mine"}, protocol={"timeout": "1s"})
    assert "protocol.timeout: `mine` does not list this" in printed


def test_no_engine_outlives_a_runner_that_is_killed(tmp_path):
    def engines():
        return subprocess.run(
            ["pgrep", "-f", f"start --home {tmp_path}"], capture_output=True, check=False
        ).stdout.split()

    with subprocess.Popen(command(tmp_path, **COMETBFT, duration="60s")) as process:
        until(lambda: len(engines()) == 4)
        process.kill()
    until(lambda: not engines() and not list((tmp_path / "out").glob(".store-*")))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)
