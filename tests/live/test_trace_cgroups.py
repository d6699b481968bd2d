"""Traced calls have the cgroup that they were made in, however many there are."""

import signal

from support.tracing import Server


def call_in_each(server, cgroups):
    for cgroup in cgroups:
        (cgroup.path / "cgroup.procs").write_text(str(server.pid))
        server.ask(2)


def test_calls_in_1100_cgroups_are_labelled(trace, target, calls):
    cgroups = [target.child(f"job{number}") for number in range(1100)]
    script = f"for job in {target.path}/job*; do echo $$ >$job/cgroup.procs; {calls} cost 2; done"
    profile = trace(f"{calls}:t_leaf", "--", "sh", "-c", f"exec >/dev/null; {script}").finish()

    found = sorted((chain.labels.get("cgroup", ""), chain.calls) for chain in profile.samples)
    assert found == sorted((cgroup.name, 2) for cgroup in cgroups)
    assert "warning" not in profile.stderr


def test_a_thread_that_is_moved_gets_its_new_cgroup(trace, target, calls):
    server, cgroups = Server(target, calls), [target.child("a"), target.child("b")]
    tracing = trace("t_leaf", "-p", server.pid)
    call_in_each(server, [*cgroups, cgroups[0]])
    profile = tracing.stop()

    assert [profile.calls(cgroup=c.name) for c in cgroups] == [{"t_leaf": 4}, {"t_leaf": 2}]


def test_calls_whose_paths_find_no_room_are_counted_and_said(trace, target, calls):
    """Paths of 3.5 KB fill the ring, of 4 MiB, while stacktap is stopped."""
    parent = target
    for _ in range(14):
        parent = parent.child("x" * 250)
    server = Server(target, calls)
    tracing = trace("t_leaf", "-p", server.pid)
    tracing.process.send_signal(signal.SIGSTOP)
    call_in_each(server, [parent.child(str(number)) for number in range(1300)])
    tracing.process.send_signal(signal.SIGCONT)
    profile = tracing.stop()

    unlabelled = sum(chain.calls for chain in profile.samples if "cgroup" not in chain.labels)
    assert profile.calls() == {"t_leaf": 2600} and 0 < unlabelled < 600
    assert f"{unlabelled} calls lack the labels" in profile.stderr
