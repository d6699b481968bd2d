"""Real work in PHP, Ruby and Python: web servers under load, and rdoc."""

import os
from pathlib import Path

import pytest

from support.frames import breaks, check_shares, functions, percent_named
from support.harness import in_exec_or_exit, task_status, wait_until
from support.interpreters import (
    DEBIANS,
    EVERY,
    is_whole,
    on_interpreters,
    read_stack,
    scene_of,
)
from support.pprof import share, total
from support.web_servers import WebServer, apache, gunicorn, php_fpm, puma

pytestmark = [pytest.mark.names_only, pytest.mark.slow]

SERVERS = [
    (php_fpm, "", True),
    (php_fpm, "disable", False),
    (php_fpm, "tracing", True),
    (php_fpm, "function", False),
    (apache, "", True),
    (apache, "tracing", False),
    (puma, "", True),
    *[(puma, "yjit", False)] * (os.uname().machine == "x86_64"),
    (gunicorn, "", True),
]


def is_asleep(cgroup):
    threads = (cgroup.path / "cgroup.threads").read_text().split()
    return all(task_status(tid)[0] == "S" for tid in threads)


@pytest.mark.parametrize(
    ("kind", "jit"),
    [
        pytest.param(kind, jit, marks=[pytest.mark.other_version] * (not in_ci))
        for kind, jit, in_ci in SERVERS
    ],
)
def test_web_server_under_load(start, record, target, folder, kind, jit):
    (folder / "site").mkdir()
    server = WebServer(target, folder / "site", kind, jit)
    capture = start("--cgroup", target.path)
    server.load("/page", 2000 if kind is gunicorn else 600)
    server.load("/shares", 15)
    result = capture.stop()
    scope = "Object#" if kind is puma else ""
    shares = {f"{scope}half": 50, f"{scope}three_tenths": 30, f"{scope}one_fifth": 20}
    in_shares = [s for s in result.samples if shares.keys() & functions(s)]
    on_pages = [s for s in result.samples if not shares.keys() & functions(s)]

    assert "warning" not in result.stderr and not result.lost
    assert len({s.labels["pid"] for s in on_pages if functions(s)}) >= 2
    assert total(on_pages) > 500 and share(on_pages, functions) > 50
    assert share(on_pages, is_whole) >= 99, breaks(on_pages)
    assert percent_named(on_pages) >= 99.5
    check_shares(in_shares, shares, is_whole)

    with server.hung() as told:
        wait_until(lambda: is_asleep(target))
        result = record("--mode", "off-cpu", "--cgroup", target.path, "-d", "50ms")
    (sample,) = filter(scene_of, result.samples)
    as_told = DEBIANS["ruby"].as_told if kind is puma else list

    assert as_told(scene_of(sample)) == as_told(read_stack(told)) and is_whole(sample)


@on_interpreters(EVERY, "ruby", in_ci={"ruby-4.0-yjit"})
def test_rdoc(record, folder, interpreter):
    """Ruby's JIT has its usual settings here."""
    script = "require 'rdoc/rdoc'; RDoc::RDoc.new.document(ARGV)"
    (sources,) = Path("/usr/lib/ruby").glob("[0-9]*/rdoc")
    options = ["--yjit"] * bool(interpreter.jit)
    result = record(
        "--",
        interpreter.program,
        *options,
        "-e",
        script,
        "--",
        "-qo",
        folder / "doc",
        *sources.glob("[a-lr-z]*"),
    )
    samples = [sample for sample in result.samples if not in_exec_or_exit(sample)]

    assert total(samples) > 1000 and not result.lost and "warning" not in result.stderr
    assert share(samples, lambda s: "RDoc::RDoc#document" in functions(s)) > 60
    assert share(samples, is_whole) >= 99, breaks(samples)
    assert percent_named(samples) >= 99.5
