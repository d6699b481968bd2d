"""Neither a server that refuses requests nor a wrong clock empties the spool."""

import time

import pytest

from support.clocks import DAY, WrongClock
from support.harness import BUILD, wait_until
from support.pushing import FLAGS, window_of
from support.receiver import HANG_UP, Reply


def page(status, kind, body):
    return Reply(status, body, {"Content-Type": kind} if kind else {}, takes=False)


@pytest.mark.parametrize(
    "reply",
    [
        page(200, "Text/HTML; charset=utf-8", b"<html>Sign in"),
        page(200, "text/html", b""),
        page(200, "application/json", b'{"login": "/sso"}'),
        page(200, "text/plain", b"Please sign in"),
        page(200, None, b"Pl"),  # also a message, with a field that OTLP does not have
        page(400, "text/html", b"<html>The plain HTTP request was sent to HTTPS port"),
        page(400, None, b"Client sent an HTTP request to an HTTPS server.\n"),
    ],
    ids=["html", "empty html", "json", "text", "no type", "nginx with TLS", "Go with TLS"],
)
def test_an_answer_that_is_not_the_protocols_keeps_the_request(push, server, protocol, reply):
    server.script = [reply] * 2
    pusher = push(server, protocol=protocol)
    pusher.submit(window_of(a=3))
    assert pusher.settle(3)["sent"] == server.totals()["a"] == 3
    assert reply.status != 200 or "check that this is the URL" in pusher.log


def test_a_protobuf_answer_may_have_fields_that_are_new(push, server, protocol):
    server.script = [Reply(200, b"Pl", {"Content-Type": "application/x-protobuf"})]
    pusher = push(server, protocol=protocol)
    pusher.submit(window_of(a=3))
    assert pusher.finish()["sent"] == 3 and len(server.requests) == 1


def test_an_expired_token_loses_nothing_and_a_new_one_ends_the_wait(
    push, server, protocol, tmp_path
):
    server.rule = lambda r: Reply(200 if r.headers["Authorization"] == "Bearer new" else 401)
    auth, flag = tmp_path / "auth", f"{FLAGS[protocol]}-auth-file"
    auth.write_text("old")
    pusher = push(server, flag, auth, "--backoff", "1d", protocol=protocol)
    for _ in range(3):
        pusher.spool_up(window_of(a=1, b=2))
    counters = pusher.wait(lambda counters: counters["failed"])
    assert (counters["requests"], counters["waiting"], counters["dropped"]) == (1, 9, {})

    (tmp_path / "renewed").write_text("new")
    (tmp_path / "renewed").rename(auth)
    pusher.submit(window_of(a=1))
    assert pusher.settle(10)["sent"] == 10 and server.totals() == {"a": 4, "b": 6}


def test_a_refused_request_stays_until_its_age_is_up(push, server, protocol):
    server.rule = lambda request: Reply(403)
    pusher = push(server, "--spool-age", "1s", protocol=protocol)
    began = time.monotonic()
    pusher.submit(window_of(a=3))
    assert pusher.settle(3)["dropped"] == {"expired": 3} and time.monotonic() - began >= 1


def choke(reply):
    return lambda request: reply if request.upload.service.startswith("bad") else Reply()


def bad_services(count):
    return {f"bad{number}": 1 for number in range(count)}


@pytest.mark.parametrize("reply", [Reply(403), Reply(500), Reply(429), HANG_UP], ids=str)
def test_requests_that_always_fail_hold_up_no_others(push, server, reply):
    server.rule = choke(reply)
    pusher = push(server)
    for done in range(1, 16):
        pusher.submit(window_of(**bad_services(3), good=1))
        pusher.wait(lambda counters, done=done: counters["sent"] == done)
    counters = pusher.finish()
    assert (counters["waiting"], counters["dropped"]) == (45, {})


def test_a_long_run_of_forbidden_requests_holds_up_no_others(push, server):
    server.rule = choke(Reply(403))
    pusher = push(server)
    pusher.submit(window_of(good=1))
    pusher.settle(1)
    pusher.submit(window_of(**bad_services(40), good=1))
    wait_until(lambda: len({request.upload.service for request in server.requests}) == 41)


def test_what_an_earlier_agent_failed_on_holds_up_no_new_window(push, server):
    server.rule = choke(Reply(500))
    earlier = push(server, "--backoff", "1d")
    earlier.submit(window_of(**bad_services(30)))
    assert earlier.finish()["waiting"] == 30
    pusher = push(server, "--backoff", "1d")
    pusher.submit(window_of(good=1))
    pusher.settle(1)
    pusher.submit(window_of(good=1))
    assert pusher.finish()["sent"] == 2


@pytest.fixture
def clock(tmp_path):
    return WrongClock(tmp_path)


def dates(pusher):
    """Of the entries, by the samples in each."""
    pairs = (map(int, entry.stem.split("-")) for entry in pusher.entries())
    return {samples: added / 1e9 for added, samples in pairs}


@pytest.mark.parametrize("step", [DAY, -DAY])
def test_setting_the_clock_changes_neither_age_nor_order(push, closed, server, clock, step):
    began, options = time.time(), {"env": clock.env, "build": BUILD}
    pusher = push(closed, "--backoff", "1d", **options)
    pusher.spool_up(window_of(a=1))
    clock.set(step)
    pusher.spool_up(window_of(b=2))
    pusher.spool_up(window_of(c=3))
    assert pusher.finish()["dropped"] == {}
    added = dates(pusher)
    assert began - 1 < added[1] - step < added[2] - step < added[3] - step < time.time() + 1

    assert push(server, **options).finish()["sent"] == 6
    assert [upload.service for upload in server.taken] == ["a", "b", "c"]


def test_entries_from_the_future_are_the_oldest_and_expire(push, closed, clock):
    clock.set(DAY)
    earlier = push(closed, env=clock.env, build=BUILD)
    earlier.spool_up(window_of(a=1, b=2))
    earlier.finish()
    pusher = push(closed, "--backoff", "1d")
    pusher.spool_up(window_of(c=3))
    pusher.finish()
    added = dates(pusher)
    assert added[1] <= added[2] < added[3] < time.time()
    assert push(closed, "--spool-age", "1ms").settle(6)["dropped"] == {"expired": 6}


@pytest.mark.parametrize("error", [3600, 3000 * DAY])
def test_starting_under_a_clock_that_is_ahead_drops_nothing(push, closed, server, clock, error):
    options = {"env": clock.env, "build": BUILD}
    for start, window in enumerate([window_of(a=1), window_of(b=2), window_of(c=3)]):
        clock.set(start * error)
        pusher = push(closed, "--backoff", "1d", **options)
        pusher.spool_up(window)
        assert pusher.finish()["dropped"] == {}

    assert push(server).finish()["sent"] == 6
    assert [upload.service for upload in server.taken] == ["a", "b", "c"]
