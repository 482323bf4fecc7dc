import math

import pytest
from intervals import Interval, Outcome, Rule
from results import MEAN, TPS, Runs, ratio

AT_MOST = Rule("a ratio", most=1.1)


def runs(values, status="ok", host=False):
    def run(repeat, value):
        return {"repeat": repeat, TPS: value, "latencyMs": {"mean": value}, "status": status, "hostSaturated": host}

    return Runs([run(repeat, value) for repeat, value in enumerate(values)])


def test_an_interval_is_student_s():
    interval = Interval.of([10, 11, 12, 13, 14])
    assert (interval.low, interval.high) == pytest.approx((10.037, 13.963), abs=0.001)
    assert Interval.of([10]).high == math.inf


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([1.0, 1.01, 1.02, 1.0, 1.01], Outcome.HELD),
        ([1.3, 1.31, 1.32, 1.3, 1.31], Outcome.DID_NOT_HOLD),
        ([0.8, 1.2, 0.9, 1.1, 1.0], Outcome.INCONCLUSIVE),
        ([1.0], Outcome.INCONCLUSIVE),
    ],
)
def test_the_whole_interval_decides(values, outcome):
    assert AT_MOST.judge(Interval.of(values))[0] is outcome


def test_a_doubt_widens_the_interval_and_is_named():
    doubted = Interval(1.05, 1.04, 1.06).doubted("the model", 0.1, 0.1)
    assert AT_MOST.judge(doubted) == (Outcome.INCONCLUSIVE, "the model")


def test_what_all_repeats_of_one_number_share_cancels():
    interval = ratio(TPS, runs([10, 200, 3000]), runs([5, 100, 1500]))
    assert (interval.low, interval.high) == (2, 2)


def test_a_run_that_measured_the_host_can_only_have_done_better():
    slow, fast = [10, 11, 12], [100, 110, 120]
    assert AT_MOST.judge(ratio(TPS, runs(slow), runs(fast, host=True)))[0] is Outcome.HELD
    assert AT_MOST.judge(ratio(TPS, runs(slow, host=True), runs(fast)))[0] is Outcome.INCONCLUSIVE
    assert AT_MOST.judge(ratio(MEAN, runs(slow, host=True), runs(fast)))[0] is Outcome.HELD
    assert AT_MOST.judge(ratio(MEAN, runs(slow), runs(fast, host=True)))[0] is Outcome.INCONCLUSIVE


def test_the_latency_of_a_saturated_run_is_a_floor():
    assert AT_MOST.judge(ratio(MEAN, runs([1, 1], "saturated"), runs([2, 2])))[0] is Outcome.INCONCLUSIVE
    assert AT_MOST.judge(ratio(MEAN, runs([3, 3], "saturated"), runs([2, 2])))[0] is Outcome.DID_NOT_HOLD


def test_one_sure_rival_is_enough_to_be_the_largest():
    unsure = Interval(0.5, 0.4, 0.6).doubted("the host", math.inf, math.inf)
    assert AT_MOST.judge(Interval.largest([unsure, Interval(2, 1.9, 2.1)]))[0] is Outcome.DID_NOT_HOLD
    assert AT_MOST.judge(Interval.largest([unsure, Interval(1, 0.9, 1.05)]))[0] is Outcome.INCONCLUSIVE
