"""An agent with --listen, and a client for it."""

import http.client
import re
import signal
import socket
from dataclasses import dataclass

from support.agent import Control
from support.harness import PATIENCE, STACKTAP, wait_until
from support.pprof import Profile

PROFILE = "/debug/pprof/profile"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def profile(self):
        assert self.status == 200, self.body
        assert self.headers["Content-Type"] == "application/octet-stream"
        return Profile(self.body)

    def assert_error(self, status, words):
        """It is in the form that pprof shows."""
        assert self.status == status and words in self.body.decode(), self
        assert self.headers["Content-Type"].startswith("text/plain") and self.headers["X-Go-Pprof"]


def receive(connection):
    response = connection.getresponse()
    answer = Answer(response.status, response.headers, response.read())
    connection.close()
    return answer


class Server:
    """It is listening by the time that this has been made."""

    def __init__(self, cgroup, folder, *arguments, listen=0, command=None):
        self.log, self.ctl = folder / "agent.log", Control(folder / "control")
        command = command or [STACKTAP, "agent", "--control", self.ctl.path]
        flags = ["-F", 999, "--listen", listen, *arguments]
        with open(self.log, "w") as log:
            self.process = cgroup.start(*command, *flags, stderr=log)
        wait_until(lambda: self._address() or self.process.poll() is not None)
        assert self._address(), self.log.read_text()
        self.url, host, port = self._address().groups()
        self.host, self.port = host.strip("[]"), int(port)

    def _address(self):
        return re.search(r"listening on (http://(\S+):(\d+))\n", self.log.read_text())

    def connect(self):
        return socket.create_connection((self.host, self.port), PATIENCE)

    def ask(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)
        connection.request(method, path, headers=headers)
        return connection

    def get(self, path, **options):
        return receive(self.ask(path, **options))

    def metrics(self):
        lines = self.get("/metrics").body.decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if line[0] != "#")
        return {name: float(value) for name, value in pairs}

    def wait_for(self, **wanted):
        """Waits until the metrics of those names, less their prefix, have those values."""
        items = {(f"stacktap_{name}", value) for name, value in wanted.items()}
        wait_until(lambda: items <= self.metrics().items())

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()
