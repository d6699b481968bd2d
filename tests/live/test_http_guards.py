"""Who may ask the agent's HTTP server, and how much."""

import base64
import ctypes
import os
import random
import select
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.agent import Agent
from support.harness import PATIENCE, STACKTAP, assert_one_line, wait_until
from support.serving import PROFILE, Server, receive

CLONE_NEWNET = 0x40000000
TOKEN = "0123456789abcdefTOKEN"


@pytest.fixture(autouse=True)
def own_network():
    """Here, the wildcard addresses reach nothing but a loopback of our own."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as original:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def aim(cgroup):
    return ["--cgroup", cgroup.child("target").path]


@pytest.fixture
def serve(cgroup, folder, aim):
    return lambda *arguments, **options: Server(cgroup, folder, *aim, *arguments, **options)


@pytest.fixture
def attempt(cgroup, folder, aim):
    command = [STACKTAP, "agent", *aim, "--control", folder / "other-control"]
    return lambda *arguments: cgroup.run(*command, *arguments, cwd=folder)


def listening():
    lines = subprocess.run(["ss", "-Hltn"], capture_output=True, text=True, check=True).stdout
    return [line.split()[3] for line in lines.splitlines()]


def exchange(server, request):
    """All that the server says before it closes the connection."""
    answer = b""
    with server.connect() as connection, suppress(ConnectionError):
        connection.sendall(request)
        while data := connection.recv(65536):
            answer += data
    return answer


def test_off_by_default(cgroup, folder, aim):
    agent = Agent(cgroup, folder, *aim, "-o", "%d.pb.gz").process
    assert not listening()
    assert "microhttpd" not in Path(f"/proc/{agent.pid}/maps").read_text()


def test_wrong_flags(attempt):
    for address in ("0.0.0.0:0", "[::]:0", "192.0.2.1:80", "[::ffff:0.0.0.0]:0"):
        assert_one_line(attempt("--listen", address), 2, "--listen-token-file", "--listen-no-token")
    for address in (":80", "65536", "::1:80", "[::1]", "host:80", "127.1:80", "[]:1", "[:1"):
        assert_one_line(attempt("--listen", address, "--listen-no-token"), 2, "[IPV6]:PORT")
    both = ["--listen-no-token", "--listen-token-file", "token"]
    assert_one_line(attempt("--listen", 0, *both), 2, "not both")
    assert_one_line(attempt("-o", "%d.pb.gz", "--listen-no-token"), 2, "needs --listen")
    assert_one_line(attempt("--listen", 0, "--count", 1), 2, "about windows")


def test_wrong_token_files(attempt, folder):
    os.mkfifo(folder / "fifo")
    for name, text in {
        "short": "secret\n",
        "lines": "secret" * 3 + "\nx",
        "long": "secret" * 200,
    }.items():
        (folder / name).write_text(text)
    for name in ("missing", "fifo", "short", "lines", "long"):
        outcome = attempt("--listen", "0.0.0.0:0", "--listen-token-file", name)
        assert_one_line(outcome, 1, f"--listen-token-file {name}")
        assert "secret" not in outcome.stderr


def test_a_bare_port_is_loopback_and_refuses_foreign_names(serve, attempt):
    server = serve(listen=6060)
    assert listening() == ["127.0.0.1:6060"]
    for host in ("localhost", "LOCALHOST:1", "127.0.0.1:6060", "[::1]", "[::1]:80"):
        assert server.get("/healthz", Host=host).body == b"ok\n"
    for host in ("a.example", "localhost.a.example:6060", "127.0.0.1.a.example", "6060", "a" * 99):
        for path in ("/", "/metrics", PROFILE):
            server.get(path, Host=host).assert_error(403, "Host")
    assert_one_line(attempt("--listen", 6060), 1, "127.0.0.1:6060", "in use")

    server.stop()
    assert serve(listen=6060).get("/healthz").status == 200


def test_no_token_by_choice(serve):
    server = serve("--listen-no-token", listen="0.0.0.0:0")
    server.host = "127.0.0.1"
    assert server.get("/metrics", Host="node1.example").status == 200


def test_a_token_over_both_ip_versions(serve, folder):
    (folder / "token").write_text(TOKEN + "\r\n")
    server = serve("--listen-token-file", folder / "token", listen="[::]:0")

    def basic(text):
        return "Basic " + base64.b64encode(text.encode()).decode()

    guesses = ["", TOKEN[:-1], TOKEN + "x", TOKEN.lower(), "x" + TOKEN[1:], TOKEN * 100]
    wrong = [f"Bearer {guess}" for guess in guesses] + [basic(f"u:{guess}") for guess in guesses]
    for server.host in ("::1", "127.0.0.1"):
        for header in (*wrong, TOKEN, basic(TOKEN), "Basic", "Basic !"):
            server.get("/metrics", Authorization=header).assert_error(401, "token")
        for path in ("/", PROFILE, "/nothing", "/healthz/../metrics"):
            assert "Bearer" in server.get(path).headers["WWW-Authenticate"]
        for header in (f"Bearer {TOKEN}", f"bearer {TOKEN}", basic(f"anybody:{TOKEN}")):
            assert server.get("/metrics", Authorization=header, Host="node1.example").status == 200
        assert server.get("/healthz").status == 200


def test_wrong_requests(serve):
    server = serve()
    for name in ("", "allocs", "block", "goroutine", "heap", "mutex", "profile/", "<b>"):
        answer = server.get(f"/debug/pprof/{name}")
        answer.assert_error(404, PROFILE)
        assert b"<" not in answer.body and answer.headers["X-Content-Type-Options"] == "nosniff"
    for words, queries in {
        "seconds takes": ["seconds", "seconds=0", "seconds=-1", "seconds=601", "seconds=%1b<b>"],
        "only once": ["seconds=1&seconds=1"],
        "pid takes": ["pid=", "pid=0", "pid=1,2", "pid=4294967297"],
        "no process": [f"pid={2**22 + 1}"],
        "cgroup takes": ["cgroup=", "cgroup=" + "a" * 5000],
        "no v2 cgroup": [
            "cgroup=<b>%1b%0d%0a",
            "cgroup=/cgroup.procs",
            "cgroup=../../../../../etc",
        ],
        "takes only service_name": ["tagroot=<b>"],
        "NUL": ["cgroup=/%00a", "pid%00=1"],
        "unknown parameter": ["cgrop=/", "<b>=%1b", "=1"],
    }.items():
        for query in queries:
            answer = server.get(f"{PROFILE}?{query}")
            answer.assert_error(400, words)
            assert not set(answer.body) & set(b"<\x1b\r"), query

    server.get("/metrics", method="POST").assert_error(405, "GET")
    assert server.get("/healthz", method="HEAD").status == 200
    server.get("/", **{"Content-Length": str(2**40)}).assert_error(413, "no body")
    server.get("/", **{"Transfer-Encoding": "chunked"}).assert_error(413, "no body")
    for line in (b"GET /healthz?%s HTTP/1.1", b"GET /healthz HTTP/1.1\r\nX: %s"):
        answer = exchange(server, line % (b"a" * 17000) + b"\r\n\r\n")
        assert answer[9:12] in (b"414", b"431", b"")
    assert server.metrics()["stacktap_collecting_seconds_total"] == 0


def test_damaged_requests_leave_nothing_behind(serve):
    server = serve()
    descriptors = Path(f"/proc/{server.process.pid}/fd")
    before = len(list(descriptors.iterdir()))
    generator = random.Random(5)
    for _ in range(200):
        request = bytearray(
            f"GET {PROFILE}?seconds=9&cgroup=%2f HTTP/1.1\r\nHost: [::1]:1\r\n\r\n".encode()
        )
        for _ in range(generator.randrange(4)):
            request[generator.randrange(len(request) - 4)] = generator.choice(
                b"\0\r\n %&=:[]/\xff9"
            )
        with server.connect() as connection:
            connection.sendall(request)
    server.wait_for(http_profiles_in_progress=0, collecting=0)
    wait_until(lambda: len(list(descriptors.iterdir())) <= before)
    server.stop()


def test_a_client_that_does_not_read_holds_up_nobody(serve):
    # These belong to our own network namespace. They make an answer too large to send at once.
    for name in ("tcp_rmem", "tcp_wmem"):
        Path("/proc/sys/net/ipv4", name).write_text("4096 4096 4096")
    server = serve()
    patient, leaving = (server.ask("/?seconds=0.01") for _ in range(2))
    for connection in (patient, leaving):
        assert select.select([connection.sock], [], [], PATIENCE)[0]
    assert server.metrics()["stacktap_http_profiles_in_progress"] == 2
    leaving.close()
    server.wait_for(http_profiles_in_progress=1)
    page = receive(patient)
    assert page.status == 200 and len(page.body) > 16 * 1024


def test_slow_clients_are_few_and_are_dropped(serve):
    server = serve()
    with ExitStack() as stack:
        slow = [stack.enter_context(server.connect()) for _ in range(64)]
        slow[0].sendall(b"GET /healthz HTTP/1.1\r\nX: ")
        behind = stack.enter_context(server.connect())
        behind.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")

        # A byte now and then does not buy time.
        with suppress(ConnectionError):
            for _ in range(PATIENCE * 10):
                if select.select([slow[0]], [], [], 0.1)[0]:
                    break
                slow[0].sendall(b"a")
        answer = behind.makefile("rb").read()
        assert b" 200 OK" in answer and b"dropped_clients_total 0\n" not in answer
        server.wait_for(http_dropped_clients_total=64)
