"""A strict server on loopback for both push protocols, which misbehaves when it is told to."""

import contextlib
import ssl
import threading
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.push_formats import READERS, Upload

HANG, HANG_UP = "hang", "hang up"


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    takes: bool = True  # whether a 200 means that the profile is stored


@dataclass
class Request:
    path: str
    headers: Message
    client: str | None  # the name in its certificate
    uploads: list[Upload]
    time: float

    @property
    def upload(self):
        (only,) = self.uploads
        return only


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _read(self, body):
        assert len(self.headers) == len(set(self.headers.keys())), "a header is repeated"
        (read,) = (read for path, read in self.server.readers.items() if self.path.endswith(path))
        peer = self.connection.getpeercert() if self.server.tls else None
        client = peer["subject"][0][0][1] if peer else None
        return Request(self.path, self.headers, client, read(self.headers, body), time.monotonic())

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(size)) < size:
            self.close_connection = True
            return
        try:
            reply = self.server.take(self._read(body))
        except Exception:
            self.server.faults.append(traceback.format_exc())
            reply = Reply(400)
        if reply is HANG:
            self.server.closing.wait()
        self.close_connection = reply in (HANG, HANG_UP) or "Content-Length" in reply.headers
        if reply not in (HANG, HANG_UP):
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)


class Receiver(ThreadingHTTPServer):
    """
    Holds its port from the start, and refuses connections until open(). It answers with the next
    of `script`, and after those with what `rule` returns for the request.
    """

    def __init__(self, tls=None, port=0):
        super().__init__(("127.0.0.1", port), Handler, bind_and_activate=False)
        self.socket.bind(self.server_address)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.socket.getsockname()[1]}"
        self.tls, self.script, self.rule = tls, [], lambda request: Reply()
        self.readers = READERS
        self.requests, self.taken, self.faults = [], [], []
        self.closing, self._lock, self._thread = threading.Event(), threading.Lock(), None

    def open(self):
        self.server_activate()
        self._thread = threading.Thread(target=self.serve_forever, args=[0.01])
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        if self._thread:
            self.shutdown()
        self.server_close()
        assert not self.faults, self.faults[0]

    def finish_request(self, request, address):
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            secure = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            with secure:
                super().finish_request(secure, address)

    def take(self, request):
        with self._lock:
            reply = self.script.pop(0) if self.script else self.rule(request)
            if isinstance(reply, Reply) and reply.status == 200 and reply.takes:
                self.taken += request.uploads
            self.requests.append(request)
            return reply

    def stored(self):
        """As in Pyroscope, only one profile counts for each series and millisecond."""
        keys = (
            (u.service, u.host, *sorted(u.resource.items()), u.time // 10**6) for u in self.taken
        )
        return list(dict(zip(keys, self.taken, strict=True)).values())

    def totals(self):
        totals = Counter()
        for upload in self.stored():
            totals[upload.service] += upload.total
        return totals
