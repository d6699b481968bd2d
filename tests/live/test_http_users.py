"""Without a token, the agent's profiles go only to root and to its own user."""

import contextlib
import os
import shutil
import signal
import socket
import struct

import pytest

from support.harness import PATIENCE, STACKTAP, task_status, wait_until
from support.serving import PROFILE, Server

STRANGER, OWNER = 61001, 61002
QUICK = f"{PROFILE}?seconds=0.01"


@pytest.fixture
def serve(cgroup, target, folder):
    return lambda *flags, **options: Server(
        cgroup, folder, "--cgroup", target.path, *flags, **options
    )


def socket_of(uid, host):
    """A socket belongs to the user that made it."""
    os.seteuid(uid)
    try:
        client = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    finally:
        os.seteuid(0)
    client.settimeout(PATIENCE)
    return client


def send(server, uid, path, host=None, header="X: y"):
    client = socket_of(uid, host or server.host)
    client.connect((host or server.host, server.port))
    client.sendall(f"GET {path} HTTP/1.0\r\n{header}\r\n\r\n".encode())
    return client


def status(*request, **options):
    with send(*request, **options) as client, client.makefile("rb") as answer:
        return int(answer.read().split()[1])


@pytest.mark.parametrize(
    ("listen", "host"),
    [(0, "127.0.0.1"), (0, "::ffff:127.0.0.1"), ("127.0.0.2:0", "127.0.0.2"), ("[::1]:0", "::1")],
)
def test_another_user_gets_metrics_but_no_profile(serve, listen, host):
    server = serve(listen=listen)
    for path in "/", "/?seconds=1", QUICK, f"{PROFILE}?pid={2**22 + 1}":
        assert status(server, STRANGER, path, host) == 403
    assert [status(server, STRANGER, path, host) for path in ("/metrics", "/healthz")] == [200, 200]
    assert server.metrics()["stacktap_collecting_seconds_total"] == 0
    assert status(server, 0, QUICK, host) == 200


def test_the_agents_own_user_gets_profiles(serve, folder):
    capabilities = "+bpf,+perfmon,+sys_admin,+sys_ptrace,+dac_read_search"
    become = ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups"]
    keep = [f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    os.chown(folder, OWNER, OWNER)
    agent = [shutil.copy(STACKTAP, folder), "agent", "--control", folder / "control"]
    server = serve(command=[*become, *keep, *agent])
    assert [status(server, uid, QUICK) for uid in (OWNER, 0, STRANGER)] == [200, 200, 403]


def test_a_token_or_no_token_by_choice_lets_others_in(serve, folder):
    server = serve("--listen-no-token")
    assert status(server, STRANGER, QUICK) == 200
    server.stop()
    (folder / "token").write_text("t" * 16)
    server = serve("--listen-token-file", folder / "token")
    assert status(server, STRANGER, QUICK, header="Authorization: Bearer " + "t" * 16) == 200
    assert status(server, STRANGER, QUICK) == 401


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: task_status(process.pid)[0] == "T")
    yield
    process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("linger", [(0, 0), (1, 0)], ids=["close", "reset"])
def test_a_client_that_has_closed_is_not_taken_for_root(serve, linger):
    """The kernel shows user 0 for what is left of its socket."""
    server = serve()
    with stopped(server.process), send(server, STRANGER, PROFILE) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", *linger))
    for _ in range(2):
        metrics = server.metrics()
    assert metrics["stacktap_collecting_seconds_total"] == 0
    assert linger[0] or metrics['stacktap_http_requests_total{code="403"}'] == 1
