"""The frames that a runtime has in a sample, as opposed to native ones."""

from collections import Counter

import pytest

from support.agent import Agent
from support.harness import wait_until
from support.pprof import Profile, share, total


def source_frames(sample):
    """Function, file and line of each, with the inlined ones, outermost first."""
    calls = (call for f in sample.frames if not f.mapping for call in reversed(f.chain))
    return [call for call in calls if call[1]]


def functions(sample):
    return [name for name, _, _ in source_frames(sample)]


def inside(result, function):
    return [sample for sample in result.samples if function in functions(sample)]


def breaks(samples):
    """Where the stacks that are not whole end, for the message of a failure."""
    found = Counter()
    for sample in samples:
        if sample.marker in sample.user:
            at = len(sample.user) - 1 - sample.user[::-1].index(sample.marker)
            found[";".join(sample.user[at : at + 3])] += sample.count
    return str(found.most_common(10))


def percent_named(samples):
    named = sum(s.count * len(functions(s)) for s in samples)
    others = sum(s.count * sum(name in ("[unknown]", "[jit]") for name in s.names) for s in samples)
    return 100 * named / (named + others)


def check_shares(samples, expected, is_whole):
    """`expected` has a share for each function. Together they must have nearly all the samples."""
    assert share(samples, lambda s: expected.keys() & functions(s)) > 90
    samples = [sample for sample in samples if expected.keys() & functions(sample)]
    assert total(samples) > 500
    assert share(samples, is_whole) >= 99, breaks(samples)
    for name, percent in expected.items():
        assert share(samples, lambda s, n=name: n in functions(s)) == pytest.approx(percent, abs=3)


def check_agent_windows(cgroup, folder, out, target, function, is_whole):
    """An agent watches `target`, which keeps running `function`. The first window is exempt."""
    flags = ["--cgroup", target.path, "-F", 99, "--interval", "500ms", "-o", out / "%05d.pb.gz"]
    agent = Agent(cgroup, folder, *flags)

    def named():
        windows = [Profile(path.read_bytes()) for path in sorted(out.glob("0*.pb.gz"))]
        return [window for window in windows if inside(window, function)]

    wait_until(lambda: len(named()) >= 4)
    agent.stop()
    for window in named()[1:]:
        assert not any(frame.name == "[unknown]" for frame in window.locations)
        assert share(inside(window, function), is_whole) >= 90


def differences(ours, theirs):
    """Our totals less a peer's, in points, for its 20 hottest functions by total, then by self.

    Each has pairs of a stack and its count. Empty stacks are left out.
    """

    def shares(stacks):
        stacks = [(stack, count) for stack, count in stacks if stack]
        weight = 100 / sum(count for _, count in stacks)
        anywhere, innermost = Counter(), Counter()
        for stack, count in stacks:
            anywhere.update(dict.fromkeys(stack, count * weight))
            innermost[stack[-1]] += count * weight
        return anywhere, innermost

    (ours, _), (theirs, own_time) = shares(ours), shares(theirs)
    hottest = theirs.most_common(20) + own_time.most_common(20)
    return {name: ours[name] - theirs[name] for name, _ in hottest}
