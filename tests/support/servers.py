"""Real servers on loopback, whose programs the environment names."""

import base64
import contextlib
import json
import os
import re
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import pytest

from support.harness import PATIENCE, ROOT, STACKTAP, wait_until
from support.installing import run
from support.pushing import NO_PROXY

LOOPBACK = "127.0.0.1"


def program(variable):
    if not os.environ.get(variable):
        pytest.skip(f"${variable} is not set; docs/testing.md says what it names")
    return os.environ[variable]


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def ask(url, body=None, headers=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(url, body, headers or {}), timeout=PATIENCE).read()


def accepts(port):
    socket.create_connection((LOOPBACK, port)).close()
    return True


def from_the_docs(page, first_words):
    """The block of YAML that starts so."""
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs" / page).read_text())
    (block,) = (block for block in blocks if block.startswith(first_words))
    return block


class Process:
    """A server that can be stopped and started again. `probe` may raise OSError until it is up."""

    def __init__(self, folder, command, probe):
        self.folder, self.command, self.probe = folder, list(map(str, command)), probe
        self.process = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        def is_ready():
            assert self.process.poll() is None, self.log[-3000:]
            with contextlib.suppress(OSError):
                return self.probe()
            time.sleep(0.1)

        with open(self.folder / "log", "a") as log:
            options = {"cwd": self.folder, "env": NO_PROXY, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(self.command, **options)
        wait_until(is_ready)

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()


class Collector(Process):
    """An OpenTelemetry Collector with the configuration in the docs, as `edit` changes it."""

    def __init__(self, folder, edit):
        (port,) = free_ports(1)
        text = from_the_docs("push.md", "receivers:").replace(
            "localhost:4318", f"{LOOPBACK}:{port}"
        )
        quiet = "service:\n  telemetry: {metrics: {level: none}}\n"
        (folder / "collector.yaml").write_text(edit(text).replace("service:\n", quiet))
        flags = ["--config", "collector.yaml", "--feature-gates", "service.profilesSupport"]
        super().__init__(folder, [program("OTELCOL"), *flags], lambda: accepts(port))
        self.url = f"http://{LOOPBACK}:{port}"


class Parca(Process):
    def __init__(self, folder, scraping=""):
        (port,) = free_ports(1)
        self.address = f"{LOOPBACK}:{port}"
        storage = "object_storage: {bucket: {type: FILESYSTEM, config: {directory: data}}}\n"
        (folder / "parca.yaml").write_text(storage + scraping)
        flags = ["--http-address", self.address, "--debuginfod-upstream-servers="]
        flags += ["--debuginfo-cache-dir", folder]
        super().__init__(folder, [program("PARCA"), *flags], lambda: self.get("types"))

    def get(self, path, **query):
        return ask(f"http://{self.address}/api/profiles/{path}?{urllib.parse.urlencode(query)}")

    def stacks(self, selector):
        """Amounts by stack, in the last quarter of an hour."""
        times = (time.gmtime(time.time() + seconds) for seconds in (-900, 60))
        start, end = (time.strftime("%Y-%m-%dT%H:%M:%SZ", each) for each in times)
        query = {"merge.query": selector, "merge.start": start, "merge.end": end}
        answer = self.get("query", mode="MODE_MERGE", report_type="REPORT_TYPE_PPROF", **query)
        path = self.folder / "merged.pb.gz"
        path.write_bytes(base64.b64decode(json.loads(answer)["pprof"]))
        lines = run(STACKTAP, "report", "--format", "folded", path).stdout.splitlines()
        return {stack: int(amount) for stack, amount in (line.rsplit(" ", 1) for line in lines)}
