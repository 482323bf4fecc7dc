"""A whole engine for quorumbench's adapter. docs/engines.md describes the lines that it reads and prints.

    quorumbench conform -- quorumbench adapt -- python3 examples/engine.py

It is a replicated log with a fixed leader, validator 0. Followers forward their transactions to the leader, which
sends blocks to all. A block commits once over two thirds of the validators have stored it. That survives crashes,
and no lies, and it stands still while the leader is down.
"""

import asyncio
import contextlib
import hashlib
import json
import sys
from pathlib import Path
from typing import Any

LEADER = 0
BLOCK_SECONDS = 0.01
MAX_UNCOMMITTED_BLOCKS = 500
MAX_LINE_BYTES = 256 << 20
# So many characters of base64 hold the first 10 bytes, by which the adapter knows a transaction.
TAG_CHARACTERS = 16

Block = list[str]


def say(**line: object) -> None:
    print(json.dumps(line), flush=True)


def send(peer: asyncio.StreamWriter, **message: object) -> None:
    peer.write(json.dumps(message).encode() + b"\n")


def host_and_port(address: str) -> tuple[str, int]:
    host, port = address.rsplit(":", 1)
    return host, int(port)


class Log:
    """The blocks, with a line for each in a file that survives a restart."""

    def __init__(self, folder: str) -> None:
        self.file = Path(folder, "blocks.jsonl").open("a+b", buffering=0)  # noqa: SIM115
        self.file.seek(0)
        text = self.file.readall()
        # A crash may have cut the last line short.
        whole = text[: text.rfind(b"\n") + 1]
        self.file.truncate(len(whole))
        self.blocks: list[Block] = [json.loads(line) for line in whole.splitlines()]
        self.committed = 0
        self.hash = b""

    def append(self, block: Block) -> None:
        self.file.write(json.dumps(block).encode() + b"\n")
        self.blocks.append(block)

    def commit_up_to(self, height: int) -> None:
        """After a restart this tells of the old blocks again, which the adapter allows."""
        for block in self.blocks[self.committed : height]:
            self.committed += 1
            self.hash = hashlib.sha256(self.hash + json.dumps(block).encode()).digest()
            tags = [transaction[:TAG_CHARACTERS] for transaction in block]
            say(commit={"height": self.committed, "hash": self.hash.hex(), "transactions": tags})


class Leader:
    def __init__(self, log: Log, size: int) -> None:
        self.log = log
        self.waiting: Block = []
        self.followers: dict[int, asyncio.StreamWriter] = {}
        # How many blocks each validator has stored.
        self.stored = [0] * size

    async def submit(self, transaction: str) -> None:
        while len(self.log.blocks) - self.log.committed > MAX_UNCOMMITTED_BLOCKS:
            await asyncio.sleep(BLOCK_SECONDS)
        self.waiting.append(transaction)

    async def run(self, address: str) -> None:
        await asyncio.start_server(self.serve, *host_and_port(address), limit=MAX_LINE_BYTES)
        while True:
            await asyncio.sleep(BLOCK_SECONDS)
            if self.waiting:
                block, self.waiting = self.waiting, []
                self.log.append(block)
                for follower in self.followers.values():
                    send(follower, block=block)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        hello = json.loads(await reader.readline())
        index = hello["index"]
        for block in self.log.blocks[hello["stored"] :]:
            send(writer, block=block)
        send(writer, committed=self.log.committed)
        self.followers[index] = writer
        say(status={"connectedPeers": len(self.followers)})
        self.on_stored(index, hello["stored"])
        with contextlib.suppress(OSError, json.JSONDecodeError):
            async for line in reader:
                message = json.loads(line)
                if "transaction" in message:
                    await self.submit(message["transaction"])
                else:
                    self.on_stored(index, message["stored"])
        writer.close()
        if self.followers.get(index) is writer:
            del self.followers[index]

    def on_stored(self, index: int, count: int) -> None:
        self.stored[index] = count
        self.stored[LEADER] = len(self.log.blocks)
        quorum = 2 * len(self.stored) // 3 + 1
        height = sorted(self.stored)[-quorum]
        if height > self.log.committed:
            self.log.commit_up_to(height)
            for follower in self.followers.values():
                send(follower, committed=height)


class Follower:
    def __init__(self, log: Log, size: int, index: int) -> None:
        self.log = log
        self.size = size
        self.index = index
        self.leader: asyncio.StreamWriter | None = None

    async def submit(self, transaction: str) -> None:
        while self.leader is None:
            await asyncio.sleep(BLOCK_SECONDS)
        send(self.leader, transaction=transaction)
        with contextlib.suppress(OSError):
            await self.leader.drain()

    async def run(self, address: str) -> None:
        while True:
            with contextlib.suppress(OSError, json.JSONDecodeError):
                await self.follow(*await asyncio.open_connection(*host_and_port(address), limit=MAX_LINE_BYTES))
            self.leader = None
            await asyncio.sleep(0.1)

    async def follow(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            send(writer, index=self.index, stored=len(self.log.blocks))
            async for line in reader:
                # A relay takes a connection even while its peer is down, so only an answer shows a link.
                if self.leader is None:
                    self.leader = writer
                    say(status={"connectedPeers": self.size - 1})
                message = json.loads(line)
                if "block" in message:
                    self.log.append(message["block"])
                    send(writer, stored=len(self.log.blocks))
                else:
                    self.log.commit_up_to(message["committed"])


async def main() -> None:
    lines = asyncio.StreamReader(limit=MAX_LINE_BYTES)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    say(version="1.0", honours=[])
    if not (first := await lines.readline()):
        return
    assignment: dict[str, Any] = json.loads(first)
    index, members = assignment["index"], assignment["members"]
    log = Log(assignment["data"])
    role = Leader(log, len(members)) if index == LEADER else Follower(log, len(members), index)
    async with asyncio.TaskGroup() as tasks:
        # The leader's address is where it listens, and at a follower it is where the relay to the leader does.
        running = tasks.create_task(role.run(members[LEADER]["address"]))
        async for line in lines:
            await role.submit(line.decode().strip())
        running.cancel()


if __name__ == "__main__":
    asyncio.run(main())
