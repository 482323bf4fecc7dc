"""`quorumbench conform` passes sound validators, and names the rule that each broken stand-in breaks."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

STAND_IN = Path(__file__).with_name("stand_in.py")
# A check mostly waits, so many committees fit on two cores.
AT_ONCE = 10
# Each flaw, with words of the part that must be broken, and of the reason. The slowest to show come first.
FLAWS = {
    "never connects": ("reports its peers as connected", "did not happen"),
    "drops a copy": ("a peer was given too", "never announced its copy"),
    "forgets its assignment": ("resumes unaided", "came back idle"),
    "counts anew after a crash": ("commits again after the crash", "numbers must rise"),
    "ignores its upload": ("no faster than its upload", "one copy takes"),
    "takes only small transactions": ("8 B and of 1 MiB", ""),
    "ignores a cut": ("while it is cut off", "could not have left it"),
    "has a constant hash": ("hash that follows", "no later height has another hash"),
    "puts up with a bad length": ("breaks the client protocol", "kept the connection open"),
    "takes any client": ("client's connection without the token", "kept the connection open"),
    "replays nothing": ("replays notices", "did not get the notices"),
    "ignores execution": ("time of execution", "were announced after"),
    "ignores its delay": ("delays its messages", "a round trip to any peer"),
    "has stages that do not add up": ("stages", "add up to"),
    "forks": ("same commit order", "different orders"),
    "shares no height": ("same commit order", "share no height"),
    "ignores `after` in commits": ("hash that follows", "not above"),
    "never talks to a peer": ("without a quorum", "two of the four validators were down"),
    "replays everything": ("replays notices", "numbers must rise"),
    "announces again": ("each committed transaction once", "twice"),
    "probes a shorter way": ("probes its links", "The round trip was 1.0 ms"),
    "wants the token for metrics": ("/metrics", "401"),
    "gives metrics no type": ("/metrics", "Content-Type"),
    "gives metrics as JSON": ("/metrics", "no sample"),
    "shows the token in metrics": ("/metrics", "shows the run's token"),
    "takes a second assignment": ("refuses another", "not 409"),
    "never names its run": ("takes its assignment", "that of the assignment"),
    "has another version": ("takes its assignment", "version 2"),
    "takes an invalid assignment": ("invalid assignment", "not 422"),
    "takes a call without a token": ("control calls without the token", "with no token"),
    "takes the start of the token": ("control calls without the token", "half of the token"),
    "leaves one route open": ("control calls without the token", "/v1/probe"),
    "is never idle": ("idle at first", "must be null"),
}
# Each with the number of parts that apply to it.
SOUND = {
    "cometbft": (["--engine", "cometbft"], 21),
    "our validator": (["--", "quorumbench", "validator"], 23),
    "the stand-in without a flaw": (["--", sys.executable, STAND_IN, "none"], 23),
    "the example engine": (["--", "quorumbench", "adapt", "--", sys.executable, "examples/engine.py"], 21),
}


def conform(arguments, folder, last_part=None):
    """The lines that it prints, until it has judged `last_part`, and its exit status."""
    command = ["quorumbench", "conform", *arguments]
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": folder}) as process:
        for line in process.stdout:
            lines.append(line.strip())
            if last_part and last_part in line:
                process.send_signal(signal.SIGINT)
    return lines, process.returncode


@pytest.fixture(scope="module")
def findings(request, tmp_path_factory):
    """Starts those that the selected tests ask for."""
    folder = str(tmp_path_factory.mktemp("conform"))
    chosen = [item.callspec.params["name"] for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        started = {}
        for name in chosen:
            if name in SOUND:
                started[name] = pool.submit(conform, SOUND[name][0], folder)
            else:
                started[name] = pool.submit(conform, ["--", sys.executable, STAND_IN, name], folder, FLAWS[name][0])
        yield started


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_validator_keeps_every_part(findings, name):
    lines, status = findings[name].result()
    assert [line.split()[0] for line in lines] == ["ok"] * SOUND[name][1] and status == 0, "\n".join(lines)


@pytest.mark.parametrize("name", FLAWS)
def test_a_flaw_is_named(findings, name):
    lines, _ = findings[name].result()
    part, reason = FLAWS[name]
    place = next((at for at, line in enumerate(lines) if part in line), None)
    assert place is not None and lines[place].startswith("BROKEN") and reason in lines[place + 1], "\n".join(lines)
