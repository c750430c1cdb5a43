"""A loopback proxy that shows each request to a rule, which may pass it on to the server behind it, or misbehave."""

import contextlib
import io
import random
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import BinaryIO

from servers import Server


@dataclass
class Message:
    line: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    missing: int = 0
    """The connection is closed this many bytes before the end."""

    @property
    def method(self) -> str:
        return self.line.split()[0]

    @property
    def target(self) -> str:
        return self.line.split()[1]

    @property
    def status(self) -> int:
        return int(self.target)

    def matches(self, pattern: str) -> bool:
        return re.search(pattern, f"{self.method} {self.target}") is not None

    def without(self, *names: str) -> "Message":
        """Drops the signature too, since it covers those headers. So this is for the public bucket."""
        names = (*names, "authorization", "x-amz-date", "x-amz-content-sha256")
        return Message(self.line, {name: value for name, value in self.headers.items() if name not in names}, self.body)

    def encode(self) -> bytes:
        headers = {**self.headers, "content-length": str(len(self.body))}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{self.line}\r\n{head}\r\n".encode("latin-1") + self.body[: len(self.body) - self.missing]


def answer(status: int, code: str = "", **headers: str) -> Message:
    body = f"<Error><Code>{code}</Code></Error>" if code else "<html>from the proxy"
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Message(f"HTTP/1.1 {status} Proxy", headers, body.encode())


def receive(stream: BinaryIO) -> Message:
    message = Message(stream.readline().decode("latin-1").rstrip())
    while (line := stream.readline().decode("latin-1")) != "\r\n":
        if not line:
            raise EOFError
        name, value = line.split(":", 1)
        message.headers[name.lower()] = value.strip()
    if message.headers.pop("transfer-encoding", None):
        while size := int(stream.readline(), 16):
            message.body += stream.read(size + 2)[:-2]
        stream.readline()
    else:
        size = int(message.headers.get("content-length", 0))
        message.body = stream.read(size)
        if len(message.body) < size:
            raise EOFError
    return message


Forward = Callable[[Message], Message]
Rule = Callable[[Message, Forward], Message | None]
"""Returns the answer, or None to close the connection without one."""


def faithful(request: Message, forward: Forward) -> Message:
    return forward(request)


class Upstream:
    def __init__(self, port: int) -> None:
        self.port = port
        self.stream: BinaryIO | None = None

    def __call__(self, request: Message) -> Message:
        if self.stream is None:
            with socket.create_connection(("127.0.0.1", self.port)) as connection:
                self.stream = connection.makefile("rwb")
        line = re.sub(r" http://[^/]*", " ", request.line, count=1)  # As sent to a proxy that the client knows of.
        request.headers.pop("expect", None)
        self.stream.write(Message(line, request.headers, request.body).encode())
        self.stream.flush()
        reply = receive(self.stream)
        # MinIO also closes, unannounced, after it has refused an upload.
        if reply.headers.pop("connection", "") == "close" or (request.body and reply.status >= 400):
            self.close()
        return reply

    def close(self) -> None:
        if self.stream is not None:
            self.stream.close()
        self.stream = None


class Intake(io.RawIOBase):
    def __init__(self, connection: socket.socket, proxy: "Proxy") -> None:
        self.connection, self.proxy = connection, proxy

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:
        size = self.connection.recv_into(buffer)
        if self.proxy.bytes_per_second:
            time.sleep(size / self.proxy.bytes_per_second)
        return size


class Proxy(Server):
    def __init__(self, server: Server, tls: ssl.SSLContext | None = None) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        super().__init__(self.listener.getsockname()[1])
        self.server, self.tls = server, tls
        self.rule: Rule = faithful
        self.requests: list[Message] = []
        self.connections = 0
        self.bytes_per_second = 0
        """At which it takes requests in. 0: no limit."""
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection = self.listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections += 1
                threading.Thread(target=self.serve, args=(connection,), daemon=True).start()

    def serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError, EOFError), contextlib.closing(Upstream(self.server.port)) as forward:
            if self.tls is not None:
                connection = self.tls.wrap_socket(connection, server_side=True)
            with connection, io.BufferedReader(Intake(connection, self)) as stream:
                while True:
                    request = receive(stream)
                    self.requests.append(request)
                    reply = answer(403) if request.method == "CONNECT" else self.rule(request, forward)
                    if reply is not None:
                        connection.sendall(reply.encode())
                    if reply is None or reply.missing:
                        return

    def count(self, pattern: str = "") -> int:
        return sum(request.matches(pattern) for request in self.requests)

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def ignoring(*headers: str) -> Rule:
    return lambda request, forward: forward(request.without(*headers))


def strict() -> Rule:
    """Adds what Amazon documents and MinIO lacks: If-Match on DELETE, and on a key that is missing."""
    turn = threading.Lock()

    def rule(request: Message, forward: Forward) -> Message:
        with turn:
            if "if-match" in request.headers:
                key = request.target.split("?")[0]
                now = forward(Message(f"GET {key} HTTP/1.1", {"host": request.headers["host"]}))
                if now.status == 404:
                    return answer(404, "NoSuchKey")
                if now.headers["etag"] != request.headers["if-match"]:
                    return answer(412, "PreconditionFailed")
            return forward(request)

    return rule


class Trap:
    """A rule that treats the nth request that matches in a way of its own, and counts those that match."""

    def __init__(self, pattern: str, treat: Rule, nth: int = 0, otherwise: Rule = faithful) -> None:
        self.pattern, self.treat, self.nth, self.otherwise = pattern, treat, nth, otherwise
        self.turn = threading.Lock()
        self.seen = 0

    @property
    def sprung(self) -> bool:
        return self.seen > self.nth

    def __call__(self, request: Message, forward: Forward) -> Message | None:
        with self.turn:
            matches = request.matches(self.pattern)
            self.seen += matches
            springs = matches and self.seen == self.nth + 1
        return (self.treat if springs else self.otherwise)(request, forward)


class Hold:
    """A rule that keeps a request on its way to the server, until it is let go."""

    def __init__(self) -> None:
        self.reached, self.released, self.landed = threading.Event(), threading.Event(), threading.Event()

    def __call__(self, request: Message, forward: Forward) -> Message:
        self.reached.set()
        self.released.wait(300)
        reply = forward(request)
        self.landed.set()
        return reply

    def await_request(self) -> None:
        assert self.reached.wait(120)

    def let_go(self) -> None:
        self.released.set()
        assert self.landed.wait(120)


def lose_answer(request: Message, forward: Forward) -> None:
    forward(request)


def lose_request(request: Message, forward: Forward) -> None:
    return None


def fail_before(request: Message, forward: Forward) -> Message:
    return answer(503, "SlowDown")


def fail_after(request: Message, forward: Forward) -> Message:
    forward(request)
    return answer(502)


def cut_body(request: Message, forward: Forward) -> Message | None:
    reply = forward(request)
    reply.missing = (len(reply.body) + 1) // 2
    return reply if reply.missing else None


FAULTS: list[Rule] = [lose_answer, lose_request, fail_before, fail_after, cut_body]


def unreliable(share: float, otherwise: Rule = faithful) -> Rule:
    dice, turn = random.Random(5), threading.Lock()

    def rule(request: Message, forward: Forward) -> Message | None:
        with turn:
            fault = dice.choice(FAULTS) if dice.random() < share else faithful
        return fault(request, lambda request: otherwise(request, forward))

    return rule
