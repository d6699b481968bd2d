"""The pytest plugin of a guest, which runs the tests that the host asks for, one name at a time.

Each message is a line of JSON. Compiling under emulation is slow, so the host does that too.
"""

import base64
import fcntl
import functools
import json
import re
import socket
import struct
import tempfile
import time
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

reports = []


@functools.cache
def port():
    while not (found := list(Path("/dev").glob("vport*"))):
        time.sleep(0.01)
    return open(found[0], "rb+", buffering=0)


def exchange(**message):
    data = json.dumps(message).encode() + b"\n"
    while data:
        data = data[port().write(data) :]
    parts = [b""]
    while not parts[-1].endswith(b"\n"):
        parts.append(port().read(1 << 16))
        assert parts[-1], "the host has gone"
    return json.loads(b"".join(parts))


def build_go_on_host(version, variant, source="chain"):
    output = Path(tempfile.mkdtemp()) / source
    return compile_on_host(source, output, version, variant, compiler="go")


def compile_on_host(source, output, *flags, compiler="gcc"):
    answer = exchange(compile=[source, compiler, *map(str, flags)])
    assert "program" in answer, answer["errors"]
    Path(output).write_bytes(base64.b64decode(answer["program"]))
    Path(output).chmod(0o755)
    return output


def pytest_load_initial_conftests():
    """Before any conftest.py can take the function that compiles here."""
    from support import harness

    harness.compile_workload = compile_on_host

    from support import golang

    golang.build_go = build_go_on_host
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        output = "".join(f"\n--- {title}\n{text}" for title, text in report.sections)
        reports.append([report.nodeid, report.outcome, report.longreprtext + output])


def bpf_helpers():
    types = Path("/sys/kernel/btf/vmlinux").read_bytes()
    return [name.decode() for name in re.findall(rb"\0BPF_FUNC_(\w+)", types)]


def pytest_runtestloop(session):
    """A name without brackets stands for all of a test's cases."""
    helpers = bpf_helpers()
    while True:
        name = exchange(reports=reports, helpers=helpers)["run"]
        reports.clear()
        for item in session.items:
            if name in (item.nodeid, item.nodeid.partition("[")[0]):
                # With the session as what comes next, its fixtures stay.
                item.ihook.pytest_runtest_protocol(item=item, nextitem=session)


def pytest_collectreport(report):
    if report.failed:
        reports.append([report.nodeid, report.outcome, report.longreprtext])
