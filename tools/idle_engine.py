"""An engine that does nothing: it calls each transaction committed at once, and has no peers.

A run against it therefore measures the adapter, as experiments/engines/adapter.yaml does.
"""

import json
import os
import select
import time

# Heights are microseconds, and every validator has one at each tick, so that the audit has some to compare.
TICK_MICROS = 100_000
TAG_CHARACTERS = 16


def say(**line: object) -> None:
    print(json.dumps(line), flush=True)


def commit(height: int, transactions: list[str]) -> int:
    tags = [transaction[:TAG_CHARACTERS] for transaction in transactions]
    say(commit={"height": height, "hash": f"{height:016x}", "transactions": tags})
    return height


def main() -> None:
    say(version="1.0")
    height = 0
    unread = ""
    is_assigned = False
    while True:
        has_input, _, _ = select.select([0], [], [], TICK_MICROS / 1e6)
        now = time.time_ns() // 1000
        if is_assigned and now - now % TICK_MICROS > height:
            height = commit(now - now % TICK_MICROS, [])
        if not has_input:
            continue
        if not (read := os.read(0, 1 << 16)):
            return
        *lines, unread = (unread + read.decode()).split("\n")
        if lines and not is_assigned:
            say(status={"connectedPeers": len(json.loads(lines.pop(0))["members"]) - 1})
            is_assigned = True
        if lines:
            height = commit(max(height + 1, now), lines)


if __name__ == "__main__":
    main()
