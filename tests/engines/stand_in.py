"""Usage: stand_in.py FLAW. A validator that breaks one rule of the contract.

It is our own validator behind a proxy, which spoils what passes through the control API and the client port.
"""

import contextlib
import http.client
import http.server
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

FLAW = sys.argv[1]
TOKEN = os.environ["QUORUMBENCH_TOKEN"]
DATA = Path(os.environ["QUORUMBENCH_DATA"])
HAS_RESTARTED = (DATA / "assignment.json").exists()
TIMES_BYTES = 81


def address(text):
    host, port = text.strip().rsplit(":", 1)
    return host, int(port)


def start_validator():
    if FLAW == "forgets its assignment":
        (DATA / "assignment.json").unlink(missing_ok=True)
    command = ["validator", "--threads=1"]
    if FLAW == "never talks to a peer":
        command = ["adapt", "--", sys.executable, Path(__file__).parents[2] / "tools/idle_engine.py"]
    hidden = {"QUORUMBENCH_CONTROL_ADDRESS": "127.0.0.1:0", "QUORUMBENCH_CLIENT_ADDRESS": "127.0.0.1:0"}
    validator = subprocess.Popen(["quorumbench", *command], env=os.environ | hidden, stdout=subprocess.PIPE, text=True)
    return address(validator.stdout.readline())


def call(method, path, body=None, token=TOKEN):
    with contextlib.closing(http.client.HTTPConnection(*VALIDATOR)) as connection:
        connection.request(method, path, body, {"Authorization": f"Bearer {token}", "Content-Type": "application/json"})
        answer = connection.getresponse()
        return answer.status, answer.getheader("Content-Type"), answer.read()


def spoil_assignment(assignment):
    if FLAW == "ignores its delay":
        assignment["emulation"]["delayMicros"] = [0] * 4
    if FLAW == "ignores its upload":
        assignment["emulation"]["bitsPerSecond"] = None
    if FLAW == "ignores execution":
        del assignment["parameters"]["execution"]
    return assignment


def spoil_info(info):
    info["clientPort"] = CLIENTS.getsockname()[1]
    if FLAW in ("ignores its delay", "ignores its upload"):
        info["capabilities"].remove("probe")
    if FLAW == "never talks to a peer":
        info["capabilities"] = []
    if FLAW == "has another version":
        info["contract"] = 2
    if FLAW == "is never idle":
        info["run"] = "some"
    if FLAW == "never names its run":
        info["run"] = None
    return info


def spoil_commits(commits):
    me = json.loads((DATA / "assignment.json").read_text())["index"]
    for commit in commits:
        if FLAW == "has a constant hash":
            commit["hash"] = "00"
        if FLAW == "forks":
            commit["hash"] += f"{me:02x}"
        if FLAW == "shares no height":
            commit["height"] = 4 * commit["height"] + 3 - me
    return commits


class Control(http.server.BaseHTTPRequestHandler):
    def token(self):
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        is_let_in = {
            "takes a call without a token": not given,
            "takes the start of the token": given and TOKEN.startswith(given),
            "leaves one route open": self.path == "/v1/probe",
        }
        return TOKEN if is_let_in.get(FLAW) else given

    def answer(self, body):
        route, _, query = self.path.partition("?")
        if route == "/metrics":
            return metrics()
        if route == "/v1/assignment" and body:
            body = json.dumps(spoil_assignment(json.loads(body)))
        if route == "/v1/conditions" and body and FLAW == "ignores a cut":
            return 204, None, b""
        if route == "/v1/commits" and FLAW == "ignores `after` in commits":
            query = "after=0"
        if route == "/v1/commits" and FLAW == "shares no height":
            query = f"after={int(query.removeprefix('after=')) // 4}"
        status, content_type, answer = call(self.command, f"{route}?{query}", body, self.token())
        spoilers = {"/v1/info": spoil_info, "/v1/commits": spoil_commits}
        if FLAW == "never connects":
            spoilers["/v1/status"] = lambda _: {"connectedPeers": 2}
        if FLAW == "probes a shorter way":
            spoilers["/v1/probe"] = lambda report: report | {"rttMs": [[1] for _ in report["rttMs"]]}
        if status == 200 and route in spoilers:
            answer = json.dumps(spoilers[route](json.loads(answer))).encode()
        if (FLAW, status) in [("takes an invalid assignment", 422), ("takes a second assignment", 409)]:
            status, answer = 204, b""
        return status, content_type, answer

    def serve(self):
        status, content_type, answer = self.answer(self.rfile.read(int(self.headers.get("Content-Length", "0"))))
        self.send_response(status)
        if content_type:
            self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_PUT = do_POST = serve


def metrics():
    status, content_type, page = call("GET", "/metrics")
    spoilt = {
        "wants the token for metrics": (401, None, b""),
        "gives metrics no type": (status, None, page),
        "gives metrics as JSON": (status, content_type, b'{"height": 1}'),
        "shows the token in metrics": (status, content_type, page + f'run{{token="{TOKEN}"}} 1\n'.encode()),
    }
    return spoilt.get(FLAW, (status, content_type, page))


def read(stream, count):
    data = stream.read(count)
    if len(data) < count:
        raise EOFError
    return data


def is_first_copy(transaction):
    """The validators of a committee have their folders side by side."""
    try:
        (DATA.parent / f"seen-{transaction[:8].hex()}").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def pass_transactions(client, validator):
    while True:
        prefix = read(client, 4)
        length = int.from_bytes(prefix)
        if not 8 <= length <= 1 << 20:
            if FLAW == "puts up with a bad length":
                client.read()
            return
        if FLAW == "takes only small transactions" and length > 1 << 16:
            return
        transaction = read(client, length)
        if FLAW != "drops a copy" or is_first_copy(transaction):
            validator.sendall(prefix + transaction)


class Notices:
    """Passes notices on to one client. Their numbers are doubled, which leaves room for a repetition."""

    latest = 0

    def __init__(self, client):
        self.client = client
        self.last = 0

    def send(self, number, rest):
        self.last = number
        self.client.sendall(struct.pack(">Q", number) + rest)

    def pass_on(self, validator, has_times):
        if has_times:
            self.client.sendall(read(validator, 8))
        while True:
            number, count = struct.unpack(">QI", read(validator, 12))
            rest = struct.pack(">I", count) + read(validator, 16 * count)
            if has_times:
                times = read(validator, TIMES_BYTES)
                rest += times[:1] + bytes(8) + times[9:] if FLAW == "has stages that do not add up" else times
            Notices.latest = max(Notices.latest, number)
            self.send(1 if FLAW == "counts anew after a crash" and HAS_RESTARTED else 2 * number, rest)
            if FLAW == "announces again":
                threading.Timer(0.5, lambda rest=rest: self.send(self.last + 1, rest)).start()


def until_closed(client, work, *arguments):
    with contextlib.suppress(OSError, EOFError):
        work(*arguments)
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)


def serve_client(client):
    stream = client.makefile("rb")
    magic, after, length = struct.unpack(">4sQH", read(stream, 14))
    token = read(stream, length)
    if FLAW == "takes any client":
        token = TOKEN.encode()
    after = {"replays nothing": Notices.latest, "replays everything": 0}.get(FLAW, after // 2)
    with socket.create_connection(("127.0.0.1", VALIDATORS_CLIENT_PORT)) as validator:
        validator.sendall(struct.pack(">4sQH", magic, after, len(token)) + token)
        in_background(until_closed, client, Notices(client).pass_on, validator.makefile("rb"), magic == b"QBS1")
        until_closed(client, pass_transactions, stream, validator)
        with contextlib.suppress(OSError):
            validator.shutdown(socket.SHUT_RDWR)


def accept_clients():
    while True:
        client, _ = CLIENTS.accept()
        in_background(until_closed, client, serve_client, client)


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


CLIENTS = socket.create_server(address(os.environ["QUORUMBENCH_CLIENT_ADDRESS"]))
CONTROL = http.server.ThreadingHTTPServer(address(os.environ["QUORUMBENCH_CONTROL_ADDRESS"]), Control)
VALIDATOR = start_validator()
VALIDATORS_CLIENT_PORT = json.loads(call("GET", "/v1/info")[2])["clientPort"]
in_background(accept_clients)
CONTROL.serve_forever()
