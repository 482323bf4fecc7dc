"""Runs a committee of asonnino/hotstuff's `node` under an open loop of load, and reads what it committed from its logs.

The node must be built with the feature `benchmark`. Its default parameters apply: batches of 500 KB or 100 ms.
"""

import json
import math
import re
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

TRANSACTION_BYTES = 512
WARMUP_SECONDS = 5
DRAIN_SECONDS = 2
START_SECONDS = 30
TICK_SECONDS = 0.01
# Fewer than a batch holds, so that every batch has a sample, and with it a digest of its own.
MAX_BURST = 500
FIRST_PORT = 20_000

SAMPLE = re.compile(r"Batch (\S+) contains sample tx (\d+)")
SIZE = re.compile(r"Batch (\S+) contains (\d+) B")
COMMIT = re.compile(r"\[(\S+) .* Committed B\d+ -> (\S+)")


@dataclass
class Result:
    throughput_tps: float
    p99_ms: float


class Client:
    """Sends one validator's load in bursts. The first transaction of each is a sample, which the node logs.

    The reference's own client makes a system call for each transaction, which would take its validators' cores.
    """

    def __init__(self, validator: int, rate: float) -> None:
        self.validator = validator
        self.socket = connect(port(validator, "transactions"))
        count = min(math.ceil(rate * TICK_SECONDS), MAX_BURST)
        self.period = count / rate
        # As in its own client: the length, a byte that is 0 in a sample, an id, and zeros.
        plain = struct.pack("!IB", TRANSACTION_BYTES, 1).ljust(4 + TRANSACTION_BYTES, b"\0")
        self.burst = bytearray(plain * count)
        self.unsent = memoryview(b"")
        self.bursts = 0

    def sample_id(self, burst: int) -> int:
        return (self.validator << 32) + burst

    def send_due(self, elapsed: float) -> None:
        with suppress(BlockingIOError):
            while self.unsent or self.bursts * self.period <= elapsed:
                if not self.unsent:
                    struct.pack_into("!BQ", self.burst, 4, 0, self.sample_id(self.bursts))
                    self.unsent = memoryview(self.burst)
                    self.bursts += 1
                self.unsent = self.unsent[self.socket.send(self.unsent) :]


def port(validator: int, purpose: str) -> int:
    return FIRST_PORT + 3 * validator + ["consensus", "mempool", "transactions"].index(purpose)


def connect(to: int) -> socket.socket:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError):
            connection = socket.create_connection(("127.0.0.1", to))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setblocking(False)
            return connection
        time.sleep(0.05)
    raise SystemExit(f"the reference did not listen within {START_SECONDS} s")


def write_committee(node: Path, validators: int, folder: Path) -> None:
    consensus, mempool = {}, {}
    for validator in range(validators):
        keys = folder / f"keys-{validator}.json"
        subprocess.run([node, "keys", "--filename", keys], check=True)
        name = json.loads(keys.read_text())["name"]
        consensus[name] = {"stake": 1, "address": f"127.0.0.1:{port(validator, 'consensus')}"}
        mempool[name] = {
            "stake": 1,
            "mempool_address": f"127.0.0.1:{port(validator, 'mempool')}",
            "transactions_address": f"127.0.0.1:{port(validator, 'transactions')}",
        }
    committee = {"consensus": {"authorities": consensus, "epoch": 1}, "mempool": {"authorities": mempool, "epoch": 1}}
    (folder / "committee.json").write_text(json.dumps(committee))


def start(node: Path, validator: int, folder: Path) -> subprocess.Popen[bytes]:
    files = [f"--keys=keys-{validator}.json", "--committee=committee.json", f"--store=store-{validator}"]
    with (folder / f"log-{validator}").open("w") as log:
        return subprocess.Popen([node, "-vv", "run", *files], cwd=folder, stderr=log)


def offer(clients: list[Client], seconds: float) -> float:
    """Returns when the load began, on the clock of the logs."""
    began = time.time()
    while (elapsed := time.time() - began) < seconds:
        for client in clients:
            client.send_due(elapsed)
        time.sleep(TICK_SECONDS - (time.time() - began) % TICK_SECONDS)
    return began


def read_log(log: str, client: Client, began: float, seconds: int) -> tuple[int, list[float]]:
    """Of one validator's own load: the transactions that committed in the window, and the samples' latencies."""
    sizes = {batch: int(size) for batch, size in SIZE.findall(log)}
    if not sizes:
        raise SystemExit("the reference logged no batch; build it with `--features benchmark`")
    # A batch may be in several blocks, and counts once.
    committed_at: dict[str, float] = {}
    for stamp, batch in COMMIT.findall(log):
        committed_at.setdefault(batch, datetime.fromisoformat(stamp).timestamp() - began)
    end = WARMUP_SECONDS + seconds
    in_window = [size for batch, size in sizes.items() if WARMUP_SECONDS <= committed_at.get(batch, math.inf) < end]

    samples = {int(sample): committed_at.get(batch, math.inf) for batch, sample in SAMPLE.findall(log)}
    bursts = range(math.ceil(WARMUP_SECONDS / client.period), math.ceil(end / client.period))
    latencies = [samples.get(client.sample_id(burst), math.inf) - burst * client.period for burst in bursts]
    return sum(in_window) // TRANSACTION_BYTES, latencies


def run(node: Path, validators: int, rate: int, seconds: int, scratch: Path) -> Result:
    with tempfile.TemporaryDirectory(dir=scratch, prefix="reference-") as name:
        folder = Path(name)
        write_committee(node, validators, folder)
        with ExitStack() as running:
            processes = []
            for validator in range(validators):
                processes.append(running.enter_context(start(node, validator, folder)))
                running.callback(processes[-1].kill)
            clients = [Client(validator, rate / validators) for validator in range(validators)]
            for client in clients:
                running.enter_context(client.socket)
            # Its validators dial each other again after 200 ms, 400 ms and so on.
            time.sleep(1)
            began = offer(clients, WARMUP_SECONDS + seconds + DRAIN_SECONDS)
            if any(process.poll() is not None for process in processes):
                raise SystemExit("a validator of the reference ended during its run")
        logs = [read_log((folder / f"log-{it.validator}").read_text(), it, began, seconds) for it in clients]
    latencies = sorted(latency for _, own in logs for latency in own)
    return Result(sum(count for count, _ in logs) / seconds, 1e3 * latencies[int(0.99 * len(latencies))])
