"""The files that were written last are kept, whatever dates they and the others have."""

import os
import time

import pytest

from support.agent import Agent
from support.clocks import DAY, WrongClock
from support.harness import ROOT, STACKTAP, wait_until


def plant(folder, template, errors, modified=True):
    """Files as a clock that was wrong by each of these many seconds would have left them."""
    for error in errors:
        date = time.time() + error
        path = folder / template.format(time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(date)))
        path.write_bytes(bytes(10_000))
        if modified:
            os.utime(path, (date, date))
    return names(folder)


def names(folder):
    return {path.name for path in folder.iterdir()}


@pytest.fixture
def agent(cgroup, target, folder, out):
    own = ["--cgroup", target.path, "--interval", "1s", "-o", out / "{time}"]
    return lambda *arguments, **options: Agent(cgroup, folder, *own, *arguments, **options)


@pytest.mark.parametrize(
    ("limit", "modified"),
    [("--keep 3", True), ("--keep 3", False), ("--max-size 9K", True)],
)
def test_files_from_the_future_go_before_new_windows(agent, out, limit, modified):
    planted = plant(out, "{}", [30, DAY, 3000 * DAY], modified)
    agent("--count", 3, *limit.split()).finish()
    assert len(names(out)) == 3 and not names(out) & planted


def test_files_from_the_future_go_before_an_earlier_runs(agent, out):
    plant(out, "{}", [DAY, 2 * DAY])
    future = names(out)
    earlier = plant(out, "{}", [-120, -60]) - future
    agent("--count", 1, "--keep", 3).finish()
    assert len(names(out)) == 3 and names(out) > earlier


def test_files_from_the_future_expire(agent, out):
    planted = plant(out, "{}", [DAY, 2 * DAY])
    agent("--count", 2, "--keep-for", "1s").finish()
    assert names(out) and not names(out) & planted


@pytest.mark.parametrize("step", [-DAY, DAY])
def test_setting_the_clock_prunes_nothing_early_and_stops_no_window(agent, folder, out, step):
    clock = WrongClock(folder)
    planted = plant(out, "{}", [-120, -60])
    running = agent("--keep", 4, "--keep-for", "1h", prefix=clock.prefix)
    running.ctl.wait_for_more("windows_written", 1)
    before = names(out)
    clock.set(step)
    running.ctl.wait_for_more("windows_written", 4)
    running.stop()
    assert len(names(out)) == 4 and not names(out) & (planted | before)


@pytest.mark.parametrize("error", [5000, 3000 * DAY])
def test_starting_under_a_clock_that_is_ahead_prunes_only_what_is_old(agent, folder, out, error):
    old = plant(out, "{}", [-4000])
    recent = plant(out, "{}", [-3000, -2000, -1000, -60]) - old
    clock = WrongClock(folder)
    clock.set(error)
    agent("--count", 1, "--keep-for", "1h", prefix=clock.prefix).finish()
    assert names(out) > recent and not names(out) & old

    # The kernel dates files by the true clock, so this stands in for it.
    [new] = names(out) - recent
    os.utime(out / new, (0, time.time() + error))
    agent("--count", 1, "--keep-for", "1h", prefix=clock.prefix).finish()
    assert names(out) > recent | {new}


def test_files_of_short_runs_that_are_far_apart_still_expire(agent, out):
    old = plant(out, "{}", [-21 * DAY, -14 * DAY])
    [last] = plant(out, "{}", [-7 * DAY]) - old
    running = agent("--keep-for", "3s")
    running.ctl.wait_for_more("windows_written", 1)
    assert not names(out) & old
    wait_until(lambda: last not in names(out))
    running.stop()


@pytest.mark.parametrize("modified", [True, False])
def test_rotation_keeps_the_last_written(cgroup, target, out, modified):
    plant(out, "record-{}.pb.gz.partial", [-DAY])
    planted = plant(out, "record-{}.pb.gz", [DAY, 2 * DAY, 3 * DAY], modified)
    command = [ROOT / "scripts/capture/stacktap-rotate.sh", "--duration", "1ms", "--keep", 2, out]
    for _ in range(2):
        outcome = cgroup.run("env", f"STACKTAP={STACKTAP}", *command, "--cgroup", target.path)
        assert outcome.returncode == 0, outcome.stderr
    assert len(names(out)) == 2 and not names(out) & planted
