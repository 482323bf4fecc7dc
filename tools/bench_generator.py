"""Measures the load generator alone on one core, against a sink that commits whatever it reads.

Usage: bench_generator.py BINARY [RATE]. Needs Linux and two cores.
"""

import http.client
import json
import os
import resource
import secrets
import socket
import struct
import subprocess
import sys
import threading
import time
from typing import Any

TRANSACTION_BYTES = 512
WARMUP_SECONDS, WINDOW_SECONDS = 2, 10
VALIDATORS = 4


def commit_everything(listener: socket.socket, validator: int, token: str) -> None:
    """Ids rise by one, so counting bytes is enough to name them."""
    connection, _ = listener.accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.recv(struct.calcsize("!4sQH") + len(token), socket.MSG_WAITALL)
    buffer, received, told = bytearray(1 << 20), 0, 0
    try:
        while length := connection.recv_into(buffer):
            received += length
            whole = received // (4 + TRANSACTION_BYTES)
            if whole > told:
                connection.sendall(struct.pack("!QIQQ", whole, 1, (validator << 48) + told, whole - told))
                told = whole
    except ConnectionError:
        pass


def main(binary: str, rate: int) -> None:
    own_core, sink_core, *_ = sorted(os.sched_getaffinity(0))
    token, targets = secrets.token_hex(16), []
    os.sched_setaffinity(0, {own_core})
    command = [binary, "load", "--control", "127.0.0.1:0", "--supervised"]
    environment = {**os.environ, "QUORUMBENCH_TOKEN": token}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as load:
        os.sched_setaffinity(0, {sink_core})
        assert load.stdout
        address = load.stdout.readline().strip()

        def call(method: str, route: str, body: object = None) -> Any:
            api = http.client.HTTPConnection(address)
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            api.request(method, f"/v1/{route}", json.dumps(body), headers)
            answer = api.getresponse()
            if answer.status >= 300:
                sys.exit(f"{route}: {answer.read().decode()}")
            return json.loads(answer.read() or "null")

        for validator in range(VALIDATORS):
            listener = socket.create_server(("127.0.0.1", 0))
            threading.Thread(target=commit_everything, args=(listener, validator, token), daemon=True).start()
            targets.append({"validator": validator, "address": f"127.0.0.1:{listener.getsockname()[1]}"})
        parameters = {
            "validators": VALIDATORS,
            "load": {"rate": rate, "transactionSize": TRANSACTION_BYTES},
            "warmup": f"{WARMUP_SECONDS}s",
            "duration": f"{WINDOW_SECONDS}s",
        }
        call("PUT", "job", {"parameters": parameters, "seed": 1, "targets": targets})
        started = time.monotonic()
        call("POST", "start")
        time.sleep(WARMUP_SECONDS + WINDOW_SECONDS + 0.2)
        call("POST", "stop")
        seconds = time.monotonic() - started
        tallies = [call("GET", f"tally/{validator}") for validator in range(VALIDATORS)]
    committed = sum(tally["transactions"]["committed"] for tally in tallies)
    late = sum(tally["late"] for tally in tallies)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"load generator: {committed / WINDOW_SECONDS:,.0f} of {rate:,} tx/s, "
        f"{late:,} sent late, {(usage.ru_utime + usage.ru_stime) / seconds:.0%} of one core"
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
