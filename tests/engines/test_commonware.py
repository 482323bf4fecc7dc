"""The validator on commonware. `make test-commonware` builds it, and runs these."""

import subprocess

import pytest

from runs import CRASH_AND_PARTITION, assert_recovered_with_one_order, results, run

pytestmark = pytest.mark.commonware

ENGINE = {"name": "commonware"}


def test_it_keeps_the_contract():
    subprocess.run(["quorumbench", "conform", "--engine", "commonware"], check=True)


def test_each_scheme_commits_with_certificates_of_its_own_size(tmp_path):
    schemes = {"signatures.scheme": ["ed25519", "bls-multi", "bls-threshold"]}
    run(tmp_path, engine=ENGINE, matrix=schemes, network={"rtt": "100ms"})
    runs = results(tmp_path)
    assert [it["transactions"]["committed"] for it in runs] == [600] * 3
    listed, multi, threshold = (it["certificateBytes"] for it in runs)
    assert listed > 3 * 64 > multi > threshold == 48


def test_it_survives_a_crash_and_a_partition(tmp_path):
    settings = {"protocol": {"timeout": "1s"}, "network": {"rtt": "40ms"}}
    run(tmp_path, engine=ENGINE, **settings, faults=CRASH_AND_PARTITION, duration="16s")
    assert_recovered_with_one_order(*results(tmp_path))
