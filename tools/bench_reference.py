"""Runs our validator and the reference Jolteon in turn, and prints the table for docs/performance.md.

The reference listens on every address, whatever it is told. Both sides therefore run in a new network namespace, which
has only loopback.
"""

import argparse
import fcntl
import json
import os
import signal
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import reference_jolteon
from reference_jolteon import Result

MANIFEST = Path(__file__).parent.parent / "experiments/bench/reference.yaml"
SECONDS, LONG_SECONDS = 15, 60
LATENCY_RATE = 50_000
# The search for the reference's best rate starts at this many transactions a second, over the committee's size.
FIRST_COPIES_PER_SECOND = 320_000
STEP = 1.25
STUDIES = ["peak-4", "peak-10", "latency"]


@dataclass
class Bench:
    binary: Path
    node: Path
    scratch: Path
    repeats: int

    def ours(self, validators: int, seconds: int, rate: int | None = None) -> Result:
        """Without a rate, that of the manifest applies, which is far beyond the capacity."""
        sets = [f"validators={validators}", f"duration={seconds}s", "repeats=1"]
        sets += [f"load.rate={rate}"] if rate else []
        with tempfile.TemporaryDirectory() as out:
            command = [str(self.binary), "run", str(MANIFEST), f"--out={out}", f"--scratch={self.scratch}"]
            done = subprocess.run(command + [f"--set={it}" for it in sets], capture_output=True, text=True, check=False)
            if done.returncode != 0:
                sys.exit(done.stderr)
            (run,) = json.loads(Path(out, "results.json").read_text())["runs"]
        if run["status"] != ("ok" if rate else "saturated"):
            sys.exit(f"our run with {' '.join(sets)} ended {run['status']}: {run['reason']}")
        result = Result(run["throughputTps"], run["latencyMs"]["p99"] if rate else float("inf"))
        return noted(f"quorumbench, {validators} validators, {seconds} s", result)

    def reference(self, validators: int, seconds: int, rate: int) -> Result:
        result = reference_jolteon.run(self.node, validators, rate, seconds, self.scratch)
        return noted(f"reference, {validators} validators, {seconds} s, {rate:,} tx/s offered", result)

    def best_rate(self, validators: int) -> int:
        """The reference may commit less when it is offered too much, so its peak has to be searched for."""
        rate = FIRST_COPIES_PER_SECOND // validators
        committed = {rate: self.reference(validators, SECONDS, rate).throughput_tps}
        # Downwards if the first rate was too much already. It ends after two steps that bring no gain.
        step = STEP if committed[rate] > 0.9 * rate else 1 / STEP
        while (best := max(committed, key=committed.__getitem__)) in list(committed)[-2:]:
            rate = round(rate * step)
            committed[rate] = self.reference(validators, SECONDS, rate).throughput_tps
        return best

    def peak(self, validators: int, with_long_runs: bool) -> None:
        rate = self.best_rate(validators)
        theirs, ours, long = [], [], []
        for _ in range(self.repeats):
            theirs.append(self.reference(validators, SECONDS, rate).throughput_tps)
            ours.append(self.ours(validators, SECONDS).throughput_tps)
            if with_long_runs:
                long.append(self.ours(validators, LONG_SECONDS).throughput_tps)
        print_row(f"{validators} validators, peak tx/s", theirs, ours)
        if long:
            print_row(f"the same, over {LONG_SECONDS} s", [], long)

    def latency(self) -> None:
        theirs, ours = [], []
        for _ in range(self.repeats):
            theirs.append(self.reference(4, SECONDS, LATENCY_RATE).p99_ms)
            ours.append(self.ours(4, SECONDS, LATENCY_RATE).p99_ms)
        print_row(f"4 validators at {LATENCY_RATE:,} tx/s, p99 in ms", theirs, ours)


def noted(what: str, result: Result) -> Result:
    print(f"{what}: {result.throughput_tps:,.0f} tx/s, p99 {result.p99_ms:,.0f} ms", file=sys.stderr)
    return result


def print_row(measurement: str, theirs: list[float], ours: list[float]) -> None:
    def cell(values: list[float]) -> str:
        return f"{statistics.mean(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})" if values else ""

    ratio = f"{statistics.mean(ours) / statistics.mean(theirs):.2f}" if any(theirs) else ""
    print(f"| {measurement} | {cell(theirs)} | {cell(ours)} | {ratio} |", flush=True)


def bring_loopback_up() -> None:
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="quorumbench")
    parser.add_argument("node", type=Path, help="the reference's `node`, or the folder that holds it")
    parser.add_argument("--study", action="append", choices=STUDIES, help="only this; may be repeated")
    parser.add_argument("--scratch", type=Path, default=Path("/dev/shm"), help="the folder for both sides' stores")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 101), metavar="1..100")
    parser.add_argument("--short", action="store_true", help=f"leave out our runs of {LONG_SECONDS} s")
    parser.add_argument("--confined", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    node = arguments.node / "node" if arguments.node.is_dir() else arguments.node
    for program in (arguments.binary, node):
        if not (program.is_file() and os.access(program, os.X_OK)):
            parser.error(f"{program} is not a program")
    if not arguments.scratch.is_dir():
        parser.error(f"--scratch: {arguments.scratch} is not a folder")
    if not arguments.confined:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv, "--confined"])
    bring_loopback_up()
    # So that the validators are ended, and their stores removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    bench = Bench(arguments.binary.resolve(), node.resolve(), arguments.scratch.resolve(), arguments.repeats)
    print("| measurement | reference | quorumbench | ratio |\n|---|---|---|---|", flush=True)
    for study in arguments.study or STUDIES:
        if study == "latency":
            bench.latency()
        else:
            bench.peak(int(study.removeprefix("peak-")), with_long_runs=not arguments.short)


if __name__ == "__main__":
    main()
