"""Credentials, tenants, TLS, and the flags that name them."""

import base64
import ssl
import subprocess

import pytest

from support.harness import assert_one_line, wait_until
from support.pushing import FLAGS, NO_PROXY, driver_command, window_of
from support.receiver import Receiver, Reply

SECRET = "hunter2-s3cr3t-value"


def replace(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)
    return path


def test_credentials_and_tenant_are_read_anew_for_each_request(push, server, protocol, tmp_path):
    auth, tenant, flag = tmp_path / "auth", tmp_path / "tenant", FLAGS[protocol]
    replace(auth, "x"), replace(tenant, "x")
    files = [f"{flag}-auth-file", auth, f"{flag}-tenant-file", tenant]
    pusher = push(server, *files, protocol=protocol)
    basic = "Basic " + base64.b64encode(b"12345:pass word:%41").decode()
    cases = [("token\n", "Bearer token"), ("12345:pass word:%41\r\n", basic)]
    for done, (secret, header) in enumerate([*cases, ("t" * 8192, "Bearer " + "t" * 8192)], 1):
        replace(auth, secret), replace(tenant, f"team-{done}\n")
        pusher.submit(window_of(a=1))
        pusher.settle(done)
        headers = server.requests[-1].headers
        assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (header, f"team-{done}")


def test_one_servers_credentials_never_reach_another(push, server, closed, stack, tmp_path):
    elsewhere = stack.enter_context(Receiver()).open()
    server.rule = lambda request: Reply(307, headers={"Location": elsewhere.url + request.path})
    auth = replace(tmp_path / "auth", SECRET)
    pusher = push(server, "--push-auth-file", auth, "--otlp", closed.open().url)
    pusher.submit(window_of(a=1))
    assert pusher.finish()["waiting"] == 1 and "redirects" in pusher.log
    assert not elsewhere.requests
    assert [request.headers["Authorization"] for request in closed.requests] == [None]


@pytest.mark.parametrize("secret", [SECRET, f"user:{SECRET}"], ids=["token", "password"])
def test_a_secret_reaches_neither_the_log_nor_the_spool(push, server, tmp_path, secret):
    def echo(request):
        quote = request.headers["Authorization"].encode()
        return (
            Reply(400, quote)
            if request.upload.service == "a"
            else Reply(503, b"bad " + SECRET[:12].encode())
        )

    server.rule = echo
    pusher = push(server, "--push-auth-file", replace(tmp_path / "auth", secret), "--backoff", "1d")
    pusher.submit(window_of(a=1, b=2))
    assert pusher.finish()["waiting"] == 2
    assert "answered 400\n" in pusher.log and "answered 503;" in pusher.log
    (entry,) = pusher.entries()
    for telling in SECRET[:8].encode(), base64.b64encode(secret.encode())[:12]:
        assert telling not in pusher.log.encode() + entry.read_bytes()


def test_nothing_is_sent_while_a_rotated_file_is_unfit(push, server, tmp_path):
    auth = replace(tmp_path / "auth", "first")
    pusher = push(server, "--push-auth-file", auth)
    replace(auth, f"{SECRET}\r\nX-Injected: yes\n")
    pusher.submit(window_of(a=1))
    wait_until(lambda: "must hold one line" in pusher.log)
    assert not server.requests and SECRET not in pusher.log
    replace(auth, "second")
    assert pusher.settle(1)["sent"] == 1
    assert server.requests[0].headers["Authorization"] == "Bearer second"


def run(folder, *arguments):
    command = driver_command(folder, *arguments)
    return subprocess.run(command, input="", capture_output=True, text=True, env=NO_PROXY)


@pytest.mark.parametrize(
    ("kind", "content", "words"),
    [
        ("auth", "\n", "one line of 1 to 8192"),
        ("auth", SECRET * 500, "one line of 1 to 8192"),
        ("auth", "t" * 8192 + "\n\n\n" + SECRET, "one line of 1 to 8192"),
        ("auth", f"{SECRET}\0x", "control characters"),
        ("auth", f"Bearer {SECRET}", "a token alone"),
        ("tenant", f"a\n{SECRET}: b", "control characters"),
        ("tenant", "a|b", "tenant's id"),
        ("tenant", "..", "tenant's id"),
        ("tenant", "t" * 151, "1 to 150"),
        ("ca", None, "No such file"),
    ],
    ids=lambda value: str(value)[:10].encode("unicode_escape").decode(),
)
def test_an_unfit_file_stops_the_start(closed, tmp_path, kind, content, words):
    path = replace(tmp_path / "file", content) if content else tmp_path / "file"
    outcome = run(
        tmp_path, "--otlp", closed.url.replace("http", "https"), f"--otlp-{kind}-file", path
    )
    assert_one_line(outcome, 1, "--otlp", str(path), words)
    assert SECRET not in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--push 127.0.0.1:1", 2, "http://"),
        ("--otlp file:///dev/null", 2, "http://"),
        (f"--push http://user:{SECRET}@127.0.0.1:1", 2, "--push-auth-file"),
        (f"--push http://127.0.0.1:1/?key={SECRET}", 2, "without ?"),
        ("--push http://", 2, "a host"),
        ("--push http://127.0.0.1:1/\r\nX:y", 2, "ASCII"),
        ("--push http://127.0.0.1:99999", 1, "host or port"),
        ("--push http://127.0.0.1:1 --otlp-auth-file f", 2, "need --otlp URL"),
        ("--push https://127.0.0.1:1 --push-key-file f", 2, "needs --push-cert-file"),
        ("--push http://127.0.0.1:1 --push-ca-file f", 2, "https://"),
        ("--push http://127.0.0.1:1 --push-auth-file /dev/null", 1, "regular file"),
        ("--push http://127.0.0.1:1 --spool-size 1M", 2, "--spool-size"),
    ],
)
def test_wrong_usage_is_explained(tmp_path, arguments, status, words):
    outcome = run(tmp_path, *arguments.split(" "))
    assert_one_line(outcome, status, words)
    assert SECRET not in outcome.stderr


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """NAME.crt and NAME.key, for two authorities and for what the first has signed."""
    folder = tmp_path_factory.mktemp("pki")
    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName="
    for name, more in {
        "ca": "",
        "stranger": "",
        "server": signed + "IP:127.0.0.1",
        "misnamed": signed + "DNS:other.invalid",
        "alice": signed + "DNS:alice",
        "bob": signed + "DNS:bob",
    }.items():
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        command = f"openssl req -x509 {key} -subj /CN={name} -out {name}.crt {more}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def secure(stack, pki):
    def start(name="server", clients=ssl.CERT_NONE):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki / "ca.crt")
        tls.load_cert_chain(pki / f"{name}.crt", pki / f"{name}.key")
        tls.verify_mode = clients
        return stack.enter_context(Receiver(tls)).open()

    return start


def test_a_client_certificate_is_shown_and_can_be_rotated(push, secure, pki, protocol, tmp_path):
    server, flag = secure(clients=ssl.CERT_REQUIRED), FLAGS[protocol]
    cert, key = tmp_path / "cert", tmp_path / "key"
    replace(cert, "none yet"), replace(key, "none yet")
    files = [f"{flag}-ca-file", pki / "ca.crt", f"{flag}-cert-file", cert, f"{flag}-key-file", key]
    pusher = push(server, *files, protocol=protocol)
    for done, name in enumerate(["alice", "bob"], 1):
        replace(cert, (pki / f"{name}.crt").read_text())
        replace(key, (pki / f"{name}.key").read_text())
        pusher.submit(window_of(a=1))
        pusher.settle(done)
    assert [request.client for request in server.requests] == ["alice", "bob"]


def test_one_file_can_hold_the_certificate_and_its_key(push, secure, pki, tmp_path):
    server = secure(clients=ssl.CERT_REQUIRED)
    both = replace(tmp_path / "both", (pki / "bob.crt").read_text() + (pki / "bob.key").read_text())
    pusher = push(server, "--push-ca-file", pki / "ca.crt", "--push-cert-file", both)
    pusher.submit(window_of(a=1))
    assert pusher.finish()["sent"] == 1 and server.requests[0].client == "bob"


@pytest.mark.parametrize(
    ("name", "trusted"), [("server", None), ("server", "stranger"), ("misnamed", "ca")]
)
def test_a_server_that_cannot_prove_its_name_gets_nothing(push, secure, pki, name, trusted):
    server = secure(name)
    pusher = push(server, *(["--push-ca-file", pki / f"{trusted}.crt"] if trusted else []))
    pusher.submit(window_of(a=1))
    assert pusher.finish()["waiting"] == 1
    assert not server.requests and "certificate" in pusher.log.splitlines()[0].split(server.url)[1]
