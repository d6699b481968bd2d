"""Running `stacktap dump`, and reading its JSON."""

import json

from support.harness import STACKTAP


def dump(cgroup, *arguments):
    """The list of processes."""
    outcome = cgroup.run(STACKTAP, "dump", "--format", "json", *arguments)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    return json.loads(outcome.stdout)["processes"]


def stacks_by_tid(process):
    return {thread["tid"]: stack for stack in process["stacks"] for thread in stack["threads"]}


def source_stack(stack):
    """Function, file and line of each frame that a runtime has, outermost first."""
    frames = (frame for frame in reversed(stack["frames"]) if frame["file"] and not frame["binary"])
    return [(frame["name"], frame["file"], frame["line"]) for frame in frames]
