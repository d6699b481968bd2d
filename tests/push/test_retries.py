"""The rules for trying again, and servers that are slow, dead or confused."""

import email.utils
import itertools
import os
import re
import signal
import time
from pathlib import Path

import pytest

from support.harness import BUILD, PATIENCE, compile_workload, wait_until
from support.pprof_build import field, message
from support.pushing import is_alive, window_of
from support.receiver import HANG, HANG_UP, Reply

BAD = [400, 413, 422]
KEPT = [301, 302, 307, 401, 403, 404, 405, 407, 408, 415, 429, 500, 501, 502, 503, 504, 505]


def test_only_a_request_that_is_itself_bad_is_dropped(push, server, protocol):
    pusher = push(server, protocol=protocol)
    for done, status in enumerate(BAD + KEPT, 1):
        server.script = [Reply(status)]
        pusher.submit(window_of(**{str(status): 1}))
        pusher.settle(done)
    assert [int(service) for service in server.totals()] == KEPT
    assert pusher.finish() == {
        "sent": len(KEPT),
        "dropped": {"rejected": len(BAD)},
        "requests": len(BAD) + 2 * len(KEPT),
        "failed": len(BAD + KEPT),
        "waiting": 0,
        "bytes": 0,
    }
    assert len(pusher.log.splitlines()) == 4, "a drop, a retry, a recovery and the summary"


def test_a_dropped_connection_is_retried(push, server, protocol):
    server.script = [HANG_UP, HANG_UP]
    pusher = push(server, protocol=protocol)
    pusher.submit(window_of(a=3))
    assert pusher.settle(3)["sent"] == 3
    assert [request.upload for request in server.requests] == server.taken * 3


def test_a_request_that_times_out_is_retried(push, server):
    server.rule = lambda request: HANG
    pusher = push(server, "--timeout", "100ms")
    pusher.submit(window_of(a=3))
    assert pusher.wait(lambda counters: counters["failed"] >= 2)["waiting"] >= 3
    assert re.search("timed out|timeout", pusher.log, re.IGNORECASE)


@pytest.mark.parametrize("status", [401, 503])
def test_waits_double_and_no_number_of_failures_drops_a_request(push, server, protocol, status):
    server.script = [Reply(status, b"ingester is down\nsecond line")] * 13
    pusher = push(server, "--backoff", "0.1ms", protocol=protocol)
    pusher.submit(window_of(a=3))
    assert pusher.settle(3)["sent"] == 3
    waits = [b.time - a.time for a, b in itertools.pairwise(server.requests)]
    assert len(waits) == 13 and all(wait >= 0.00005 * 2**n for n, wait in enumerate(waits))
    assert {401: "401: check the credentials", 503: "503: ingester is down;"}[status] in pusher.log


def test_requests_are_paced_by_their_size_before_compression(push, server, protocol):
    pusher = push(server, "--rate", "1M", protocol=protocol)
    pusher.submit(window_of(a=1, b=1).sample(["x" * 200_000], 1, process="a"))
    pusher.finish()
    first, second = server.requests
    assert second.time - first.time >= first.upload.size / 2**20 > 0.19


def test_requests_wait_for_a_server_that_is_down(push, closed):
    pusher = push(closed, "--backoff", "0.01ms")
    pusher.submit(window_of(a=3))
    pusher.wait(lambda counters: counters["failed"] > 12)
    closed.open()
    assert pusher.settle(3)["sent"] == 3
    warning, recovery = wait_until(lambda: "again" in pusher.log and pusher.log.splitlines())
    assert "wait in the spool" in warning and closed.url in recovery


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_honoured(push, server, form):
    def rule(request):
        times.append(time.time())
        date = email.utils.formatdate(int(times[0]) + 1, usegmt=True)
        later = Reply(429, headers={"Retry-After": 1 if form == "seconds" else date})
        return Reply() if times[1:] else later

    server.rule, times = rule, []
    pusher = push(server, protocol="otlp")
    pusher.submit(window_of(a=1))
    assert pusher.settle(1)["sent"] == 1
    assert times[1] >= (times[0] if form == "seconds" else int(times[0])) + 1


def test_the_end_cuts_short_our_own_wait_but_not_the_servers(push, server):
    for headers, sent in ({}, 1), ({"Retry-After": 10**18}, 0):
        server.script = [Reply(503, headers=headers)]
        pusher = push(server, "--backoff", "1d")
        pusher.submit(window_of(a=1))
        pusher.wait(lambda counters: counters["failed"])
        counters = pusher.finish()
        assert (counters["sent"], counters["waiting"]) == (sent, 1 - sent)


def test_otlps_partial_success_is_final(push, server):
    server.script = [
        Reply(body=field(1, message(1, b"over quota")), takes=False),
        Reply(body=field(1, message(0, b"please upgrade"))),
        Reply(body=field(1, b"")),
    ]
    pusher = push(server, protocol="otlp")
    pusher.submit(window_of(a=1, b=2, c=4))
    counters = pusher.finish()
    assert (counters["requests"], counters["sent"], counters["dropped"]) == (3, 6, {"rejected": 1})
    assert "200: over quota" in pusher.log and "200: please upgrade" in pusher.log


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (Reply(400, message(3, b"bad stack")), "400: bad stack\n"),
        (Reply(400, b"\x1b[2J\xff" + b"x" * 10**6), "400: \\x1b[2J\\xffxxx"),
    ],
    ids=["status", "junk"],
)
def test_a_refusal_is_explained_in_one_safe_line(push, server, reply, shown):
    server.script = [reply]
    pusher = push(server, protocol="otlp")
    pusher.submit(window_of(a=1))
    assert pusher.finish()["dropped"] == {"rejected": 1}
    assert shown in pusher.log and len(pusher.log) < 1000


def test_a_success_whose_body_breaks_off_is_not_sent_again(push, server):
    server.script = [Reply(headers={"Content-Length": 100})]
    pusher = push(server)
    pusher.submit(window_of(a=1))
    assert pusher.finish()["sent"] == len(server.requests) == 1


def test_a_hung_server_holds_up_neither_windows_nor_the_other_server(push, server, closed):
    closed.open().rule = lambda request: HANG
    pusher = push(closed, "--otlp", server.url, "--grace", "10ms")
    for done in range(1, 6):
        pusher.submit(window_of(a=1))
        wait_until(lambda done=done: server.totals()["a"] == done and closed.requests)
    counters = pusher.finish()
    assert (counters["requests"], counters["waiting"], len(pusher.entries())) == (1, 5, 5)
    assert "--push: 0 samples were sent, 0 were dropped, and 5 wait in" in pusher.log


def test_a_hung_name_lookup_holds_up_neither_windows_nor_the_end(push, tmp_path):
    library = compile_workload("hung_resolver", tmp_path / "resolver.so", "-shared", "-fPIC")
    preload = {"LD_PRELOAD": str(library)}
    pusher = push("http://server.invalid", "--grace", "10ms", env=preload, build=BUILD)
    pusher.submit(window_of(a=1))
    wait_until(lambda: "looking up server.invalid" in pusher.log)
    pusher.submit(window_of(a=2))
    assert pusher.finish()["waiting"] == 3


def test_the_last_window_is_sent_though_the_whole_group_was_signalled(push, server):
    pusher = push(server)
    (sender,) = pusher.children("stacktap-send")
    for how in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        os.kill(sender, how)
    pusher.submit(window_of(a=1))
    assert pusher.finish()["sent"] == 1 and not pusher.log and not is_alive(sender)


def test_a_sender_that_died_is_replaced(push, server):
    pusher = push(server)
    (sender,) = pusher.children("stacktap-send")
    os.kill(sender, signal.SIGKILL)
    wait_until(lambda: not is_alive(sender))
    pusher.submit(window_of(a=1))
    assert pusher.settle(1)["sent"] == 1 and "the sender has died" in pusher.log


def test_a_sender_has_few_powers_and_ends_with_the_agent(push, server):
    server.rule = lambda request: HANG
    pusher = push(server)
    pusher.submit(window_of(a=1))
    wait_until(lambda: server.requests)
    (sender,) = pusher.children("stacktap-send")
    status = dict(
        line.split(":") for line in Path(f"/proc/{sender}/status").read_text().splitlines()
    )
    assert int(status["CapPrm"], 16) & ~0b110 == 0 and int(status["NoNewPrivs"])
    assert "libcurl" not in Path(f"/proc/{pusher.process.pid}/maps").read_text()
    pusher.process.kill()
    pusher.process.wait(PATIENCE)
    wait_until(lambda: not is_alive(sender))
