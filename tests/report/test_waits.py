"""Waits by cause, from stacks whose causes are known."""

import pytest

from support.pprof_build import Builder, File, Line, Place
from support.reports import report

SECOND = 10**9


def native(path, *names):
    return [Place((Line(name),), File(path, "aa"), 0x1000 + len(name)) for name in names]


KERNEL = native("[kernel.kallsyms]", "do_syscall_64", "futex_wait")
LIBC = native("/lib/libc.so.6", "sem_wait")


def tables(tmp_path, *waits):
    """A wait is a stack, its seconds, and perhaps its thread and its number of switches."""
    builder = Builder("switches/count", "off_cpu/nanoseconds", duration=100 * SECOND)
    for stack, seconds, tid, switches in ((*wait, 1, 10_000)[:4] for wait in waits):
        builder.add(stack + LIBC + KERNEL, switches, seconds * SECOND, tid=tid)
    text = report("--format", "waits", builder.write(tmp_path / "p.pb.gz"))
    return [
        [row.split(None, 2)[1:] for row in table.splitlines()[1:]]
        for table in text.split("\n\n")[:-1]
    ]


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        (
            native("/app", "main", "reserve", "LWLockAcquire", "app+0x12", "PGSemaphoreLock"),
            "reserve < main",
        ),
        (native("/app", "main.pay", "sync.(*Mutex).Lock", "runtime.gopark"), "main.pay"),
        (native("/app", "Cart::add", "std::mutex::lock", "__gthread_mutex_lock"), "Cart::add"),
        (
            [
                Line("shop.Cart.add", "Cart.java"),
                Line("java.lang.Object.wait", "Object.java"),
                *native("/libjvm.so", "Park"),
            ],
            "shop.Cart.add",
        ),
        (
            [
                Line("fetch", "/srv/a.py"),
                Line("Queue.get", "/usr/lib/python3.11/queue.py"),
                *native("/bin/python3.11", "Acquire_x"),
            ],
            "fetch",
        ),
        ([Line("execute", "/usr/lib/python3.11/site-packages/db.py")], "execute"),
        (native("/app", "wait_for_event"), "wait_for_event"),
        ([], "sem_wait"),
        ([*native("/app", "want"), "[woken by]", "holder"], "want"),
    ],
)
def test_cause_is_the_programs_own_function(tmp_path, stack, cause):
    assert tables(tmp_path, (stack, 5)) == [[["5s", cause]]]


def test_callers_are_shown_where_they_part(tmp_path):
    def through(caller):
        return native("/app", "main", caller, "helper", "get_row")

    found = tables(tmp_path, (through("update"), 60), (through("delete"), 39), (through("rare"), 1))
    assert found == [[["60s", "get_row < update"], ["39s", "get_row < delete"], ["1s", "get_row"]]]


def test_idle_threads_are_apart(tmp_path):
    idle = [(native("/app", "take_job"), 100, tid, 1) for tid in range(2, 9)]
    busy = native("/app", "query"), 99, 9, 50_000

    assert tables(tmp_path, *idle, busy) == [[["99s", "query"]], [["700s", "take_job"]]]
